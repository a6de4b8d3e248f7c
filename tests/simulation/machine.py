"""Cutovers and rollbacks in any order, each spoiled at any call, with the promises checked after each step."""

import random
import sys
from collections import Counter
from dataclasses import replace

from hypothesis import HealthCheck, Phase, assume, note, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from mwaa_cutover.errors import Exit
from tests.simulation.airflow import Spec
from tests.simulation.people import ACTS, DAG
from tests.simulation.world import CALLS, FAULTS, Fault, Killed, World, config_with

# Most calls are made in every command, and these only while DAGs are paused, where the most can go wrong.
IN_THE_PAUSE = ["pause", "unpause", "settle", "fingerprints", "write the journal"]
ENDS_THE_COMMAND = ["kill before", "kill after", "taken over"]
TROUBLES = ["failing tasks", "import error", "deleted", "deleted with its file", "edited schedule", "no scheduler"]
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


def estate(number):
    chance = random.Random(number)

    def timed(dag_id):
        # A run ends well within the period, so one Airflow by itself would skip no tick.
        period, tasks = chance.choice([(12, (1,)), (20, (3, 1)), (30, (9,)), (45, (2, 6, 1))])
        return Spec(dag_id, period, chance.random() < 0.5, tasks, max_active_runs=chance.choice([1, 16]))

    a = timed("a")
    more = [Spec("consumer", consumes="a", tasks=(chance.randint(1, 4),)), timed("paused")]
    more += [Spec("sensor", a.period, catchup=True, senses="a")] * a.catchup
    return [a, timed("b"), *(spec for spec in more if chance.random() < 0.6)]


