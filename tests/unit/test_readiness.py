"""A model of one group under `readiness`: its runs, a pause that lands late, and Airflow's freezing of paused runs."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from hypothesis import given, settings
from hypothesis import strategies as st

from mwaa_cutover.cutover.readiness import Patience, Step, before_fence, behind_fence
from mwaa_cutover.model.links import form_groups
from mwaa_cutover.model.records import Activity, Link, OpenTask, Tick

IDLE_SECONDS = 60


def at(second):
    return datetime(2027, 2, 6, tzinfo=UTC) + timedelta(seconds=second)


def patience(between_tasks=False):
    return Patience(at(0), timedelta(seconds=IDLE_SECONDS), at(1000), between_tasks)


@dataclass
class Dag:
    period: int
    tasks: list  # of each run: (seconds, is deferred)
    was_running: bool
    due: int
    paused: bool = False
    current: list | None = None
    left: list = field(default_factory=list)

    def live(self, now):
        if self.current:
            self.current[0] -= self.current[0] > 0
            # A deferred task needs the scheduler to go on, and a running one does not.
            if not self.current[0] and not (self.current[1] and self.paused):
                self.current = None
        if not self.paused and not self.current:
            if not self.left and now >= self.due:
                self.left, self.due = list(self.tasks), self.due + self.period
            elif self.left:
                self.current = list(self.left.pop(0))

    def activity(self):
        return Activity(
            self.paused,
            catchup=True,
            due=Tick(at(self.due - self.period), at(self.due), at(self.due)),
            open_run="open" if self.current or self.left else None,
            tasks=(OpenTask("work", "deferred" if self.current[1] else "running"),) if self.current else (),
        )


dags = st.builds(
    Dag,
    period=st.integers(2, 90),
    tasks=st.lists(st.tuples(st.integers(1, 25), st.booleans()), min_size=1, max_size=3),
    was_running=st.booleans(),
    due=st.integers(-20, 30),
)


@settings(max_examples=300)
@given(st.lists(dags, min_size=1, max_size=3), st.booleans(), st.integers(0, 4))
def test_a_group_is_carried_only_when_still_and_is_never_left_fenced(group, between_tasks, pause_lag):
    now, is_fenced, splits_until = -20, False, None

    def pass_time(seconds):
        nonlocal now
        for _ in range(seconds):
            now += 1
            for dag in group:
                dag.live(now)

    def set_paused(paused):
        for dag in group:
            dag.paused = paused or not dag.was_running

    pass_time(20)
    set_paused(False)
    while True:
        assert now <= IDLE_SECONDS * 2 + 40, "it never comes to an end"
        seen = {str(number): dag.activity() for number, dag in enumerate(group)}
        if is_fenced:
            running = {str(number) for number, dag in enumerate(group) if dag.was_running}
            step = behind_fence(seen, running, splits_until, at(now), patience(between_tasks)).step
        else:
            decision = before_fence(seen, at(now), patience(between_tasks))
            step, splits_until = decision.step, decision.splits_runs_until
        if step is Step.GIVE_UP:
            assert not is_fenced
            assert now >= IDLE_SECONDS
            return
        if step is Step.CARRY:
            assert all(dag.paused and not dag.current for dag in group)
            assert (between_tasks and now >= IDLE_SECONDS) or not any(dag.left and dag.was_running for dag in group)
            return
        if step is Step.WAIT and is_fenced:
            assert any(dag.current and not dag.current[1] for dag in group), "it waits for what the pause has frozen"
        if step in (Step.FENCE, Step.PUT_BACK):
            pass_time(pause_lag)
            set_paused(is_fenced := step is Step.FENCE)
        pass_time(1)


def test_a_run_that_would_time_out_in_the_pause_is_not_held():
    dag = Activity(
        False, True, None, open_run="open", tasks=(OpenTask("work", "running"),), times_out_at=at(IDLE_SECONDS + 30)
    )
    assert "dagrun_timeout" in before_fence({"a": dag}, at(IDLE_SECONDS), patience(True)).why


def test_an_idle_dag_is_not_fenced_just_before_its_tick_or_as_the_window_closes():
    dag = {"a": Activity(False, False, Tick(at(-3595), at(5), at(5)))}
    assert before_fence(dag, at(-60), patience()).step is Step.FENCE
    assert before_fence(dag, at(0), patience()).step is Step.WAIT
    assert before_fence(dag, at(1000), patience()).step is Step.GIVE_UP


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)).filter(lambda pair: pair[0] < pair[1]), max_size=12))
def test_linked_dags_share_a_group_and_consumers_open_first(pairs):
    groups = form_groups(list(map(str, range(10))), [Link(str(up), str(down), "dataset") for up, down in pairs])
    assert sorted(dag_id for group in groups for dag_id in group.dag_ids) == list(map(str, range(10)))
    for up, down in pairs:
        (turns,) = (dict(group.turns) for group in groups if str(up) in group.dag_ids)
        assert turns[str(down)] < turns[str(up)]


def test_a_cycle_opens_together():
    assert form_groups(["a", "b"], [Link("a", "b", "trigger"), Link("b", "a", "trigger")])[0].turns == (
        ("a", 0),
        ("b", 0),
    )


def test_a_sensor_in_the_middle_of_a_poke_is_not_given_up_on_at_the_timeout():
    def step(task, second):
        return before_fence({"a": Activity(False, True, None, "open", (task,))}, at(second), patience()).step

    poking = OpenTask("sense", "running", waits_soon=True)
    assert step(poking, IDLE_SECONDS + 1) is Step.WAIT
    assert step(OpenTask("sense", "up_for_reschedule", only_waits=True), IDLE_SECONDS + 5) is Step.FENCE
    assert step(poking, IDLE_SECONDS + 61) is step(OpenTask("work", "running"), IDLE_SECONDS + 1) is Step.GIVE_UP
