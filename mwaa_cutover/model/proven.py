"""Which side really ran each run, and whether a DAG has proven itself on the new side."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import takewhile

from mwaa_cutover.config import SideName
from mwaa_cutover.model.moves import Move
from mwaa_cutover.model.records import FINISHED, History, Run

# More failures than the DAG's past would give one time in twenty are no bad luck.
BY_CHANCE = 0.05


@dataclass(frozen=True)
class RunSpan:
    side: SideName
    started_at: datetime
    ended_at: datetime | None
    state: str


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


def since_arrival(runs: Iterable[RunSpan], arrival: Move | None) -> list[RunSpan]:
    """What the new side ran before a rollback counts neither for a DAG nor against it."""
    return [run for run in runs if run.side == "new" and is_since(arrival, run.started_at)]


def is_since(arrival: Move | None, moment: datetime) -> bool:
    return arrival is None or moment >= arrival.paused_at


def is_proven(runs: Iterable[RunSpan], arrival: Move | None) -> bool:
    return any(run.state == "success" for run in since_arrival(runs, arrival))


def failing_streak(runs: Sequence[RunSpan], arrival: Move | None) -> list[RunSpan]:
    """Its latest runs on the new side, if they have all failed and its past makes that unlikely to be chance."""
    finished = [run for run in runs if run.state in FINISHED]
    streak = list(takewhile(lambda run: run.state == "failed", reversed(since_arrival(finished, arrival))))[::-1]
    past = [run.state for run in finished if run.side == "old"]
    failure_rate = past.count("failed") / len(past) if past else 0
    return streak if failure_rate ** len(streak) < BY_CHANCE else []
