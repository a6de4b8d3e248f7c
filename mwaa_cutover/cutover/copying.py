"""Pass bundles from the source to the target, and keep count of what they held."""

import threading
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from mwaa_cutover.bundle.messages import NO_DAG, Exported, Imported, encode
from mwaa_cutover.model.copies import Repair
from mwaa_cutover.model.records import DagFacts, Note, Tick
from mwaa_cutover.model.settings import SettingUsers
from mwaa_cutover.model.shards import SHARDS_AT_ONCE, shards
from mwaa_cutover.progress import counted
from mwaa_cutover.proof.settings import merge_terms
from mwaa_cutover.sides.pair import Pair
from mwaa_cutover.sides.side import Checkpoints, Delivery, Order
from mwaa_cutover.waiting import in_parallel


@dataclass
class Copied:
    rows: dict[str, int] = field(default_factory=dict)
    settings: dict[str, str] = field(default_factory=dict)  # by item: added, overwritten or deleted
    conflicts: list[str] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)


@dataclass(frozen=True)
class Carried:
    since: Checkpoints
    exported: Exported
    imported: Imported


class Copier:
    def __init__(self, pair: Pair, users: SettingUsers) -> None:
        self._pair, self._source, self._target = pair, pair.source, pair.target
        self._terms = merge_terms(pair, self._target.which, users)
        # After a command's first copy, only the settings that have changed travel. So few fall into a pause.
        self._settings_since: int | None = None
        self._tried_out: set[str] = set()
        self._unerased: list[str] = []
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

    def catch_up(
        self,
        dag_ids: list[str],
        *,
        with_settings: bool = False,
        is_bulk: bool = False,
        repairs: Mapping[str, Repair] | None = None,
    ) -> None:
        carried = self._carry(dag_ids, {}, (), repairs or {}, with_settings=with_settings, is_bulk=is_bulk)
        # A conflict that would stop the move must be found again by each later copy.
        if with_settings and not any(map(self._terms.users.would_notice, carried.imported.settings.conflicts)):
            self._settings_since = carried.exported.checkpoint
        whole = [dag_id for dag_id in dag_ids if dag_id not in carried.exported.incomplete]
        with self._pair.journal.change():
            self._pair.checkpoints(self._source.which).update(dict.fromkeys(whole, carried.exported.checkpoint))

    def hand_over(self, due: Mapping[str, Tick | None], own_schedule: Collection[str] = ()) -> Carried:
        """Carry the rest of these fenced DAGs. `due` gives the run that the source would have made next."""
        return self._carry(list(due), due, own_schedule, {}, with_settings=True, is_bulk=False)

    def erase_bundles(self) -> None:
        """Those of `hand_over`, which does not spend the pause on that."""
        while self._unerased:
            self._source.erase(self._unerased.pop(), is_bulk=False)

    def note(self, note: Note) -> None:
        with self._lock:
            self.copied.notes = list(dict.fromkeys([*self.copied.notes, note]))

    def find_tried_out(self, dag_ids: list[str]) -> None:
        """Note the DAGs that have run on the new side before their first move. A rollback must bring those runs."""
        if self._target.which == "new":
            self._tried_out = self._target.first_own_runs(dag_ids).keys() - self._pair.checkpoints("new").keys()

    def record_arrival(self, dag_ids: list[str], carried: Carried) -> None:
        """The way back need not carry what has just come. The journal's next write stores this."""
        arrived = dict.fromkeys(set(dag_ids) - self._tried_out, carried.imported.checkpoint)
        self._pair.checkpoints(self._target.which).update(arrived)
        whole = set(dag_ids) - carried.exported.incomplete.keys()
        self._pair.checkpoints(self._source.which).update(dict.fromkeys(whole, carried.exported.checkpoint))

    def _carry(
        self,
        dag_ids: list[str],
        handing_over: Mapping[str, Tick | None],
        own_schedule: Collection[str],
        repairs: Mapping[str, Repair],
        *,
        with_settings: bool,
        is_bulk: bool,
    ) -> Carried:
        pair, known = self._pair, self._pair.checkpoints(self._source.which)
        since = {dag_id: known.get(dag_id) for dag_id in dag_ids}
        order = Order(since, bool(handing_over), with_settings, self._settings_since, repairs)
        exported = self._source.export(order, is_bulk=is_bulk)
        try:
            pair.lease.check()
            delivery = Delivery(
                exported.bundle, self._terms, handing_over, tuple(own_schedule), {**repairs, **exported.repairs}
            )
            imported = self._target.load(delivery, is_bulk=is_bulk)
        except BaseException:
            self._source.erase(exported.bundle, is_bulk=is_bulk)
            raise
        if handing_over:
            self._unerased.append(exported.bundle)
        else:
            self._source.erase(exported.bundle, is_bulk=is_bulk)
        notes, settings = exported.notes + imported.notes + imported.settings.notes, imported.settings
        if notes or imported.renamed:
            receipt = {"format": 1, "source": self._source.which, "notes": notes, "renamed": imported.renamed}
            pair.account.store.put(f"receipts/{exported.bundle}.json", encode(receipt))
        with self._lock:
            kinds = Counter(item.partition(" ")[0] for item in settings.changed.keys() - self.copied.settings.keys())
            self.copied.rows = dict(Counter(self.copied.rows) + Counter(imported.rows) + kinds)
            self.copied.settings |= settings.changed
            self.copied.notes = list(dict.fromkeys(self.copied.notes + notes))
            self.copied.conflicts = sorted({*self.copied.conflicts, *settings.conflicts})
        return Carried(since, exported, imported)
