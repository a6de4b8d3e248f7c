import os
import random
import signal
from contextlib import closing

import pytest

from tests.live.chaos import CASES, Chaos
from tests.live.people import ACTS, People
from tests.live.proxy import Proxy
from tests.live.test_broken_new_side import TROUBLES, break_dags_and_go_back, break_the_environment_and_go_back

SLICE = [
    ("kill after", "pause"),
    ("kill before", "unpause"),
    ("SIGINT", "import the delta"),
    ("SIGTERM", "look again"),
    ("time-out after effect", "journal the release"),
    ("expired credentials", "check the source"),
    ("task killed", "import the delta"),
    ("damaged bundle", "import the delta"),
]


@pytest.mark.long
def test_a_slice_of_kills_and_faults(lab, proxy):
    chaos = Chaos(lab, proxy, seed=1)
    chaos.run(SLICE)
    assert chaos.done.total() == len(SLICE)


@pytest.mark.long
def test_every_kill_and_fault_at_every_step(lab, proxy):
    chaos = Chaos(lab, proxy, seed=int(os.environ.get("SEED", "1")))
    chaos.run(CASES)
    assert chaos.done.total() >= 100


@pytest.mark.long
def test_every_kill_follows_what_people_have_done_on_either_side(lab, proxy):
    people = People(lab, proxy, seed=int(os.environ.get("SEED", "1")))
    people.run(moves=6)
    assert people.done == dict.fromkeys(ACTS, 2)


@pytest.mark.long
@pytest.mark.parametrize("trouble", ["dags", *TROUBLES])
def test_every_kill_of_a_rollback_from_a_broken_new_side_is_mended_by_the_next(lab, proxy, trouble):
    def kill_a_rollback(wave):
        def kill(exchange):
            exchange.forward()
            command.process.kill()
            return exchange.fail("5xx")

        step = random.Random(f"{os.environ.get('SEED', '1')} {trouble}").choice(["pause", "load delta", "unpause"])
        print(f"--- {trouble}: kill after {step}")
        killer.once(step, kill)
        command = lab.start("rollback", wave, "--execute", env=killer.env)
        assert command.result().code == -signal.SIGKILL

    with closing(Proxy(lab)) as killer:
        if trouble == "dags":
            break_dags_and_go_back(lab, "full", "killed", kill_a_rollback)
        else:
            break_the_environment_and_go_back(lab, proxy, trouble, "full", f"killed_{trouble}", kill_a_rollback)
