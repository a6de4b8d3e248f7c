"""Which stretch of time shows a DAG's move best. Pure."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from mwaa_cutover.model.moves import Move
from mwaa_cutover.model.proven import RunSpan
from mwaa_cutover.report.evidence import Timeline

_RUNS_EACH_WAY = 12
_REACHES = (
    *(timedelta(minutes=n) for n in (1, 2, 5, 10, 15, 30)),
    *(timedelta(hours=n) for n in (1, 2, 3, 6, 12)),
    *(timedelta(days=n) for n in (1, 2, 4, 7, 14, 30, 60, 90, 180, 365)),
)


def timeline(runs: Sequence[RunSpan], moves: Sequence[Move], faults: Sequence[datetime], now: datetime) -> Timeline:
    """The last move is in the middle. It reaches far enough for every pause, every fault and some runs each way."""
    arrivals = [move for move in moves if move.is_arrival] or moves
    middle = arrivals[-1].paused_at if arrivals else now
    starts = [run.started_at for run in runs]
    shown = [
        *[at for at in starts if at < middle][-_RUNS_EACH_WAY:],
        *[at for at in starts if at >= middle][:_RUNS_EACH_WAY],
        *(move.paused_at for move in moves),
        *(move.unpaused_at or now for move in moves if move.was_running),
        *faults,
    ]
    needed = max((abs(at - middle) for at in shown), default=timedelta())
    reach = next((reach for reach in _REACHES if reach > needed), timedelta(days=needed.days + 1))
    start, end = middle - reach, middle + reach
    return Timeline(start, end, [run for run in runs if run.started_at <= end and (run.ended_at or now) >= start])
