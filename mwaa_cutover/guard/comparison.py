"""How a DAG's first runs on the new side compare with its own past. Pure."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from statistics import median
from typing import Literal

from mwaa_cutover.model.proven import BY_CHANCE
from mwaa_cutover.model.records import FINISHED, Run
from mwaa_cutover.progress import spoken

SLOWER_TIMES = 2
# Below this, a difference says more about the workers' queue than about the DAG.
SLOWER_SECONDS = 120

BakeVerdict = Literal["passed", "failed", "not yet proven", "paused"]


@dataclass(frozen=True)
class Sample:
    runs: int
    failures: int
    median_seconds: float | None  # of the runs that succeeded


@dataclass(frozen=True)
class Baked:
    verdict: BakeVerdict
    why: str
    before: Sample | None = None
    after: Sample | None = None


def compare_with_past(past: Sequence[Run], since_move: Sequence[Run], now: datetime) -> Baked:
    before, after = _sample(past), _sample(since_move)
    if after.failures and _chance_of_failures(before, after) < BY_CHANCE:
        why = f"{after.failures} of {after.runs} runs failed, against {before.failures} of {before.runs} before"
        return Baked("failed", why, before, after)
    if usual := sorted(_seconds_of_successes(past)):
        slow = usual[math.ceil(0.95 * len(usual)) - 1]
        limit = max(slow * SLOWER_TIMES, slow + SLOWER_SECONDS)
        elapsed = [
            (now - run.started_at).total_seconds() for run in since_move if run.started_at and run.state == "running"
        ]
        # A run that hangs must not hide behind those that ended.
        if (taken := max([after.median_seconds or 0, *elapsed])) > limit:
            now_takes, took = (spoken(timedelta(seconds=seconds)) for seconds in (taken, slow))
            return Baked("failed", f"it takes {now_takes}, against {took} on a slow day before", before, after)
    if after.runs > after.failures:
        return Baked("passed", "", before, after)
    why = "its runs have failed, as they often did before" if after.runs else "no run has finished on the new side"
    return Baked("not yet proven", why, before, after)


def _sample(runs: Sequence[Run]) -> Sample:
    states, seconds = [run.state for run in runs if run.state in FINISHED], _seconds_of_successes(runs)
    return Sample(len(states), states.count("failed"), median(seconds) if seconds else None)


def _seconds_of_successes(runs: Sequence[Run]) -> list[float]:
    return [
        (run.ended_at - run.started_at).total_seconds()
        for run in runs
        if run.state == "success" and run.started_at and run.ended_at
    ]


def _chance_of_failures(before: Sample, after: Sample) -> float:
    """Of at least as many as there were, at the rate of the past: the binomial tail, in logarithms for long bakes."""
    if before.failures in (0, before.runs):
        return float(bool(before.failures))
    rate, runs = before.failures / before.runs, after.runs
    return sum(
        math.exp(
            math.lgamma(runs + 1)
            - math.lgamma(count + 1)
            - math.lgamma(runs - count + 1)
            + count * math.log(rate)
            + (runs - count) * math.log1p(-rate)
        )
        for count in range(after.failures, runs + 1)
    )
