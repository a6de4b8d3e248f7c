"""Bring every unfinished move of a wave to an end, from the journal alone. It is the same after an error or a crash."""

from collections.abc import Mapping

from mwaa_cutover.aws.errors import SERVICE_ERRORS
from mwaa_cutover.cutover.release import release, settle_on, unpause
from mwaa_cutover.model.moves import Move, Stage
from mwaa_cutover.progress import some
from mwaa_cutover.sides.pair import Pair
from mwaa_cutover.sides.side import Side

_LATE_PAUSE_SECONDS = 10


def recover(pair: Pair, wave: str, *, only_on_old: bool = False) -> None:
    """Put back what is fenced, and finish what is being released. A side that fails does not hold up the other."""
    pair.journal.reload()
    # Renewing after the reading proves that no other command had taken the lock before it.
    pair.lease.renew()
    unfinished = pair.journal.entries.unfinished(wave)
    for side in (pair.old, pair.new):
        _follow_people(pair, side, unfinished)
    failures = []
    for home in (pair.old,) if only_on_old else (pair.old, pair.new):
        here = {dag_id: move for dag_id, move in unfinished.items() if move.home == home.which}
        try:
            unpause(pair, home, {d: move for d, move in here.items() if move.stage is Stage.RELEASING}, is_resumed=True)
            release(pair, [dag_id for dag_id, move in here.items() if move.stage is Stage.FENCED], home)
            settle_on(pair, wave, home)
        except SERVICE_ERRORS as error:
            failures.append(error)
    if failures:
        raise failures[0]


def undo_late_pauses(pair: Pair, wave: str) -> None:
    """A pause of ours that timed out may arrive after its DAG was put back. Give it a moment, and unpause again."""
    journal = pair.journal.entries
    exposed = [
        move
        for dag_id, move in journal.last_moves(journal.moves).items()
        if move.was_running and move.home == pair.source.which and pair.source.may_yet_become(dag_id, paused=True)
    ]
    if exposed:
        pair.clock.sleep(_LATE_PAUSE_SECONDS)
        with pair.journal.change():
            for move in exposed:
                move.stage, move.decided_at = Stage.RELEASING, pair.clock.now()
        recover(pair, wave)


def _follow_people(pair: Pair, side: Side, unfinished: Mapping[str, Move]) -> None:
    """Someone who found a DAG dark may have unpaused it by hand on this side. Then this is where it goes on."""
    dark = {dag_id: move for dag_id, move in unfinished.items() if move.awaits_unpause and move.home != side.which}
    try:
        dags = side.dags(retry_seconds=5) if dark else {}
    except SERVICE_ERRORS:  # a side that is down must not keep the other one dark
        return
    if taken := {dag_id: move for dag_id, move in dark.items() if dag_id in dags and not dags[dag_id].paused}:
        pair.progress.say(f"Someone has unpaused {some(taken)} on {side.name}.")
        with pair.journal.change():
            for move in taken.values():
                move.home, move.stage, move.unpaused_at = side.which, Stage.RELEASED, pair.clock.now()
