"""Pass bundles from the source to the target, and keep count of what they held."""

import threading
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from mwaa_cutover.bundle.messages import NO_DAG, Exported, Imported, encode
from mwaa_cutover.model.records import DagFacts, Note, Tick
from mwaa_cutover.model.shards import SHARDS_AT_ONCE, shards
from mwaa_cutover.progress import counted
from mwaa_cutover.sides.pair import Pair
from mwaa_cutover.sides.side import Checkpoints, Delivery
from mwaa_cutover.waiting import in_parallel


@dataclass
class Copied:
    rows: dict[str, int] = field(default_factory=dict)
    conflicts: list[str] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)


@dataclass(frozen=True)
class Carried:
    since: Checkpoints
    exported: Exported
    imported: Imported


class Copier:
    def __init__(self, pair: Pair) -> None:
        self._pair, self._source, self._target = pair, pair.source, pair.target
        moves = (move for moves in pair.journal.entries.moves.values() for move in moves)
        self._arrival_count = str(sum(move.is_arrival and move.home == self._target.which for move in moves))
        self._tried_out: set[str] = set()
        self._lock = threading.Lock()
        self.copied = Copied()

    def copy_ahead(self, dags: Mapping[str, DagFacts]) -> None:
        """Each shard is journalled once it is in, so a copy that is cut short goes on from there."""
        known, done = self._pair.checkpoints(self._source.which), list[str]()
        parts = shards({dag_id: 0 if dag_id in known else facts.runs for dag_id, facts in dags.items()})

        def copy(shard: list[str]) -> None:
            self._pair.progress.status(f"Copying history: {len(done)} of {counted(len(dags), 'DAG')} done")
            # Settings, and the old side's audit entries that concern no DAG, go with the first shard.
            is_first = shard is parts[0]
            names = [*shard, NO_DAG] if is_first and self._source.which == "old" else shard
            self.catch_up(names, with_settings=is_first, is_bulk=len(parts) > 1)
            done.extend(shard)

        in_parallel(copy, parts, SHARDS_AT_ONCE)

    def catch_up(self, dag_ids: list[str], *, with_settings: bool = False, is_bulk: bool = False) -> None:
        carried = self._carry(dag_ids, {}, (), with_settings=with_settings, is_bulk=is_bulk)
        whole = [dag_id for dag_id in dag_ids if dag_id not in carried.exported.incomplete]
        with self._pair.journal.change():
            self._pair.checkpoints(self._source.which).update(dict.fromkeys(whole, carried.exported.checkpoint))

    def hand_over(self, due: Mapping[str, Tick | None], own_schedule: Collection[str] = ()) -> Carried:
        """Carry the rest of these fenced DAGs. `due` gives the run that the source would have made next."""
        return self._carry(list(due), due, own_schedule, with_settings=True, is_bulk=False)

    def find_tried_out(self, dag_ids: list[str]) -> None:
        """Note the DAGs that have run on the new side before their first move. A rollback must bring those runs."""
        if self._target.which == "new":
            self._tried_out = self._target.first_own_runs(dag_ids).keys() - self._pair.checkpoints("new").keys()

    def record_arrival(self, dag_ids: list[str], carried: Carried) -> None:
        """The way back need not carry what has just come. The journal's next write stores this."""
        arrived = dict.fromkeys(set(dag_ids) - self._tried_out, carried.imported.checkpoint)
        self._pair.checkpoints(self._target.which).update(arrived)

    def _carry(
        self,
        dag_ids: list[str],
        handing_over: Mapping[str, Tick | None],
        own_schedule: Collection[str],
        *,
        with_settings: bool,
        is_bulk: bool,
    ) -> Carried:
        pair, known = self._pair, self._pair.checkpoints(self._source.which)
        since = {dag_id: known.get(dag_id) for dag_id in dag_ids}
        exported = self._source.export(
            since, with_settings=with_settings, is_fenced=bool(handing_over), is_bulk=is_bulk
        )
        try:
            pair.lease.check()
            delivery = Delivery(exported.bundle, pair.identity, self._arrival_count, handing_over, tuple(own_schedule))
            imported = self._target.load(delivery, is_bulk=is_bulk)
        finally:
            self._source.erase(exported.bundle, is_bulk=is_bulk)
        notes = exported.notes + imported.notes
        if notes or imported.renamed:
            receipt = {"format": 1, "source": self._source.which, "notes": notes, "renamed": imported.renamed}
            pair.account.store.put(f"receipts/{exported.bundle}.json", encode(receipt))
        with self._lock:
            self.copied.rows = dict(Counter(self.copied.rows) + Counter(imported.rows))
            self.copied.notes = list(dict.fromkeys(self.copied.notes + notes))
            if with_settings:
                self.copied.conflicts = imported.conflicts
        return Carried(since, exported, imported)
