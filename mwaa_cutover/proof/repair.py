"""What would make the target's history of one DAG equal to the source's. Pure."""

from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime

from mwaa_cutover.model.copies import RUN, TASKS, XCOMS, Repair, Retention, RunSum
from mwaa_cutover.model.records import AUTOMATED

EVER = datetime.min.replace(tzinfo=UTC)
NOTHING_CLEANED = Retention(EVER, EVER, EVER, {})


@dataclass(frozen=True)
class Reach:
    """How far back the copies go, where `history` in the config limits them."""

    wanted_since: datetime = EVER  # the target needs no older run, apart from those that its next runs depend on
    carried_since: datetime = EVER  # an older run of the target may never have been on the source


def find_repair(source: list[RunSum], target: list[RunSum], retention: Retention, reach: Reach) -> Repair:
    """Open runs are left out, because they travel only behind the fence. So are runs that the next copy will bring."""
    twins, needed = {run.moment: run for run in target}, _needed_by_next_runs(source)
    dates = Counter(run.moment for run in source)
    resend: dict[str, list[str]] = {}
    remade: list[str] = []
    # Of two runs with one date, only one is ever carried.
    for run in (run for run in source if run.is_finished and dates[run.moment] == 1):
        if (twin := twins.get(run.moment)) is None:
            if run.is_carried and (run.moment >= reach.wanted_since or run.moment in needed):
                resend[run.run_id] = []
        elif not (run.is_copy or twin.is_copy):
            # Unless the source made it anew after someone deleted the copy, it is a double, which the ledger reports.
            if twin.is_finished and (twin.started_at or EVER) < retention.named_runs.get(twin.run_id, EVER):
                resend[run.run_id] = []
                remade.append(twin.run_id)
        elif twin.is_finished:
            parts = [part for part in differing_parts(run, twin, retention) if part in (RUN, TASKS, XCOMS)]
            resend |= {run.run_id: parts} if parts else {}
    remove = [
        run.run_id
        for run in target
        if run.moment not in dates
        and not was_cleaned(run, retention)
        and (
            run.is_copy or (run.is_carried and run.moment >= reach.carried_since) or run.run_id in retention.named_runs
        )
    ]
    return Repair(resend, remove + remade)


def worst_retention(target: list[RunSum]) -> Retention:
    """With it, every difference calls for a repair."""
    return Retention(EVER, EVER, EVER, dict.fromkeys((run.run_id for run in target), datetime.max.replace(tzinfo=UTC)))


def was_cleaned(run: RunSum, retention: Retention) -> bool:
    """Of a run that the side with this retention lacks."""
    return (run.started_at or run.moment) < retention.runs and run.run_id not in retention.named_runs


def differing_parts(run: RunSum, twin: RunSum, retention: Retention) -> list[str]:
    """Without the parts of `run` that its side has cleaned up."""
    parts = [part for part in run.parts | twin.parts if run.parts.get(part) != twin.parts.get(part)]
    if run.run_id in retention.named_runs or not run.ended_at:
        return parts
    if run.ended_at < retention.tasks:
        return [part for part in parts if part in (RUN, "run note")]
    return [part for part in parts if part != XCOMS or run.ended_at >= retention.xcoms]


def _needed_by_next_runs(runs: list[RunSum]) -> set[datetime]:
    """As in a first copy: the last scheduled run and all after it, the last run, and the last that events started."""

    def last(*run_types: str) -> datetime:
        return max((run.moment for run in runs if not run_types or run.run_type in run_types), default=EVER)

    scheduled = last(*AUTOMATED)
    return {last(), last("asset_triggered"), *(run.moment for run in runs if run.moment >= scheduled > EVER)}
