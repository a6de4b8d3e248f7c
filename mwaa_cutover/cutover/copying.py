"""Pass bundles from the source to the target, and keep count of what they held."""

import threading
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from mwaa_cutover.bundle.messages import NO_DAG, Exported, Imported, encode
from mwaa_cutover.model.records import DagFacts, Note, Tick
from mwaa_cutover.progress import counted
from mwaa_cutover.sides.mwaa.by_task import Checkpoints
from mwaa_cutover.sides.pair import Direction, Pair
from mwaa_cutover.waiting import in_parallel

RUNS_PER_SHARD = 10_000
_FEWEST_RUNS = 2_500
DAGS_PER_SHARD = 200
SHARDS_AT_ONCE = 4


@dataclass
class Copied:
    rows: dict[str, int] = field(default_factory=dict)
    conflicts: list[str] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)


class Copier:
    def __init__(self, pair: Pair, direction: Direction) -> None:
        self._pair, self._source, self._target = pair, direction.source, direction.target
        moves = (move for moves in pair.journal.entries.moves.values() for move in moves)
        self._arrival_count = str(sum(move.home == self._target.side != move.source for move in moves))
        self._lock = threading.Lock()
        self.copied = Copied()

    def checkpoints(self, dag_ids: list[str]) -> Checkpoints:
        known = self._pair.checkpoints(self._source.side)
        return {dag_id: known.get(dag_id) for dag_id in dag_ids}

    def copy_ahead(self, dags: Mapping[str, DagFacts]) -> None:
        """Each shard is journalled once it is in, so a copy that is cut short goes on from there."""
        checkpoints, done = self.checkpoints(list(dags)), list[str]()
        parts = shards({dag_id: facts.runs if checkpoints[dag_id] is None else 0 for dag_id, facts in dags.items()})

        def copy(shard: list[str]) -> None:
            self._pair.progress.status(f"Copying history: {len(done)} of {counted(len(dags), 'DAG')} done")
            # Settings, and the old side's audit entries that concern no DAG, go with the first shard.
            is_first = shard is parts[0]
            names = [*shard, NO_DAG] if is_first and self._source.side == "old" else shard
            self.catch_up(names, with_settings=is_first)
            done.extend(shard)

        self._source.task.is_in_bulk = self._target.task.is_in_bulk = len(parts) > 1
        try:
            in_parallel(copy, parts, SHARDS_AT_ONCE)
        finally:
            self._source.task.is_in_bulk = self._target.task.is_in_bulk = False

    def catch_up(self, dag_ids: list[str], *, with_settings: bool = False) -> None:
        exported, _ = self.carry(dag_ids, with_settings=with_settings, handing_over={})
        with self._pair.journal.change():
            self._pair.checkpoints(self._source.side).update(dict.fromkeys(dag_ids, exported.checkpoint))

    def carry(
        self, dag_ids: list[str], *, with_settings: bool, handing_over: Mapping[str, Tick | None]
    ) -> tuple[Exported, Imported]:
        pair = self._pair
        exported = self._source.agent.export(
            self.checkpoints(dag_ids), with_settings=with_settings, is_fenced=bool(handing_over)
        )
        try:
            pair.lease.check()
            imported = self._target.agent.load(
                exported.bundle,
                pair=pair.identity,
                arrival_count=self._arrival_count,
                lease=pair.lease.token,
                handing_over=handing_over,
            )
        finally:
            self._source.agent.erase(exported.bundle)
        notes = exported.notes + imported.notes
        if notes or imported.renamed:
            receipt = {"format": 1, "source": self._source.side, "notes": notes, "renamed": imported.renamed}
            pair.account.store.put(f"receipts/{exported.bundle}.json", encode(receipt))
        with self._lock:
            self.copied.rows = dict(Counter(self.copied.rows) + Counter(imported.rows))
            self.copied.notes = list(dict.fromkeys(self.copied.notes + notes))
            if with_settings:
                self.copied.conflicts = imported.conflicts
        return exported, imported


def shards(runs: Mapping[str, int]) -> list[list[str]]:
    """They get smaller towards the end, so that the last one does not run alone for long."""
    found: list[list[str]] = []
    left, room = sum(runs.values()), 0
    for dag_id in sorted(runs, key=runs.__getitem__, reverse=True):
        if not found or runs[dag_id] > room or len(found[-1]) == DAGS_PER_SHARD:
            found.append([])
            room = min(RUNS_PER_SHARD, max(left // SHARDS_AT_ONCE, _FEWEST_RUNS))
        found[-1].append(dag_id)
        left, room = left - runs[dag_id], max(room - runs[dag_id], 0)
    return found or [[]]
