"""What the journal holds. Where a field has an alias, that is its name in the stored JSON."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from enum import StrEnum

from pydantic import BaseModel, ConfigDict, Field

from mwaa_cutover.config import SideName
from mwaa_cutover.model.records import Link, Tick
from mwaa_cutover.model.settings import SettingsUsed

FORMAT = 1
# For this long after an unpause, we make a run for any tick that Airflow skips. Later, only while late runs hold it up.
SETTLE_PERIOD = timedelta(seconds=90)


class Stage(StrEnum):
    FENCED = "fenced"  # paused on the source, or about to be; after a crash it is put back
    RELEASING = "opening"  # its home is decided, and it may be unpaused there already; after a crash that is finished
    RELEASED = "open"  # unpaused at home; ticks and events that fell in the pause may still need their runs
    DONE = "done"
    FORCED = "blind"  # started on the old side while the new side did not answer; it may still be unpaused there


class Move(BaseModel):
    """One pause of one DAG. Its `home` is where the pause ends: on the target, or back on the source."""

    model_config = ConfigDict(populate_by_name=True)

    wave: str
    by: str
    source: SideName
    home: SideName
    stage: Stage
    was_running: bool
    turn: int  # among DAGs that are released together, lower turns go first
    paused_at: datetime
    due: Tick | None  # the run that the source would have made next
    decided_at: datetime | None = Field(default=None, alias="opening_at")
    unpaused_at: datetime | None = Field(default=None, alias="opened_at")
    # We began to stop its waiting tasks on the source. There, it must be settled before it may be unpaused.
    stops_tasks: bool = False
    timetable: str | None = None  # its digest, by which the ledger knows that the schedule has been edited since
    settled_until: datetime | None = None
    late_runs: int = Field(default=0, alias="owed_runs")  # made by us, for ticks that fell in the pause

    @property
    def is_arrival(self) -> bool:
        return self.home != self.source

    @property
    def dark_seconds(self) -> float | None:
        return (self.unpaused_at - self.paused_at).total_seconds() if self.was_running and self.unpaused_at else None

    @property
    def finishing_command(self) -> str:
        return f"mwaa-cutover {'run' if self.source == 'old' else 'rollback'} {self.wave} --execute"

    @property
    def awaits_unpause(self) -> bool:
        return self.was_running and self.stage in (Stage.FENCED, Stage.RELEASING)


def last_arrival(moves: Sequence[Move]) -> Move | None:
    """The last of a DAG's moves that ended on the other side."""
    return next((move for move in reversed(moves) if move.is_arrival), None)


def last_stay_on_new(moves: Sequence[Move]) -> tuple[Move, Move] | None:
    """Of a DAG that is back on the old side: the move that took it to the new one, and the rollback."""
    arrivals = [move for move in moves if move.is_arrival][-2:]
    return (arrivals[0], arrivals[1]) if [move.home for move in arrivals] == ["new", "old"] else None


class Act(BaseModel):
    """One command that took the lock."""

    at: datetime
    command: str
    by: str
    ticket: str | None = None
    plan: str | None = None  # the hash of the approved plan that it was given


class Entries(BaseModel):
    format: int = FORMAT
    revision: int = 0
    acts: list[Act] = []
    moves: dict[str, list[Move]] = {}
    known_dags: list[str] | None = None  # those of the old side when the first `sync` or `run` was made
    accepted: list[str] = []  # the keys of findings that `watch` no longer raises
    # By pair of databases, source side and DAG: how far its history has been copied.
    checkpoints: dict[str, dict[SideName, dict[str, int]]] = Field(default_factory=dict, alias="marks")
    # The links that only the code shows, as the last `run` saw them. A rollback must not wait for `check`.
    code_links: list[Link] = []
    settings_used: dict[str, SettingsUsed] = {}  # likewise, by DAG

    def begin_with(self, dag_ids: Iterable[str]) -> None:
        if self.known_dags is None:
            self.known_dags = sorted(dag_ids)

    def last_move(self, dag_id: str) -> Move | None:
        return self.moves[dag_id][-1] if dag_id in self.moves else None

    def last_moves(self, dag_ids: Iterable[str]) -> dict[str, Move]:
        return {dag_id: self.moves[dag_id][-1] for dag_id in dag_ids}

    def last_arrival(self, dag_id: str) -> Move | None:
        return last_arrival(self.moves.get(dag_id, []))

    def unfinished(self, wave: str) -> dict[str, Move]:
        moves = self.last_moves(self.moves)
        return {dag_id: move for dag_id, move in moves.items() if move.stage is not Stage.DONE and move.wave == wave}

    def forget_copies(self, dag_id: str) -> None:
        """The next copy of its history from the old side is then a whole one."""
        for by_source in self.checkpoints.values():
            by_source.get("old", {}).pop(dag_id, None)

    def checkpoints_of(self, pair: str, source: SideName) -> dict[str, int]:
        return self.checkpoints.setdefault(pair, {}).setdefault(source, {})
