"""Whether one group may be fenced, and whether a fenced one may be carried. Pure: each follows from one look."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import Enum, auto
from typing import Self

from mwaa_cutover.config import Wave
from mwaa_cutover.model.records import LIVE, Activity

NEAR_TICK = timedelta(seconds=10)
# A tick that is this late is not about to be run: a manual run holds its date, or the DAG is far behind.
STALE_TICK = timedelta(seconds=30)
RUN_TIMEOUT_MARGIN = timedelta(minutes=2)
# A rollback waits this long for runs to end by themselves. The scheduler may be dead, or the workers full.
STALLED_AFTER = timedelta(seconds=5)
# And this long for a moment at which no task of a group is working. A large group may never have one.
BUSY_AFTER = timedelta(seconds=20)
# How long a group stays fenced for a task that slipped in, unless its wave allows more.
SHORT_DRAIN = timedelta(seconds=30)


class Step(Enum):
    WAIT = auto()
    FENCE = auto()
    STOP_TASKS = auto()
    RESUME_TASKS = auto()
    CARRY = auto()
    PUT_BACK = auto()
    GIVE_UP = auto()


@dataclass(frozen=True)
class Decision:
    step: Step
    why: str = ""
    could_go_between_tasks: bool = False  # it waits for a run to end, and `handover: between-tasks` would not
    has_work: bool = False  # a task that does work is running or deferred
    splits_runs_until: datetime | None = None  # with FENCE: open runs will travel, once their tasks end by this time


@dataclass(frozen=True)
class Patience:
    """A wave asks less of its groups the longer it has waited for them."""

    begun_at: datetime
    timeout: timedelta
    closes_at: datetime  # from then on, not even an idle group is fenced
    between_tasks: bool = False  # after the timeout, it fences a busy group and lets its tasks end
    holds_new_runs: bool = False  # it does that at once, and for deferred tasks too
    is_going_back: bool = False
    may_split_runs: bool = True  # False where the target cannot take an open run

    @classmethod
    def of(
        cls,
        wave: Wave,
        now: datetime,
        closes_at: datetime,
        *,
        holds_new_runs: bool,
        is_going_back: bool,
        may_split_runs: bool,
    ) -> Self:
        between_tasks = wave.handover == "between-tasks" and not holds_new_runs
        timeout = min(wave.idle_timeout, (closes_at - now) / (2 if between_tasks else 1))
        return cls(now, timeout, closes_at, between_tasks, holds_new_runs, is_going_back, may_split_runs)

    @property
    def avoids_ticks_until(self) -> datetime:
        return self.begun_at + self.timeout / 2

    @property
    def wants_idle_until(self) -> datetime:
        return self.begun_at + self.timeout

    @property
    def gives_up_at(self) -> datetime:
        return self.begun_at + self.timeout * (2 if self.between_tasks else 1)

    @property
    def gives_up_on_sensors_at(self) -> datetime:
        return self.gives_up_at + 2 * SHORT_DRAIN

    def drains(self, now: datetime) -> bool:
        """Whether a busy group is fenced now, to go once its tasks have ended."""
        has_waited = (self.between_tasks and now >= self.wants_idle_until) or (
            self.is_going_back and now >= self.begun_at + min(BUSY_AFTER, self.timeout / 2)
        )
        return now < self.gives_up_at and (self.holds_new_runs or has_waited)

    def may_hurry(self, now: datetime) -> bool:
        """Whether a rollback has stopped expecting the source to start or finish runs."""
        return self.is_going_back and now >= self.begun_at + STALLED_AFTER

    def stops_waiting(self, now: datetime, *, has_waiting_tasks: bool) -> bool:
        """Whether a group that has open runs, but does no work, goes now."""
        if now >= self.gives_up_on_sensors_at:
            return False
        if self.is_going_back:
            return has_waiting_tasks or self.may_hurry(now)
        return has_waiting_tasks and now >= self.wants_idle_until


def before_fence(dags: Mapping[str, Activity], now: datetime, patience: Patience) -> Decision:
    if now >= patience.closes_at:
        return Decision(Step.GIVE_UP, "the window is closing")
    # The runs of a DAG that its owner paused never end, so they travel as they are.
    busy = _first(dags, lambda dag: replace(dag, open_run=None).busy if dag.paused else dag.busy)
    if not busy:
        near = _first(dags, lambda dag: _is_near_tick(dag, now) and "its next run is due")
        avoids_ticks = now < patience.avoids_ticks_until and not patience.may_hurry(now)
        return Decision(Step.WAIT, near) if near and avoids_ticks else Decision(Step.FENCE)

    cannot_wait = _cannot_be_held(dags, now, patience)
    working = _first(dags, lambda dag: dag.working)
    has_waiting_tasks = any(task.only_waits for dag in dags.values() for task in dag.tasks)
    if not cannot_wait and patience.drains(now):
        return Decision(Step.FENCE, splits_runs_until=max(patience.gives_up_at, now + SHORT_DRAIN))
    if not (cannot_wait or working) and patience.stops_waiting(now, has_waiting_tasks=has_waiting_tasks):
        return Decision(Step.FENCE, splits_runs_until=now + SHORT_DRAIN)
    tasks = [task for dag in dags.values() for task in dag.tasks if task.state in LIVE and not task.only_waits]
    waits_soon = tasks and not cannot_wait and all(task.waits_soon for task in tasks)
    step = (
        Step.WAIT if now < (patience.gives_up_on_sensors_at if waits_soon else patience.gives_up_at) else Step.GIVE_UP
    )
    could_go = not (cannot_wait or patience.between_tasks or patience.holds_new_runs or patience.is_going_back)
    return Decision(step, cannot_wait or working or busy, could_go, has_work=bool(working))


def behind_fence(
    dags: Mapping[str, Activity],
    were_running: Collection[str],
    splits_runs_until: datetime | None,
    now: datetime,
    patience: Patience,
) -> Decision:
    if unpaused := _first(dags, lambda dag: not dag.paused and "someone unpaused it"):
        return Decision(Step.PUT_BACK, unpaused)
    dags = {dag_id: dag if dag_id in were_running else replace(dag, open_run=None) for dag_id, dag in dags.items()}
    if splits_runs_until is None:
        # Pausing freezes a run that slipped in, so waiting for it would be waiting for ever.
        busy = _first(dags, lambda dag: dag.busy)
        return Decision(Step.PUT_BACK, busy) if busy else Decision(Step.CARRY)

    if obstacle := _cannot_be_held(dags, now, patience):
        return Decision(Step.PUT_BACK, obstacle)
    if not (busy := _first(dags, lambda dag: replace(dag, open_run=None).busy)):
        return Decision(Step.CARRY)
    working = _first(dags, lambda dag: dag.working)
    if now >= splits_runs_until:
        return Decision(Step.PUT_BACK, working or busy)
    if any(dag.work("resuming") for dag in dags.values()):
        return Decision(Step.RESUME_TASKS, working or busy)
    # Tasks that only wait are stopped last, so that a group which is put back has lost nothing.
    return Decision(Step.WAIT, working) if working else Decision(Step.STOP_TASKS, busy)


def _cannot_be_held(dags: Mapping[str, Activity], now: datetime, patience: Patience) -> str | None:
    def obstacle(dag: Activity) -> str | None:
        if dag.open_run and not patience.may_split_runs:
            return dag.busy
        # `dagrun_timeout` counts the time that a run spends paused. A rollback matters more than one such run.
        is_near_timeout = dag.open_run and dag.times_out_at and dag.times_out_at < now + RUN_TIMEOUT_MARGIN
        if is_near_timeout and not patience.is_going_back:
            return "its open run is close to its dagrun_timeout"
        return None if patience.holds_new_runs and not dag.has_backfill else dag.tied_work

    return _first(dags, obstacle)


def _first(dags: Mapping[str, Activity], problem: Callable[[Activity], str | bool | None]) -> str | None:
    return next((f"{dag_id}: {found}" for dag_id, dag in dags.items() if (found := problem(dag))), None)


def _is_near_tick(dag: Activity, now: datetime) -> bool:
    if dag.paused or dag.due is None:
        return False
    period = dag.due.end - dag.due.start
    margin = min(NEAR_TICK, period / 4) if period else NEAR_TICK / 4
    return -STALE_TICK < dag.due.run_after - now < margin
