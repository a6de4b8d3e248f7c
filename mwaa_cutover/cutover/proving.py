"""Prove that the target's history equals the source's, repair it where it does not, and notice if that changes.

A checkpoint shows only which rows the source has written since. It shows no deletion, and nothing done on the target.
"""

from collections.abc import Collection, Mapping
from datetime import timedelta

from mwaa_cutover.config import SideName
from mwaa_cutover.cutover.copying import Copier
from mwaa_cutover.model.copies import Inventory, Repair, Retention
from mwaa_cutover.model.records import Note
from mwaa_cutover.model.shards import shards
from mwaa_cutover.progress import counted, some
from mwaa_cutover.proof.compare import SHARDS_COMPARED_AT_ONCE, read_checksums
from mwaa_cutover.proof.repair import Reach, find_repair, worst_retention
from mwaa_cutover.sides.pair import Pair
from mwaa_cutover.sides.side import Side, database_of
from mwaa_cutover.waiting import in_parallel

# The second one is for what has changed during the first.
_REPAIRS = 2


class Prover:
    def __init__(self, pair: Pair, copier: Copier, runs: Mapping[str, int]) -> None:
        """`runs` has the DAGs to prove, with their sizes. Nothing can be proven of a side that stores no history."""
        self._pair, self._copier = pair, copier
        self._runs = dict(runs) if pair.source.database and pair.target.database else {}
        self._inventories: dict[SideName, dict[str, Inventory]] = {"old": {}, "new": {}}
        self.doubted: set[str] = set()  # until they are proven again
        self.unequal: dict[str, str] = {}  # the DAGs that no repair has made equal, and why

    def prove_all(self) -> None:
        """Call after the copy ahead."""
        done = list[str]()

        def prove(shard: list[str]) -> None:
            self._pair.progress.status(f"Comparing history: {len(done)} of {counted(len(self._runs), 'DAG')} done")
            self._prove(shard)
            done.extend(shard)

        in_parallel(prove, shards(self._runs) if self._runs else (), SHARDS_COMPARED_AT_ONCE)

    def catch_up(self, dag_ids: list[str]) -> None:
        """Copy what has run since, and prove again the DAGs whose older history someone has changed."""
        source = self._pair.source
        # It is taken before its forerunner is checked, so that no change can fall between the two.
        before = self._inventories_of(source, dag_ids)
        self._pair.on_both(lambda side: self.check(side, dag_ids))
        self._copier.catch_up(dag_ids, with_settings=True)
        self._take_inventories(dag_ids)
        # A run that ended during the copy may have been copied, and changed again before any inventory had it.
        self.doubted.update(dag_id for dag_id in before if before[dag_id] != self._inventories[source.which][dag_id])
        self._prove([dag_id for dag_id in dag_ids if dag_id in self.doubted])

    def check(self, side: Side, dag_ids: Collection[str]) -> None:
        """Doubt the DAGs of which something that was proven has since been deleted, cleared or marked on this side."""
        if earlier := {dag_id: self._inventories[side.which][dag_id] for dag_id in dag_ids if dag_id in self._runs}:
            now = database_of(side).inventories(earlier)
            self.doubted.update(dag_id for dag_id in earlier if now[dag_id] != earlier[dag_id])

    def _prove(self, dag_ids: list[str]) -> None:
        for repairs_left in reversed(range(_REPAIRS + 1)):
            if not dag_ids:
                return
            self._take_inventories(dag_ids)
            repairs = self._find_repairs(dag_ids)
            self.doubted.difference_update(set(dag_ids) - repairs.keys())
            dag_ids = list(repairs)
            if repairs and repairs_left:
                self._copier.catch_up(dag_ids, repairs=repairs)
            for dag_id, repair in repairs.items():
                runs = [*repair.resend, *repair.remove]
                if not repairs_left:
                    self.unequal[dag_id] = f"its history differs on the target even after a repair, in {some(runs, 3)}"
                    self._copier.note(Note(dag_id, self.unequal[dag_id]))
                    self.doubted.discard(dag_id)
                elif repair.resend:
                    why = f"missing or different on the target, and copied again: {some(repair.resend, 3)}"
                    self._copier.note(Note(f"{counted(len(repair.resend), 'run')} of {dag_id}", why))

    def _find_repairs(self, dag_ids: list[str]) -> dict[str, Repair]:
        pair, sums = self._pair, read_checksums(self._pair, dag_ids)
        source, target = sums[pair.source.which], sums[pair.target.which]

        def repairs(retentions: Mapping[str, Retention]) -> dict[str, Repair]:
            found = {d: find_repair(source[d], target[d], it, self._reach(d)) for d, it in retentions.items()}
            return {dag_id: repair for dag_id, repair in found.items() if repair.resend or repair.remove}

        # Reading the retention is slow, and it matters only where the two sides differ.
        differing = repairs({dag_id: worst_retention(runs) for dag_id, runs in target.items()})
        return repairs(database_of(pair.source).retention(differing)) if differing else {}

    def _reach(self, dag_id: str) -> Reach:
        if (days := self._pair.config.history_days) is None:
            return Reach()
        now, arrival = self._pair.clock.now(), self._pair.journal.entries.last_arrival(dag_id)
        if self._pair.session.is_going_back:
            return Reach(carried_since=(arrival.paused_at if arrival else now) - timedelta(days=days))
        return Reach(wanted_since=now - timedelta(days=days))

    def _inventories_of(self, side: Side, dag_ids: list[str]) -> dict[str, Inventory]:
        wanted = [dag_id for dag_id in dag_ids if dag_id in self._runs]
        return database_of(side).inventories(dict.fromkeys(wanted)) if wanted else {}

    def _take_inventories(self, dag_ids: list[str]) -> None:
        for which, found in self._pair.on_both(lambda side: self._inventories_of(side, dag_ids)).items():
            self._inventories[which].update(found)
