"""A forced rollback, for when the new side cannot be reached. It gives up exactly-once, so it needs consent."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime

from mwaa_cutover.aws.errors import SERVICE_ERRORS
from mwaa_cutover.cutover.request import Request
from mwaa_cutover.errors import DagGoneError, Exit
from mwaa_cutover.model.moves import Entries, Move, Stage
from mwaa_cutover.model.selection import matches_any
from mwaa_cutover.progress import some
from mwaa_cutover.sides.migration import Migration
from mwaa_cutover.sides.pair import Pair
from mwaa_cutover.waiting import in_parallel


@dataclass
class ForcedRollback:
    wave: str
    source: str
    target: str
    cause: str
    unknown_since: dict[str, datetime] = field(default_factory=dict)
    executed: bool = False

    @property
    def exit_code(self) -> Exit:
        return Exit.DARK if self.executed else Exit.REFUSED


def why_unreachable(migration: Migration, wave: str) -> str | None:
    # What a crash left dark on the old side is put back first, and that needs no new side.
    if any(move.awaits_unpause and move.home == "old" for move in migration.journal.entries.unfinished(wave).values()):
        return None
    try:
        with migration.reading() as pair:
            parts = pair.new.unhealthy_parts(retry_seconds=10)
    except SERVICE_ERRORS as error:
        return str(error)
    return "its metadata database does not answer" if "metadatabase" in parts else None


def force_rollback(
    migration: Migration, request: Request, cause: str, approve: Callable[[ForcedRollback], None] | None
) -> ForcedRollback:
    """Without `approve`, it only says what is at stake."""
    config, journal = migration.config, migration.journal
    result = ForcedRollback(request.wave.name, config.new.name, config.old.name, cause)
    for dag_id, move in _last_seen_on_new(journal.entries, request).items():
        result.unknown_since[dag_id] = (journal.entries.last_arrival(dag_id) or move).paused_at
    if not approve:
        return result
    approve(result)
    with migration.changing(request.command, "old") as pair:
        moves, now = _last_seen_on_new(journal.entries, request), pair.clock.now()
        with journal.change() as entries:
            for dag_id, move in moves.items():
                if move.stage is not Stage.FORCED:
                    move.stage = Stage.DONE
                    entries.moves[dag_id].append(_forced_move(move, pair.account.caller, now))
        for dag_id in sorted(moves, key=lambda dag_id: moves[dag_id].turn):
            pair.old.set_paused(dag_id, False)
    result.executed = True
    return result


def finish_forced_rollback(pair: Pair, wave: str) -> None:
    """Once the new side answers again, give each DAG of a forced rollback one owner."""

    def pause_on_new(dag_id: str) -> None:
        with suppress(DagGoneError):
            pair.new.set_paused(dag_id, True)

    if forced := {d: move for d, move in pair.journal.entries.unfinished(wave).items() if move.stage is Stage.FORCED}:
        in_parallel(pause_on_new, forced)
        in_parallel(lambda dag_id: pair.old.set_paused(dag_id, False), forced)
        with pair.journal.change():
            for move in forced.values():
                move.stage = Stage.DONE
        pair.progress.say(
            f"Paused {some(forced)} on {pair.new.name}. `mwaa-cutover verify {wave}` lists what ran twice."
        )


def _last_seen_on_new(journal: Entries, request: Request) -> dict[str, Move]:
    return {
        dag_id: move
        for dag_id, move in journal.last_moves(journal.moves).items()
        if move.wave == request.wave.name
        and (move.home == "new" or move.stage is Stage.FORCED)
        and move.was_running
        and (not request.only or matches_any(dag_id, request.only))
    }


def _forced_move(last: Move, by: str, now: datetime) -> Move:
    return Move(
        wave=last.wave,
        by=by,
        source="new",
        home="old",
        stage=Stage.FORCED,
        was_running=True,
        turn=last.turn,
        paused_at=now,
        due=None,
        decided_at=now,
        unpaused_at=now,
        settled_until=now,
    )
