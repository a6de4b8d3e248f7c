"""Whether one group may be fenced, and whether a fenced one may be carried. Pure: each follows from one look."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import Enum, auto

from mwaa_cutover.config import Wave
from mwaa_cutover.model.records import Activity

NEAR_TICK = timedelta(seconds=10)
# A tick that is this late is not about to be run: a manual run holds its date, or the DAG is far behind.
STALE_TICK = timedelta(seconds=30)
RUN_TIMEOUT_MARGIN = timedelta(minutes=2)


class Step(Enum):
    WAIT = auto()
    FENCE = auto()
    CARRY = auto()
    PUT_BACK = auto()
    GIVE_UP = auto()


@dataclass(frozen=True)
class Decision:
    step: Step
    why: str = ""
    could_go_between_tasks: bool = False  # it waits for a run to end, and `handover: between-tasks` would not


@dataclass(frozen=True)
class Patience:
    """A wave asks less of its groups the longer it has waited for them."""

    avoids_ticks_until: datetime
    wants_idle_until: datetime
    gives_up_at: datetime  # later than `wants_idle_until` only if DAGs may be handed over between tasks
    closes_at: datetime  # from then on, not even an idle group is fenced

    @classmethod
    def of(cls, wave: Wave, now: datetime, closes_at: datetime) -> "Patience":
        rounds = 2 if wave.handover == "between-tasks" else 1
        timeout = min(wave.idle_timeout, (closes_at - now) / rounds)
        return cls(now + timeout / 2, now + timeout, now + rounds * timeout, closes_at)

    def may_split_runs(self, now: datetime) -> bool:
        return self.wants_idle_until <= now < self.gives_up_at


def before_fence(dags: Mapping[str, Activity], now: datetime, patience: Patience) -> Decision:
    if now >= patience.closes_at:
        return Decision(Step.GIVE_UP, "the window is closing")
    step = Step.WAIT if now < patience.gives_up_at else Step.GIVE_UP
    for dag_id, dag in dags.items():
        if patience.may_split_runs(now):
            obstacle = _cannot_be_held(dag, now)
        else:
            # The runs of a DAG that its owner paused never end, so they travel as they are.
            obstacle = dag.tied_work or dag.live_task or (None if dag.paused else dag.open_run)
        if obstacle:
            is_only_idle = patience.wants_idle_until == patience.gives_up_at
            return Decision(step, f"{dag_id}: {obstacle}", is_only_idle and not _cannot_be_held(dag, now))
        if now < patience.avoids_ticks_until and _is_near_tick(dag, now):
            return Decision(step, f"{dag_id}: its next run is due")
    return Decision(Step.FENCE)


def behind_fence(
    dags: Mapping[str, Activity], were_running: Collection[str], now: datetime, patience: Patience
) -> Decision:
    for dag_id, dag in dags.items():
        if not dag.paused:
            return Decision(Step.PUT_BACK, f"{dag_id}: someone unpaused it")
        if patience.may_split_runs(now):
            obstacle = _cannot_be_held(dag, now) if dag_id in were_running else dag.tied_work
        else:
            # Pausing freezes a run that slipped in, so waiting for it would be waiting for ever.
            obstacle = dag.tied_work or dag.live_task or (dag.open_run if dag_id in were_running else None)
        if obstacle:
            return Decision(Step.PUT_BACK, f"{dag_id}: {obstacle}")
    live = next((f"{dag_id}: {dag.live_task}" for dag_id, dag in dags.items() if dag.live_task), None)
    return Decision(Step.WAIT, live) if live else Decision(Step.CARRY)


def _cannot_be_held(dag: Activity, now: datetime) -> str | None:
    # `dagrun_timeout` counts the time that a run spends paused.
    if dag.times_out_at and dag.times_out_at < now + RUN_TIMEOUT_MARGIN:
        return "its open run is close to its dagrun_timeout"
    return dag.tied_work


def _is_near_tick(dag: Activity, now: datetime) -> bool:
    if dag.paused or dag.due is None:
        return False
    period = dag.due.end - dag.due.start
    margin = min(NEAR_TICK, period / 4) if period else NEAR_TICK / 4
    return -STALE_TICK < dag.due.run_after - now < margin
