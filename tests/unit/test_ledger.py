from dataclasses import replace
from datetime import UTC, datetime, timedelta

from hypothesis import given
from hypothesis import strategies as st

from mwaa_cutover.model.moves import Move
from mwaa_cutover.model.ownership import Ownership
from mwaa_cutover.model.records import Event, History, Run, Tick
from mwaa_cutover.proof.ledger import Observed, gaps, ledger_lines

HOURS = 12


def at(hour):
    return datetime(2027, 2, 6, tzinfo=UTC) + timedelta(hours=hour)


def tick(hour):
    return Tick(at(hour), at(hour + 1), at(hour + 1))


def run(hour, **changes):
    return replace(
        Run(f"run{hour}", "scheduled", at(hour), at(hour), at(hour + 1), "success", at(hour + 1), 0, False), **changes
    )


def move(hour, source="old", **changes):
    """A move that ended before the tick for `hour` was due."""
    home, times = "new" if source == "old" else "old", {"paused_at": at(hour + 0.4), "unpaused_at": at(hour + 0.5)}
    fields = {"wave": "w", "by": "", "stage": "done", "was_running": True, "turn": 0, "settled_until": at(hour + 0.5)}
    return Move(source=source, home=home, **({"due": tick(hour)} | times | fields | changes))


def verdicts(old, new, moves=(), *, catchup=False, now=HOURS + 0.1, owner="new", is_running=True, events=((), ())):
    histories = {"old": History(old, list(events[0])), "new": History(new, list(events[1]))}
    dag = Observed(histories, Ownership([owner] if is_running else [], moves), catchup, at(now))
    ticks = [tick(hour) for after, before in gaps(dag) for hour in range(99) if after.start < at(hour) < before]
    return [
        ((line.at - at(0)) / timedelta(hours=1), line.verdict)
        for line in ledger_lines(dag, ticks)
        if line.verdict != "once"
    ]


@given(st.sets(st.integers(1, HOURS - 2), min_size=1, max_size=4), st.booleans(), st.data())
def test_a_planted_fault_is_found_over_any_sequence_of_moves_and_nothing_else_is(hours, catchup, data):
    fault, victim = data.draw(st.sampled_from([None, "doubled", "missed"])), data.draw(st.sampled_from(sorted(hours)))
    runs, moves, side, other = {"old": [], "new": []}, [], "old", "new"
    for hour in range(HOURS):
        if hour in hours:
            moves.append(move(hour, side))
            known = {each.moment for each in runs[other]}
            runs[other] += [replace(each, is_copy=True) for each in runs[side] if each.moment not in known]
            side, other = other, side
        if (fault, hour) != ("missed", victim):
            runs[side].append(run(hour))
        if (fault, hour) == ("doubled", victim):
            runs[other].append(run(hour, started_at=at(hour + 1.01)))
    assert verdicts(runs["old"], runs["new"], moves, catchup=catchup, owner=side) == (
        [(victim, fault)] if fault else []
    )


def test_a_tick_that_airflow_skips_away_from_a_move_is_a_fault_only_with_catchup():
    old, new = [run(0), run(2)], [run(hour) for hour in range(3, HOURS) if hour != 7]
    assert verdicts(old, new, [move(3)]) == [(1, "skipped"), (7, "skipped")]
    assert verdicts(old, new, [move(3)], catchup=True) == [(1, "skipped"), (7, "missed")]


def test_a_gap_in_a_move_made_by_hand_is_missed():
    assert verdicts([run(0)], [run(2)], now=3.1) == [(1, "missed")]


def test_the_same_tick_under_another_logical_date_is_doubled():
    assert (1, "doubled") in verdicts([run(0)], [run(1, end=at(1))], now=1.1)


def test_a_copy_that_was_cleared_and_run_again_is_no_double_but_one_that_ran_by_itself_is():
    again = run(0, is_copy=True, started_at=at(1.05))
    assert verdicts([run(0)], [replace(again, clear_number=1)], now=1.1) == []
    assert verdicts([run(0)], [again], now=1.1) == [(0, "doubled")]


def test_a_tick_is_pending_until_it_is_overdue_and_not_due_once_the_owner_pauses():
    assert verdicts([run(0)], [], [move(1)], now=2.1) == [(1, "pending")]
    assert verdicts([run(0)], [], [move(1)], now=2.5) == [(1, "missed")]
    assert verdicts([run(0)], [], [move(1)], now=9, is_running=False) == []


def test_events():
    def judged(old, new, hour=1.45):
        events = [[Event("s3://x", at(hour), *found)] if found else [] for found in (old, new)]
        return [verdict for _, verdict in verdicts([], [], [move(1, due=None)], events=events)]

    consumed, copy, queued, unseen = (["r"], True, False), ([], True, False), ([], False, True), ([], False, False)
    assert judged(consumed, copy) == []
    assert judged(consumed, consumed) == ["doubled"]
    assert judged(queued, queued) == ["pending"]
    assert judged(queued, unseen, hour=0) == ["missed"]
    assert judged(unseen, unseen) == ["missed"]
    assert judged(unseen, None, hour=2) == ["stray"]


def test_an_event_that_reached_only_the_twin_is_missed_even_after_the_dag_has_joined_it():
    def judged(hour, old, new):
        events = [
            [Event("s3://x", at(hour), [], False, False, is_copy)] * (is_copy is not None) for is_copy in (old, new)
        ]
        moves = [move(1, due=None), move(5, "new", due=None)]
        return [verdict for _, verdict in verdicts([], [], moves, owner="old", events=events)]

    original, copy, absent = False, True, None
    assert judged(3, original, absent) == judged(3, original, copy) == judged(0, copy, original) == ["missed"]
    assert judged(0, original, copy) == judged(3, copy, original) == ["skipped"]
