"""The journal: what was about to be done to each DAG, written before it was done."""

import json
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ValidationError

from mwaa_cutover.aws.store import Store
from mwaa_cutover.config import SideName
from mwaa_cutover.errors import CutoverError
from mwaa_cutover.model.records import Tick

KEY = "journal.json"
FORMAT = 1

# fenced: paused on the source, or about to be; the way on is to put it back.
# opening: it goes on at `home`, and may be unpaused there already; the way on is to finish.
# open: unpaused at `home`; ticks and events of the pause may still be owed.
# blind: started on the old side while the new side could not be reached; it may still be unpaused there.
Stage = Literal["fenced", "opening", "open", "done", "blind"]


class Move(BaseModel):
    """One pause of one DAG. It ends on the target, or back on the source."""

    wave: str
    by: str
    source: SideName
    home: SideName
    stage: Stage
    was_running: bool
    turn: int  # among DAGs that open together, lower turns go first
    paused_at: datetime
    due: Tick | None
    opening_at: datetime | None = None
    opened_at: datetime | None = None
    settled_until: datetime | None = None
    owed_runs: int = 0

    @property
    def dark_seconds(self) -> float | None:
        return (self.opened_at - self.paused_at).total_seconds() if self.was_running and self.opened_at else None

    @property
    def finishing_command(self) -> str:
        return f"mwaa-cutover {'run' if self.source == 'old' else 'rollback'} {self.wave} --execute"

    @property
    def may_be_dark(self) -> bool:
        return self.was_running and self.stage in ("fenced", "opening")

    def needs_finishing_now(self, *, is_running: bool) -> bool:
        """Its DAG is dark, or its state is unknown."""
        return self.stage == "blind" or (self.may_be_dark and not is_running)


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
    marks: dict[str, dict[SideName, dict[str, int]]] = {}

    def begin_with(self, dag_ids: Iterable[str]) -> None:
        if self.known_dags is None:
            self.known_dags = sorted(dag_ids)

    def last_move(self, dag_id: str) -> Move | None:
        return self.moves[dag_id][-1] if dag_id in self.moves else None

    def last_arrival(self, dag_id: str) -> Move | None:
        return next((move for move in reversed(self.moves.get(dag_id, [])) if move.home != move.source), None)

    def unfinished(self) -> dict[str, Move]:
        return {dag_id: moves[-1] for dag_id, moves in self.moves.items() if moves[-1].stage != "done"}

    def checkpoints_of(self, pair: str, source: SideName) -> dict[str, int]:
        return self.marks.setdefault(pair, {}).setdefault(source, {})


class Journal:
    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, threading.Lock()
        self.reload()

    def reload(self) -> None:
        stored = self._store.get(KEY)
        try:
            if stored and (found := json.loads(stored.body)["format"]) > FORMAT:
                raise CutoverError(f"The journal has format {found}, from a later release. Upgrade mwaa-cutover.")
            self.entries = Entries.model_validate_json(stored.body) if stored else Entries()
        except (ValidationError, ValueError, KeyError, TypeError):
            where = f"s3://{self._store.bucket}/{KEY}"
            raise CutoverError(
                f"{where} is damaged. Restore its previous version; the bucket keeps them all."
            ) from None
        self._etag = stored.etag if stored else None

    @contextmanager
    def change(self) -> Iterator[Entries]:
        """Nothing that was changed here may be acted on unless this ends without an error."""
        with self._lock:
            yield self.entries
            self.entries.revision += 1
            self._etag = self._store.replace(KEY, self.entries.model_dump_json().encode(), self._etag)
