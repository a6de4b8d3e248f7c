"""After a rollback: the runs that had failed on the new side, and running their failed tasks again on the old."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta

from mwaa_cutover.cutover.readiness import STALE_TICK
from mwaa_cutover.model.moves import last_stay_on_new
from mwaa_cutover.model.records import FINISHED, History, Look, Run
from mwaa_cutover.progress import some
from mwaa_cutover.sides.pair import Pair

_LOOK_EVERY_SECONDS = 1


@dataclass(frozen=True, order=True)
class FailedRun:
    dag_id: str
    logical_date: datetime
    run_id: str  # on the old side


@dataclass(frozen=True)
class Rerun:
    run: FailedRun
    state: str


def failed_on_new(pair: Pair, dag_ids: Collection[str]) -> list[FailedRun]:
    """The old side has them all by now. One that has been run again there no longer counts."""
    return _failed(pair, _histories(pair, dag_ids))


def rerun(pair: Pair, dag_ids: Collection[str], patience: timedelta) -> list[Rerun]:
    """One run of a DAG at a time, the oldest first. Returns the state in which each has been left.

    It stops waiting once nothing has ended for `patience`. The same command then goes on from there.
    """
    begun: list[FailedRun] = []
    gives_up_at = pair.clock.now() + patience
    while True:
        histories = _histories(pair, dag_ids)
        busy = {dag_id for dag_id, history in histories.items() if any(map(_is_being_rerun, history.runs))}
        waiting = [failed for failed in _failed(pair, histories) if failed not in begun]
        busy |= _about_to_run(pair, {failed.dag_id for failed in waiting} - busy)
        for failed in waiting:
            if failed.dag_id not in busy:
                pair.old.rerun_failed_tasks(failed.dag_id, failed.run_id)
                begun.append(failed)
                busy.add(failed.dag_id)
                gives_up_at = pair.clock.now() + patience
        if not busy or pair.clock.now() > gives_up_at:
            states = {
                (d, run.run_id): run.state for d, history in _histories(pair, dag_ids).items() for run in history.runs
            }
            return [Rerun(failed, states.get((failed.dag_id, failed.run_id), "deleted")) for failed in begun]
        pair.progress.status(f"Running failed tasks again in {some(sorted(busy), 3)}")
        pair.clock.sleep(_LOOK_EVERY_SECONDS)


def _about_to_run(pair: Pair, dag_ids: Collection[str]) -> set[str]:
    """A due tick goes first. Reruns that kept `max_active_runs` full could make Airflow skip it."""
    look = pair.old.look(dag_ids) if dag_ids else Look(pair.clock.now(), {})
    return {
        dag_id
        for dag_id, dag in look.dags.items()
        if not (dag.catchup or dag.open_run) and dag.due and look.at - STALE_TICK < dag.due.run_after <= look.at
    }


def _histories(pair: Pair, dag_ids: Collection[str]) -> dict[str, History]:
    stays = {dag_id: last_stay_on_new(pair.journal.entries.moves.get(dag_id, [])) for dag_id in dag_ids}
    since = {dag_id: stay[0].due.start if stay[0].due else stay[0].paused_at for dag_id, stay in stays.items() if stay}
    return pair.old.history(since) if since else {}


def _failed(pair: Pair, histories: dict[str, History]) -> list[FailedRun]:
    return sorted(
        FailedRun(dag_id, run.moment, run.run_id)
        for dag_id, history in histories.items()
        if (stay := last_stay_on_new(pair.journal.entries.moves[dag_id]))
        for run in history.runs
        if run.state == "failed"
        and run.ended_at
        and stay[0].paused_at < run.ended_at <= (stay[1].decided_at or run.ended_at)
    )


def _is_being_rerun(run: Run) -> bool:
    # Airflow 2.7 does not count clears.
    return run.state not in FINISHED and (run.is_copy if run.clear_number is None else run.clear_number > 0)
