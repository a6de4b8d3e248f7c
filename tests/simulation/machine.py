"""Cutovers and rollbacks in any order, each spoiled at any call, with the promises checked after each step."""

import random
import sys
from collections import Counter

from hypothesis import HealthCheck, Phase, assume, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from mwaa_cutover.errors import Exit
from tests.simulation.airflow import Spec
from tests.simulation.world import CALLS, FAULTS, Fault, Killed, World, config_with

# Most calls are made in every command, and these only while DAGs are paused, where the most can go wrong.
IN_THE_PAUSE = ["pause", "unpause", "settle", "fingerprints", "write the journal"]
ENDS_THE_COMMAND = ["kill before", "kill after", "taken over"]
targets = st.sampled_from(["new", "old"])


def one_of(kinds):
    """From a seed, because Hypothesis favours the first of several choices, and the last calls matter as much."""

    def build(number):
        chance = random.Random(number)
        kind = chance.choice(kinds)
        call = chance.choice(["pause", "unpause"] if kind == "sent twice" else CALLS + IN_THE_PAUSE * 3)
        usual_count = {"write the journal": 6, "look": 6, "settle": 2}.get(call, 1)
        return Fault(kind, call, int(chance.expovariate(1 / usual_count)), chance.randint(1, 25))

    return st.integers(0, 2**32).map(build)


kills, faults = one_of(FAULTS[:2]), one_of(FAULTS)


@st.composite
def estates(draw):
    def timed(dag_id):
        # A run ends well within the period, so one Airflow by itself would skip no tick.
        period, tasks = draw(st.sampled_from([(12, (1,)), (20, (3, 1)), (30, (9,)), (45, (2, 6, 1))]))
        return Spec(dag_id, period, draw(st.booleans()), tasks, max_active_runs=draw(st.sampled_from([1, 16])))

    more = [Spec("consumer", consumes="a", tasks=(draw(st.integers(1, 4)),)), timed("b"), timed("paused")]
    return [timed("a"), *(spec for spec in more if draw(st.booleans()))]


class Cutovers(RuleBasedStateMachine):
    world = None

    def __init__(self, tally):
        super().__init__()
        self.tally = tally

    @initialize(
        specs=estates(),
        handover=st.sampled_from(["idle", "between-tasks"]),
        age=st.integers(0, 60),
        fault=faults,
        kill=kills,
    )
    def begin(self, specs, handover, age, fault, kill):
        self.specs, self.world, self.fired = specs, World(specs, config_with({"handover": handover})), []
        self.running = [spec.dag_id for spec in specs if spec.dag_id != "paused"]
        for dag_id in self.running:
            self.world.set_paused("old", dag_id, False)
        self.world.pass_time(age)
        self.move("new", [fault, kill])

    @rule(target_side=targets, spoilers=st.tuples(faults, faults, faults))
    def move(self, target_side, spoilers):
        dark_before = self._dark()
        ending = self.world.command(target_side, *spoilers)
        self.fired += ending.fired
        if not ending.fired:
            assert ending.code in (Exit.DONE, Exit.PARTLY_DONE), ending
        # One that could not even read the journal knows of no earlier crash.
        has_read_nothing = ending.error and any(it.call == "read the bucket" and not it.nth for it in ending.fired)
        # Only the command that sent a pause knows that it may arrive late. docs/protocol.md lists this limit.
        assume(not {"sent twice"} < {it.kind for it in ending.fired} & {"sent twice", *ENDS_THE_COMMAND})
        if not isinstance(ending.error, Killed):
            for dag_id in self._dark() - (dark_before if has_read_nothing else set()):
                assert ending.code is Exit.DARK and dag_id in ending.named_dark, f"{dag_id} is stranded: {ending}"

    @rule(seconds=st.integers(1, 40))
    def wait(self, seconds):
        self.world.pass_time(seconds)

    @rule(number=st.integers(0, 2))
    def trigger(self, number):
        self.world.trigger(self.running[number % len(self.running)])

    @invariant()
    def each_dag_has_one_owner(self):
        assert not self.world.had_two_owners

    @invariant()
    def no_task_has_run_twice(self):
        doubled = [task for task, times in Counter(line[:4] for line in self.world.record).items() if times > 1]
        assert not doubled, f"{doubled} ran twice"

    @invariant()
    def a_dag_that_its_owner_paused_stays_paused(self):
        assert not self.world.running_on("paused")

    def check_the_end(self):
        """One clean command must mend whatever the crashes have left, and then nothing may be missing."""
        world = self.world
        ending = world.command("new")
        assert ending.code in (Exit.DONE, Exit.PARTLY_DONE), ending
        assert not self._dark(), f"{self._dark()} are stranded"
        until = world.now
        for _ in range(100):
            if not (missing := self._missing(until)):
                break
            world.pass_time(5)
        assert not missing
        self.each_dag_has_one_owner()
        self.no_task_has_run_twice()
        consumed = [event for line in world.record for event in line[5]]
        assert len(consumed) == len(set(consumed))
        self.tally.update(["schedules", *(it.kind for it in self.fired), *(f"at {it.call}" for it in self.fired)])
        self.tally["schedules with crashes"] += any(it.kind.startswith("kill") for it in self.fired)

    def teardown(self):
        if self.world and not sys.exception():
            self.check_the_end()

    def _dark(self):
        return {dag_id for dag_id in self.running if not self.world.running_on(dag_id)}

    def _missing(self, until):
        world, tasks = self.world, {spec.dag_id: len(spec.tasks) for spec in self.specs}
        ran = {(dag_id, round(at, 3)) for dag_id, _, at, task, _, _ in world.record if task == tasks[dag_id] - 1}
        wanted = {(dag_id, round(at + 1e-3, 3)) for dag_id, at in world.triggered}
        for spec in self.specs:
            if spec.period and spec.dag_id in self.running:
                wanted |= {(spec.dag_id, start) for start in range(0, int(until) - spec.period, spec.period)}
        produced = {at for airflow in world.airflow.values() for at in airflow.events["a"] if at < until}
        unconsumed = produced - {event for line in world.record for event in line[5]}
        return sorted(wanted - ran) + (sorted(unconsumed) if "consumer" in tasks else [])


def simulate(schedules, first_seed=1, *, shrink=True):
    """Returns how many schedules there were, and how often each kind of fault struck, and at which calls."""
    tally = Counter()
    options = settings(
        max_examples=schedules,
        stateful_step_count=6,
        derandomize=False,
        suppress_health_check=list(HealthCheck),
        report_multiple_bugs=False,
        phases=[Phase.generate, *[Phase.shrink] * shrink],
    )
    run_state_machine_as_test(seed(first_seed)(lambda: Cutovers(tally)), settings=options)
    return tally
