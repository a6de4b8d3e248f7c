"""End a pause, on the target or back on the source, and make up for what fell in it."""

from collections.abc import Collection, Mapping
from datetime import datetime, timedelta
from itertools import groupby

from mwaa_cutover.aws.errors import SERVICE_ERRORS
from mwaa_cutover.errors import DagGoneError, LeaseLostError
from mwaa_cutover.model.moves import SETTLE_PERIOD, Move, Stage
from mwaa_cutover.progress import some
from mwaa_cutover.sides.pair import Pair
from mwaa_cutover.sides.side import START_SECONDS, Side
from mwaa_cutover.waiting import in_parallel

_START_SECONDS_IN_THE_DARK = 15
_ABSENT_AFTER = timedelta(seconds=30)


def release(pair: Pair, dag_ids: Collection[str], home: Side) -> None:
    if not dag_ids:
        return
    with pair.journal.change() as journal:
        moves = journal.last_moves(dag_ids)
        for move in moves.values():
            move.home, move.decided_at = home.which, pair.clock.now()
            move.stage = Stage.RELEASING if move.was_running else Stage.DONE
    # From here on the decision stands, because an unpause that seems to have failed may have taken effect.
    unpause(pair, home, {dag_id: move for dag_id, move in moves.items() if move.was_running})


def unpause(pair: Pair, home: Side, moves: Mapping[str, Move], *, is_resumed: bool = False) -> None:
    """The journal learns of it with the next `settle`. Until then, a crash only has this done again."""
    if not moves:
        return
    have_run: set[str] = set()
    # A stopped task looks skipped until it is settled, and the scheduler would act on that.
    must_settle = home is pair.old and any(move.stops_tasks and not move.is_arrival for move in moves.values())
    try:
        home.stand_by(START_SECONDS if must_settle else _patience(moves, pair.clock.now(), is_resumed=is_resumed))
        if is_resumed:
            have_run = _have_run(home, moves)
        # Before the unpause, so that the late runs start in order and ahead of Airflow's own next run.
        for dag_id, settled in home.settle(moves, {}).items():
            moves[dag_id].late_runs += settled.late_runs
    except LeaseLostError:
        raise
    except SERVICE_ERRORS as error:
        if must_settle:
            raise
        pair.progress.say(f"{error} Unpausing {some(moves)} first, and settling after.")

    gone: dict[str, DagGoneError] = {}

    def unpause_one(dag_id: str) -> None:
        try:
            if dag_id not in have_run:
                home.set_paused(dag_id, False)
        except DagGoneError as error:  # it holds up no other DAG
            gone[dag_id] = error
        else:
            moves[dag_id].stage, moves[dag_id].unpaused_at = Stage.RELEASED, pair.clock.now()

    for _, turn in groupby(sorted(moves, key=lambda dag_id: moves[dag_id].turn), lambda dag_id: moves[dag_id].turn):
        in_parallel(unpause_one, list(turn))
    if gone:
        # A rollback goes on to take such a DAG back from the new side. Any other command leaves it dark, and says so.
        is_taken_back = pair.session.is_going_back and home is pair.new
        with pair.journal.change():
            for dag_id in gone if is_taken_back else ():
                moves[dag_id].stage = Stage.DONE
        if not is_taken_back:
            raise next(iter(gone.values()))


def _patience(moves: Mapping[str, Move], now: datetime, *, is_resumed: bool) -> float:
    """How long paused DAGs wait for a lost task of ours to be replaced. On busy workers that can take minutes."""
    has_late_ticks = any(move.due and move.due.run_after <= now for move in moves.values())
    return _START_SECONDS_IN_THE_DARK if has_late_ticks or is_resumed else 0


def _have_run(home: Side, moves: Mapping[str, Move]) -> set[str]:
    """A DAG that has run here was unpaused already. If it is paused again, its owner or its failures did that."""
    return {
        dag_id
        for dag_id, dag in home.look(moves).dags.items()
        if dag.last_started and (decided_at := moves[dag_id].decided_at) and dag.last_started > decided_at
    }


def settle(pair: Pair, wave: str) -> None:
    for home in (pair.old, pair.new):
        settle_on(pair, wave, home)


def settle_to_the_end(pair: Pair, wave: str, patience: timedelta) -> None:
    """While our late runs fill `max_active_runs`, Airflow skips further ticks, so those need late runs too.

    A DAG that is still behind after `patience` stays unsettled, and the next command makes the runs that it lacks.
    """
    give_up_at = pair.clock.now() + SETTLE_PERIOD + patience
    while any(move.stage is Stage.RELEASED for move in pair.journal.entries.unfinished(wave).values()):
        if pair.clock.now() > give_up_at:
            return
        pair.progress.status("Waiting for the runs of the pause to get under way")
        pair.clock.sleep(1)
        settle(pair, wave)


def stop_settling_on(pair: Pair, wave: str, home: Side) -> None:
    with pair.journal.change():
        for move in _unsettled(pair, wave, home).values():
            move.stage = Stage.DONE


def _unsettled(pair: Pair, wave: str, home: Side) -> dict[str, Move]:
    unfinished = pair.journal.entries.unfinished(wave)
    return {d: move for d, move in unfinished.items() if move.stage is Stage.RELEASED and move.home == home.which}


def settle_on(pair: Pair, wave: str, home: Side) -> None:
    if not (moves := _unsettled(pair, wave, home)):
        return
    now = pair.clock.now()
    ends = {dag_id: (move.unpaused_at or now) + SETTLE_PERIOD for dag_id, move in moves.items()}
    # Where no command has been looking on for a while, the ticks since may have been skipped for other reasons.
    last_seen = {
        d: max(ends[d], move.settled_until + _ABSENT_AFTER) if move.settled_until else ends[d]
        for d, move in moves.items()
    }
    try:
        settled = home.settle(moves, {dag_id: end for dag_id, end in last_seen.items() if end < now})
    except BaseException:
        pair.journal.save()  # so that it says that they are running, and no one takes them for dark
        raise
    with pair.journal.change():
        for dag_id, move in moves.items():
            if not (result := settled.get(dag_id)):
                move.stage = Stage.DONE
                continue
            move.settled_until, move.late_runs = result.at, move.late_runs + result.late_runs
            may_skip = result.may_skip_coming and result.coming and result.coming.run_after < ends[dag_id]
            if not (may_skip or result.is_full or (result.awaits_sensor and result.at < ends[dag_id])):
                move.stage = Stage.DONE
