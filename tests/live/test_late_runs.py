"""Ticks that a move must not lose, and ticks that it must not be blamed for."""

import time

import pytest

from tests.live.lab import eventually

pytestmark = pytest.mark.long


def test_no_tick_is_skipped_while_late_runs_fill_max_active_runs(lab, proxy):
    lab.deploy(
        """
        import time
        a = simple("backlog", "* * * * * */15", START, max_active_runs=1, work=lambda: time.sleep(SIDE == "new" and 7))
        """,
        ["backlog"],
        start_ago=30,
    )
    lab.wave("backlog", ["backlog"])
    lab.unpause("backlog")
    eventually(lambda: lab.lines("backlog"))

    def kill(exchange):
        command.process.kill()
        return exchange.fail("5xx")

    proxy.once("unpause", kill, after="fingerprints")
    command = lab.start("run", "backlog", "--execute", env=proxy.env)
    command.result()
    time.sleep(75)
    began = time.monotonic()
    lab.cli("run", "backlog", "--execute", seconds=600)
    print(f"The backlog lasted {time.monotonic() - began:.0f} s")
    lab.await_more(["backlog"], "new", more=2)
    lab.assert_each_interval_ran_once("backlog")


def test_no_tick_is_shown_as_missed_after_the_schedule_is_edited(lab):
    lab.deploy('a = simple("edited", "0 * * * *", START)', ["edited"], start_ago=3 * 3600)
    lab.wave("edited", ["edited"])
    lab.unpause("edited")
    eventually(lambda: lab.lines("edited"))
    lab.cli("run", "edited", "--execute")
    lab.edit(lab.files[-1], "new", lambda text: text.replace("0 * * * *", "* * * * * */6"))
    lab.await_more(["edited"], "new", more=2)
    assert lab.cli("verify", "edited", "--json").json["totals"]["missed"] == 0