class Cutovers(RuleBasedStateMachine):
    may_differ = False
    world, excused = None, frozenset()  # a DAG that someone has deleted runs nowhere by no fault of ours

    def __init__(self, tally):
        super().__init__()
        self.tally, self.may_double, self.may_miss = tally, set(), set()

    @initialize(
        specs=st.integers(0, 2**32).map(estate),
        handover=st.sampled_from(["idle", "between-tasks"]),
        age=st.integers(0, 60),
        fault=faults,
        kill=kills,
    )
    def begin(self, specs, handover, age, fault, kill):
        note(specs)
        self.specs, self.world, self.fired = specs, World(specs, config_with({"handover": handover})), []
        self.running = [spec.dag_id for spec in specs if spec.dag_id != "paused"]
        for dag_id in self.running:
            self.world.set_paused("old", dag_id, False)
        self.world.trigger(DAG)
        self.world.pass_time(age)
        self.move("new", [fault, kill])

    @rule(target_side=targets, spoilers=st.tuples(faults, faults, faults))
    def move(self, target_side, spoilers):
        self._command(target_side, spoilers)

    def _command(self, target_side, spoilers=(), **options):
        dark_before = self._dark()
        ending = self._resolving_conflicts(target_side, *spoilers, **options)
        self.fired += ending.fired
        if not (ending.fired or self.may_double or self.may_miss):
            assert ending.code in (Exit.DONE, Exit.PARTLY_DONE), ending
        # One that could not even read the journal knows of no earlier crash.
        has_read_nothing = ending.error and any(it.call == "read the bucket" and not it.nth for it in ending.fired)
        # Only the command that sent a pause knows that it may arrive late. docs/protocol.md lists this limit.
        assume(not {"sent twice"} < {it.kind for it in ending.fired} & {"sent twice", *ENDS_THE_COMMAND})
        if not isinstance(ending.error, Killed):
            for dag_id in self._dark() - self.excused - (dark_before if has_read_nothing else set()):
                assert ending.code is Exit.DARK and dag_id in ending.named_dark, f"{dag_id} is stranded: {ending}"

    def _resolving_conflicts(self, target_side, *spoilers, **options):
        """A move may be refused for a conflict. A person then picks the value that the DAG has been using."""
        world = self.world
        ending = world.command(target_side, *spoilers, **options)
        if ending.outcome and not ending.fired and (conflicts := ending.outcome.plan.settings.conflicts):
            for item in conflicts:
                world.resolve(item, (world.running_on(DAG) or ["new"])[0])
            self.tally["conflicts"] += 1
            return world.command(target_side, **options)
        return ending

    @rule(numbers=st.lists(st.integers(0, 2**32), min_size=1, max_size=3))
    def people_act(self, numbers):
        for number in numbers:
            what = random.Random(number).choice(ACTS)
            self.tally[what] += self.world.people.act(what)

    @invariant()
    def each_task_sees_what_it_would_have_seen_without_any_move(self):
        assert DAG in self.may_double or self.may_differ or not (wrong := self.world.people.wrong_inputs), wrong

    @invariant()
    def no_clean_up_has_erased_the_only_copy(self):
        kept = {at for airflow in self.world.airflow.values() for at in getattr(airflow.dags.get(DAG), "runs", ())}
        deleted = {
            at for airflow in self.world.airflow.values() for at in getattr(airflow.dags.get(DAG), "deleted", ())
        }
        assert self.world.people.cleaned <= kept | deleted or DAG in self.may_double

    @rule(trouble=st.sampled_from(TROUBLES), seconds=st.integers(0, 70), spoilers=st.tuples(faults, faults))
    def break_the_new_side_and_go_back(self, trouble, seconds, spoilers):
        world, new = self.world, self.world.airflow["new"]
        self._command("new")
        if any(world.running_on(dag_id) != ["new"] for dag_id in self.running):
            return
        specs, b = {spec.dag_id: spec for spec in self.specs}, new.dags["b"]
        world.pass_time(seconds % 23)
        if trouble == "failing tasks":
            new.dags["a"].fails = True
        elif trouble in ("import error", "no scheduler"):
            b.is_stale, new.can_start_tasks = trouble == "import error", trouble != "no scheduler"
            # With catchup off, one Airflow that was down would skip those ticks too.
            self.may_miss |= {dag_id for dag_id, spec in specs.items() if spec.period and not spec.catchup}
        elif trouble == "edited schedule":
            b.spec, b.edited = replace(b.spec, period=b.spec.period * 2), world.now
            self.may_miss.add("b")
        else:
            new.deploy(specs["b"], world.now) if trouble == "deleted" else new.dags.pop("b")
            self.may_miss.add("b")
            self.may_double.add("b")
        world.pass_time(seconds)

        self.excused = {"b"} & self.may_double if trouble.startswith("deleted") else set()
        options = {"ok_to_run_twice": trouble.startswith("deleted")}
        self._command("old", [it for it in spoilers if it.kind != "taken over"], **options)
        self._command("old", **options)
        assert all(world.running_on(dag_id) == ["old"] for dag_id in self.running), f"stranded after {trouble}"
        assert max(world.unpaused_at.values()) - world.last_command_at < 60
        # Read through its API, the new side cannot be compared with the old. docs/rollback.md lists this limit.
        self.may_differ |= trouble == "no scheduler" and "old" in world.people.damaged_twins
        self.excused = set()
        self.tally[trouble] += 1

        if "b" not in new.dags:
            new.deploy(specs["b"], world.now)
        new.dags["a"].fails, new.dags["b"].is_stale, new.dags["b"].spec = False, False, specs["b"]
        new.can_start_tasks = True
        while any(run.state == "failed" for run in world.airflow["old"].dags["a"].runs.values()):
            assert world.command("old", rerun_failed=True).outcome.rerun

    @rule(seconds=st.integers(1, 40))
    def wait(self, seconds):
        self.world.pass_time(seconds)

    @rule(number=st.integers(0, 1))
    def trigger(self, number):
        self.world.trigger(["a", "b"][number])

    @invariant()
    def each_dag_has_one_owner(self):
        assert not self.world.had_two_owners

    @invariant()
    def no_task_has_run_twice(self):
        doubled = [
            task
            for task, times in Counter(line[:4] for line in self.world.record).items()
            if times > 1 and task[0] not in self.may_double
        ]
        assert not doubled, f"{doubled} ran twice"

    @invariant()
    def a_dag_that_its_owner_paused_stays_paused(self):
        assert not self.world.running_on("paused")

    def check_the_end(self):
        """One clean command must mend whatever the crashes have left, and then nothing may be missing."""
        world = self.world
        ending = self._resolving_conflicts("new")
        assert ending.code in (Exit.DONE, Exit.PARTLY_DONE) or self.may_miss, ending
        assert not self._dark(), f"{self._dark()} are stranded"
        until = world.now
        for _ in range(100):
            if not (missing := self._missing(until)):
                break
            world.pass_time(5)
        assert not missing
        self.each_dag_has_one_owner()
        self.no_task_has_run_twice()
        self.each_task_sees_what_it_would_have_seen_without_any_move()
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
        return sorted(it for it in wanted - ran if it[0] not in self.may_miss) + (
            sorted(unconsumed) if "consumer" in tasks else []
        )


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
