"""Who owns a DAG, and whether it is dark. Every command takes its answer from here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from mwaa_cutover.config import SideName
from mwaa_cutover.model.moves import Entries, Move, Stage, last_arrival
from mwaa_cutover.model.records import OUR_PREFIX, Dag

Listings = Mapping[SideName, Mapping[str, Dag]]
Owner = Literal["old", "new", "both"]


@dataclass(frozen=True)
class Ownership:
    """Of one DAG: the sides on which it was seen unpaused, and its moves in the journal."""

    running_on: Sequence[SideName]
    moves: Sequence[Move]

    @classmethod
    def of(cls, dag_id: str, dags: Listings, journal: Entries) -> Ownership:
        return cls(running_on(dag_id, dags), journal.moves.get(dag_id, []))

    @property
    def last_move(self) -> Move | None:
        return self.moves[-1] if self.moves else None

    @property
    def arrival(self) -> Move | None:
        return last_arrival(self.moves)

    @property
    def owner(self) -> Owner:
        """The pause flags say who owns a DAG. The journal speaks only for one that is paused on both sides."""
        if self.running_on:
            return self.running_on[0] if len(self.running_on) == 1 else "both"
        return self.last_move.home if self.last_move else "old"

    @property
    def unfinished(self) -> Move | None:
        return move if (move := self.last_move) and move.stage is not Stage.DONE else None

    @property
    def is_dark(self) -> bool:
        """A move has left it paused on both sides, or a forced rollback has left its state unknown."""
        move = self.last_move
        return move is not None and (move.stage is Stage.FORCED or (move.awaits_unpause and not self.running_on))

    @property
    def should_run(self) -> bool:
        return bool(self.running_on) or self.is_dark

    @property
    def has_stopped(self) -> bool:
        """It ran before its last move, which is finished, and now runs on neither side."""
        return bool(self.last_move and self.last_move.was_running and not self.unfinished and not self.running_on)

    def is_moving_with(self, wave: str | None) -> bool:
        """`wave` is the one that the lock's holder is moving. An unfinished move of another wave is a crash's."""
        return self.unfinished is not None and self.unfinished.wave == wave


def owner(dag_id: str, dags: Listings, journal: Entries) -> Owner:
    return Ownership.of(dag_id, dags, journal).owner


def running_on(dag_id: str, dags: Listings) -> list[SideName]:
    return [side for side, listing in dags.items() if dag_id in listing and not listing[dag_id].paused]


def running_on_both(dags: Listings) -> set[str]:
    return {d for d in dags["old"] if len(running_on(d, dags)) == 2 and not d.startswith(OUR_PREFIX)}


def dark_dags(journal: Entries, wave: str) -> list[str]:
    """By the journal alone, for when the sides may not answer."""
    return [dag_id for dag_id in journal.unfinished(wave) if Ownership.of(dag_id, {}, journal).is_dark]
