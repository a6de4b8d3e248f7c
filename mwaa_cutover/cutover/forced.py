"""A rollback while the new side cannot be reached. It gives up exactly-once, so it needs explicit consent."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime

from mwaa_cutover.cutover.plan.planner import Request
from mwaa_cutover.errors import Exit
from mwaa_cutover.model.selection import matches_any
from mwaa_cutover.progress import some
from mwaa_cutover.sides.pair import Pair
from mwaa_cutover.state.journal import Move
from mwaa_cutover.waiting import in_parallel


@dataclass
class BlindRollback:
    wave: str
    source: str
    target: str
    cause: str
    unknown_since: dict[str, datetime] = field(default_factory=dict)
    executed: bool = False

    @property
    def exit_code(self) -> Exit:
        return Exit.DARK if self.executed else Exit.REFUSED


def why_unreachable(pair: Pair, wave: str) -> str | None:
    # What a crash left dark on the old side is put back first, and that needs no new side.
    unfinished = pair.journal.entries.unfinished().values()
    if any(move.wave == wave and move.may_be_dark and move.home == "old" for move in unfinished):
        return None
    try:
        pair.new.airflow.unhealthy_parts(retry_seconds=20)
    except Exception as error:
        return str(error)
    return None


def blind_rollback(
    pair: Pair, request: Request, cause: str, approve: Callable[[BlindRollback], None] | None
) -> BlindRollback:
    def on_new_side() -> dict[str, Move]:
        last = {dag_id: moves[-1] for dag_id, moves in pair.journal.entries.moves.items()}
        return {
            dag_id: move
            for dag_id, move in last.items()
            if move.wave == request.wave.name
            and (move.home == "new" or move.stage == "blind")
            and move.was_running
            and (not request.only or matches_any(dag_id, request.only))
        }

    result = BlindRollback(request.wave.name, pair.new.name, pair.old.name, cause)
    arrivals = {dag_id: pair.journal.entries.last_arrival(dag_id) or move for dag_id, move in on_new_side().items()}
    result.unknown_since = {dag_id: move.paused_at for dag_id, move in arrivals.items()}
    if not approve:
        return result
    approve(result)
    with pair.lock(request.command):
        moves = on_new_side()
        with pair.journal.change() as journal:
            for dag_id, move in moves.items():
                if move.stage != "blind":
                    move.stage, now = "done", pair.clock.now()
                    blind = {"source": "new", "home": "old", "stage": "blind", "by": pair.account.caller, "due": None}
                    times = dict.fromkeys(["paused_at", "opening_at", "opened_at", "settled_until"], now)
                    journal.moves[dag_id].append(move.model_copy(update=blind | times | {"owed_runs": 0}))
        for dag_id in sorted(moves, key=lambda dag_id: moves[dag_id].turn):
            pair.old.airflow.set_paused(dag_id, False)
    result.executed = True
    return result


def pause_returned_side(pair: Pair, wave: str) -> None:
    """Once the new side answers again, give the DAGs of a blind rollback one owner."""
    blind = {
        d: move for d, move in pair.journal.entries.unfinished().items() if move.stage == "blind" and move.wave == wave
    }
    if blind:
        in_parallel(lambda dag_id: pair.new.airflow.set_paused(dag_id, True), blind)
        in_parallel(lambda dag_id: pair.old.airflow.set_paused(dag_id, False), blind)
        with pair.journal.change():
            for move in blind.values():
                move.stage = "done"
        pair.progress.say(
            f"Paused {some(blind)} on {pair.new.name}. `mwaa-cutover verify {wave}` lists what ran twice."
        )
