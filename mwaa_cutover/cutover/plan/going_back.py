"""The gates of a rollback. It needs from the new side only what that side ran. Pure."""

from dataclasses import replace
from datetime import UTC, datetime

from mwaa_cutover.cutover.plan.gates import Seen, schedule_problems, stray_problems
from mwaa_cutover.cutover.plan.plan import PlannedDag
from mwaa_cutover.cutover.request import Request
from mwaa_cutover.model.moves import Move
from mwaa_cutover.model.ownership import Ownership
from mwaa_cutover.model.records import AUTOMATED, FINISHED


def judge_going_back(
    seen: Seen, state: Ownership, request: Request, now: datetime
) -> tuple[PlannedDag, list[str], list[str]]:
    """How the DAG would go back, what stands in its way, and what the user should know."""
    arrival = state.arrival if state.arrival and state.arrival.home == "new" else None
    if arrival and _was_deleted(seen, arrival):
        planned = replace(seen.planned(), has_own_schedule=True, was_deleted=arrival.was_running)
        lost = f"it was deleted on the new side, so what it ran since {_shown(arrival.paused_at)} is unknown"
        had_open_runs = any(run.started_at and run.state not in FINISHED for run in seen.target_history.runs)
        if (had_open_runs or _had_a_tick(arrival, now)) and not request.ok_to_run_twice:
            return planned, [f"{lost}. With --ok-to-run-twice, the old side runs those intervals again"], []
        return planned, _strays(seen, request, since=arrival.paused_at), [lost]

    if seen.activity and seen.source and seen.target:
        differences = schedule_problems(seen.source, seen.target, seen.activity.due)
    else:
        differences = ["its schedule cannot be read on the new side"]
    warnings = [
        f"{it}. It goes on by the old side's schedule, after the last interval that has run" for it in differences
    ]
    if arrival and seen.source and seen.source.changed_at and seen.source.changed_at > arrival.paused_at:
        warnings.append("its code has changed on the new side since it moved. The old side runs the code that it has")
    planned = replace(seen.planned(), has_own_schedule=bool(differences) or _is_behind(seen))
    return planned, _strays(seen, request), warnings


def _was_deleted(seen: Seen, arrival: Move) -> bool:
    """Deleting a DAG deletes its runs. If its file is still there, it is parsed anew and held paused."""
    if seen.activity is None:
        return True
    created_at = seen.source.created_at if seen.source else None
    return seen.activity.paused and created_at is not None and created_at > arrival.paused_at


def _had_a_tick(arrival: Move, now: datetime) -> bool:
    return arrival.was_running and arrival.due is not None and arrival.due.run_after <= now


def _is_behind(seen: Seen) -> bool:
    """The old side has run further than the new, as when someone had it unpaused on both sides for a while."""
    due = seen.activity.due if seen.activity else None
    return due is not None and any(
        run.run_type in AUTOMATED and run.moment >= due.start for run in seen.target_history.runs
    )


def _strays(seen: Seen, request: Request, since: datetime | None = None) -> list[str]:
    """Runs from before `since` are halves of runs that were handed over, and no strays."""
    runs = [run for run in seen.target_history.runs if not (since and (run.started_at or since) < since)]
    return (
        [] if request.release_strays else stray_problems(seen.source_history, replace(seen.target_history, runs=runs))
    )


def _shown(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
