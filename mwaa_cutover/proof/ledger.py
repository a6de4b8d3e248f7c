"""The ledger: each interval and dataset event that was due for a DAG, and which side ran it. Pure."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Literal

from mwaa_cutover.config import SideName
from mwaa_cutover.model.moves import Move, last_arrival
from mwaa_cutover.model.ownership import Owner, Ownership
from mwaa_cutover.model.proven import RunSpan
from mwaa_cutover.model.records import AUTOMATED, FINISHED, Activity, Event, History, Run, Tick

OVERDUE = timedelta(minutes=10)

# skipped: Airflow passed over the tick for reasons of its own, such as catchup being off, and no move is near it.
# stray: a trigger or event that reached the side which does not own the DAG.
LedgerVerdict = Literal["once", "doubled", "missed", "pending", "skipped", "stray"]
FAULTS: tuple[LedgerVerdict, ...] = ("doubled", "missed", "stray")


@dataclass(frozen=True)
class Line:
    kind: Literal["interval", "run", "event"]
    at: datetime
    verdict: LedgerVerdict
    sides: tuple[SideName, ...] = ()
    detail: str = ""


@dataclass(frozen=True)
class Observed:
    """All that is known of one DAG."""

    histories: Mapping[SideName, History]
    state: Ownership
    catchup: bool
    now: datetime
    ticks_known_since: datetime | None = None

    def by_todays_timetable(self, dag: Activity) -> Observed:
        """If the schedule has been edited since a move, nothing says which ticks there were before that edit."""

        def is_outdated(move: Move) -> bool:
            return bool(dag.timetable and move.timetable) and move.timetable != dag.timetable

        if not any(map(is_outdated, self.state.moves)):
            return self
        moves = [move.model_copy(update={"due": None}) if is_outdated(move) else move for move in self.state.moves]
        return replace(self, state=replace(self.state, moves=moves), ticks_known_since=dag.edited_at)


@dataclass(frozen=True)
class DagLedger:
    dag_id: str
    owner: Owner
    is_dark: bool
    lines: list[Line] = field(default_factory=list)
    failing: list[RunSpan] = field(default_factory=list)  # its latest runs on the new side, if it has begun to fail

    def count(self, verdict: LedgerVerdict, side: SideName | None = None) -> int:
        return sum(line.verdict == verdict and (side is None or side in line.sides) for line in self.lines)


def gaps(dag: Observed) -> list[tuple[Tick, datetime]]:
    """Where the timetable must be asked which ticks there were."""
    anchors = _anchors(dag)
    between = [(earlier, later.start) for earlier, later in pairwise(anchors) if later.start > earlier.end]
    return between + ([(anchors[-1], dag.now)] if anchors and dag.state.should_run else [])


def ledger_lines(dag: Observed, gap_ticks: Iterable[Tick]) -> list[Line]:
    runs = _by_moment(dag)
    known = [tick for tick in gap_ticks if not dag.ticks_known_since or tick.run_after > dag.ticks_known_since]
    expected = {
        tick.start: tick for tick in (*known, *_anchors(dag)) if tick.run_after <= dag.now or tick.start in runs
    }
    lines = [_judge_run(dag, moment, sides, is_tick=moment in expected) for moment, sides in runs.items()]
    # A run that events started is counted by those events, unless something is wrong with the run itself.
    by_events = {
        moment for moment, sides in runs.items() if any(r.run_type == "asset_triggered" for r in sides.values())
    }
    lines = [line for line in lines if line.at not in by_events or line.verdict in FAULTS]
    made = [line for line in lines if line.kind == "interval" and line.verdict != "stray"]
    lines += _overlaps(dag) + _judge_gaps(
        dag, [expected[start] for start in sorted(expected.keys() - runs.keys())], made
    )
    return sorted(lines + _judge_events(dag), key=lambda line: line.at)


def _anchors(dag: Observed) -> list[Tick]:
    """The ticks that are known without a timetable: those that have a run, and those that were due at a pause."""
    due = {move.due.start: move.due for move in dag.state.moves if move.due and move.was_running}
    ran = {
        run.moment: Tick(run.start or run.moment, run.end or run.moment, run.end or run.moment)
        for history in dag.histories.values()
        for run in history.runs
        if run.run_type in AUTOMATED
    }
    return sorted((due | ran).values())


def _by_moment(dag: Observed) -> dict[datetime, dict[SideName, Run]]:
    runs: dict[datetime, dict[SideName, Run]] = {}
    for side, history in dag.histories.items():
        for run in history.runs:
            runs.setdefault(run.moment, {})[side] = run
    return dict(sorted(runs.items()))


def _judge_run(dag: Observed, moment: datetime, runs: Mapping[SideName, Run], *, is_tick: bool) -> Line:
    kind: Literal["interval", "run"] = "interval" if is_tick else "run"
    own = {side: run for side, run in runs.items() if not run.is_copy}
    started = {side: run for side, run in runs.items() if run.started_at}
    # A copy starts when its original did, unless someone cleared it, which is no fault.
    clears = {run.clear_number for run in runs.values()}
    may_be_cleared = len(own) < 2 and (len(clears) > 1 or None in clears)
    ran_apart = len({run.started_at for run in started.values()}) == 2 and not may_be_cleared
    if ran_apart:
        return Line(kind, moment, "doubled", ("old", "new"), " and ".join(run.run_id for run in runs.values()))
    for side, run in own.items():
        if run.state not in FINISHED and dag.state.owner not in (side, "both") and len(own) == len(runs):
            return Line(kind, moment, "stray", (side,), f"{run.run_id} waits on the side that does not own the DAG")
    side, run = max(runs.items(), key=lambda item: (item[0] in started, item[0] in own))
    # A run whose original has been cleaned away is known by its copy.
    ran_on: SideName = side if not run.is_copy or own else "old" if side == "new" else "new"
    detail = "taken by a manual run" if is_tick and run.run_type not in AUTOMATED else ""
    return Line(kind, moment, "once" if started or run.state in FINISHED else "pending", (ran_on,), detail)


def _overlaps(dag: Observed) -> list[Line]:
    """The same time, run by both sides under different logical dates."""
    made = sorted(
        (run.moment, run.end, side, run.run_id)
        for side, history in dag.histories.items()
        for run in history.runs
        if run.run_type == "scheduled" and not run.is_copy and run.started_at and run.end
    )
    return [
        Line("interval", start, "doubled", ("old", "new"), f"{run_id} covers the same time as {earlier_id}")
        for (earlier_start, earlier_end, earlier_side, earlier_id), (start, end, side, run_id) in pairwise(made)
        if side != earlier_side and start != earlier_start and (start < earlier_end or end == earlier_end)
    ]


def _judge_gaps(dag: Observed, ticks: list[Tick], made: list[Line]) -> list[Line]:
    moves = [(move, move.due) for move in dag.state.moves if move.was_running and move.due]
    began = min([due.start for _, due in moves] + [line.at for line in made if "new" in line.sides], default=dag.now)
    is_busy = any(run.state not in FINISHED for history in dag.histories.values() for run in history.runs)
    last_unpaused = max((move.unpaused_at for move in dag.state.moves if move.unpaused_at), default=None)
    lines, position = [], 0
    for tick in ticks:
        while position < len(made) and made[position].at < tick.start:
            position += 1
        before, after = made[position - 1] if position else None, made[position] if position < len(made) else None
        at_a_move = any(
            due.start <= tick.start
            and (before is None or before.at < due.start or tick.run_after <= (move.settled_until or dag.now))
            for move, due in moves
        )
        moved_by_hand = (
            before
            and after
            and before.sides != after.sides
            and not any(before.at < due.start <= after.at for _, due in moves)
        )
        verdict: LedgerVerdict
        if after is None and dag.state.running_on and (dag.catchup or tick is ticks[-1]):
            is_overdue = not is_busy and max(tick.run_after, last_unpaused or tick.run_after) + OVERDUE < dag.now
            verdict = "missed" if is_overdue else "pending"
        elif after is None and not dag.state.should_run:
            continue  # its owner has paused it since
        else:
            verdict = "missed" if at_a_move or moved_by_hand or (dag.catchup and tick.start >= began) else "skipped"
        lines.append(Line("interval", tick.start, verdict))
    return lines


def _reached_only_the_twin(dag: Observed, at: datetime, events: Mapping[SideName, Event]) -> bool:
    """Whether an event happened on the side that did not own the DAG at that time."""
    arrival = last_arrival([move for move in dag.state.moves if move.paused_at <= at])
    home: SideName = arrival.home if arrival else "old"
    was_running = next((move.was_running for move in dag.state.moves if move.paused_at > at), dag.state.should_run)
    has_origin = any(not event.is_copy for side, event in events.items() if side != home)
    return was_running and has_origin and (home not in events or events[home].is_copy)


def _judge_events(dag: Observed) -> list[Line]:
    seen = {side: {(event.uri, event.at): event for event in history.events} for side, history in dag.histories.items()}
    arrival = dag.state.arrival
    lines = []
    for uri, at in sorted(seen["old"].keys() | seen["new"].keys()):
        events = {side: found[uri, at] for side, found in seen.items() if (uri, at) in found}
        sides = tuple(side for side, event in events.items() for _ in event.consumed_by)
        here = next((event for side, event in events.items() if dag.state.owner in (side, "both")), None)
        in_a_pause = any(
            move.was_running and move.paused_at <= at <= (move.unpaused_at or dag.now) for move in dag.state.moves
        )
        verdict: LedgerVerdict
        if any(event.is_consumed for event in events.values()):
            verdict = "doubled" if len(sides) > 1 else "once"
        elif here and here.is_queued:
            verdict = "pending"
        elif here is None and at > (arrival.paused_at if arrival else at.min.replace(tzinfo=at.tzinfo)):
            verdict, sides = "stray", tuple(events)
        else:
            is_queued = any(event.is_queued for event in events.values())
            verdict = "missed" if in_a_pause or is_queued or _reached_only_the_twin(dag, at, events) else "skipped"
        lines.append(Line("event", at, verdict, sides, uri))
    return lines
