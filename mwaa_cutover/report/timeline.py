"""Which side really ran each run, and which stretch of time shows a DAG's move best. Pure."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from mwaa_cutover.config import SideName
from mwaa_cutover.model.records import FINISHED, History, Run
from mwaa_cutover.report.evidence import RunSpan, Timeline
from mwaa_cutover.state.journal import Move

_RUNS_EACH_WAY = 12
_REACHES = (
    *(timedelta(minutes=n) for n in (1, 2, 5, 10, 15, 30)),
    *(timedelta(hours=n) for n in (1, 2, 3, 6, 12)),
    *(timedelta(days=n) for n in (1, 2, 4, 7, 14, 30, 60, 90, 180, 365)),
)


def real_runs(histories: Mapping[SideName, History]) -> list[RunSpan]:
    """The runs that have started, each on the side that ran it. A copy is no run."""
    by_moment = {side: {run.moment: run for run in history.runs} for side, history in histories.items()}
    ways: list[tuple[SideName, SideName]] = [("old", "new"), ("new", "old")]
    found = [
        span
        for side, other in ways
        for run in histories[side].runs
        if (span := _span(run, side, by_moment[other].get(run.moment), other))
    ]
    return sorted(found, key=lambda span: span.started_at)


def _span(run: Run, side: SideName, twin: Run | None, other: SideName) -> RunSpan | None:
    if run.started_at is None:
        return None
    if not run.is_copy:
        # A run that was handed over between tasks ends in its copy.
        last = twin if twin and twin.is_copy and twin.state in FINISHED and run.state not in FINISHED else run
        return RunSpan(side, run.started_at, last.ended_at, last.state)
    if twin is None:  # its original has been cleaned away
        return RunSpan(other, run.started_at, run.ended_at, run.state)
    was_run_again = twin.started_at is None or run.started_at > twin.started_at
    return RunSpan(side, run.started_at, run.ended_at, run.state) if was_run_again else None


def timeline(runs: Sequence[RunSpan], moves: Sequence[Move], faults: Sequence[datetime], now: datetime) -> Timeline:
    """The last move is in the middle. It reaches far enough for every pause, every fault and some runs each way."""
    arrivals = [move for move in moves if move.home != move.source] or moves
    middle = arrivals[-1].paused_at if arrivals else now
    starts = [run.started_at for run in runs]
    shown = [
        *[at for at in starts if at < middle][-_RUNS_EACH_WAY:],
        *[at for at in starts if at >= middle][:_RUNS_EACH_WAY],
        *(move.paused_at for move in moves),
        *(move.opened_at or now for move in moves if move.was_running),
        *faults,
    ]
    needed = max((abs(at - middle) for at in shown), default=timedelta())
    reach = next((reach for reach in _REACHES if reach > needed), timedelta(days=needed.days + 1))
    start, end = middle - reach, middle + reach
    return Timeline(start, end, [run for run in runs if run.started_at <= end and (run.ended_at or now) >= start])
