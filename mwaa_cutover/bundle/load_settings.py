"""Merge the source's variables, connections and pools into this side."""

import json
from collections import Counter
from typing import Any

from mwaa_cutover.aws.sealing import Keyring
from mwaa_cutover.aws.store import Store
from mwaa_cutover.bundle.merge import MergeAction, merge
from mwaa_cutover.bundle.settings import SettingRefusedError, Settings, Values, as_the_api_shows, digest, for_airflow_3
from mwaa_cutover.errors import CutoverError
from mwaa_cutover.model.records import Note

FORMAT = 1
_DEFAULT_POOL = "pool default_pool"


class MergeBase:
    """What the two sides last agreed on, as digests. It is sealed, because a digest of a weak password gives it away.

    S3 and the database cannot commit together. So a write is first recorded as `offered`, and counts as agreed if
    the side that it was offered to is later seen holding it.
    """

    def __init__(self, store: Store, keyring: Keyring, pair: str) -> None:
        self._store, self._keyring, self._key = store, keyring, f"merge-base/{pair}.json"
        self.items: dict[str, dict[str, Any]] = {}
        if stored := store.get(self._key):
            envelope = json.loads(stored.body)
            if envelope["format"] > FORMAT:
                raise CutoverError(f"{self._key} has format {envelope['format']}; deploy a later release.")
            self.items = json.loads(keyring.unwrap(envelope["key"]).open(bytes.fromhex(envelope["sealed"]), self._key))
        self._saved = json.dumps(self.items)

    def agreed(self, item: str, held_by: dict[str, str | None]) -> str | None:
        entry = self.items.get(item, {})
        if "offered" in entry and held_by[entry["offered_to"]] == entry["offered"]:
            entry["agreed"] = entry["offered"]
        entry.pop("offered", None)
        return entry.get("agreed")

    def save(self) -> None:
        if (text := json.dumps(self.items)) != self._saved:
            key = self._keyring.own
            envelope = {"format": FORMAT, "key": key.wrapped, "sealed": key.seal(text.encode(), self._key).hex()}
            self._store.put(self._key, json.dumps(envelope).encode())
            self._saved = text

    def confirm_offers(self) -> None:
        for entry in self.items.values():
            if "offered" in entry:
                entry["agreed"] = entry.pop("offered")
        self.save()


class SettingsLoad:
    """`arrival_count` is how many times a DAG has moved to this side.

    It is recorded with each copy. While it stays the same, no DAG has arrived that could use or change the copy.
    """

    def __init__(self, settings: Settings, base: MergeBase, side: str, arrival_count: str) -> None:
        self._settings, self._base, self._side, self._arrival_count = settings, base, side, arrival_count
        self.rows: Counter[str] = Counter()
        self.notes: list[Note] = []
        self.conflicts: list[str] = []

    def load(self, source: dict[str, Values | None], *, is_whole: bool) -> None:
        """A source that is not whole was read through the API. An item that it lacks may only be hidden."""
        target = self._settings.read()
        items = sorted(source.keys() | self._base.items.keys() if is_whole else source)
        # Running DAGs write here too, so what differs is locked and read again before it is judged.
        differing = [item for item in items if digest(source.get(item)) != digest(target.get(item))]
        target = {item: target[item] for item in target.keys() - differing} | self._settings.read(locking=differing)
        for item in items:
            values = source.get(item)
            if item in source and values is None:
                self.notes.append(Note(item, "not carried: the source's own Fernet key cannot open it"))
            elif item in target and target[item] is None:
                self.conflicts.append(item)
            else:
                present = target.get(item)
                if not is_whole and values and present and "val" in values:
                    is_same = values["val"] == as_the_api_shows(present["val"])
                    values = values | {"val": present["val"]} if is_same else values
                try:
                    self._merge(item, values, present)
                except SettingRefusedError as error:
                    self.notes.append(Note(item, f"not carried: {error}"))
        self._base.save()

    def _merge(self, item: str, values: Values | None, present: Values | None) -> None:
        there, here = digest(values), digest(present)
        entry, now = self._base.items.setdefault(item, {}), [self._side, self._arrival_count]
        # What cannot be read back is taken to be as we wrote it, as long as no DAG has started here since.
        if self._settings.is_masked(present) and entry.get("last_copied") == now:
            here = entry.get("offered") or entry.get("agreed")
        agreed = self._base.agreed(item, {"old": there, "new": there} | {self._side: here})
        # Every environment is born with a default pool; that is no one's change.
        action = merge(agreed or (here if item == _DEFAULT_POOL else None), there, here)
        if action is MergeAction.SAME:
            entry["agreed"] = here
        elif action is MergeAction.CONFLICT:
            self.conflicts.append(item)
        elif action is MergeAction.DELETED_ON_SOURCE and entry.get("first_copied") != now:
            self.notes.append(Note(item, "deleted on the source, but kept on the target, where a DAG may use it"))
        elif action is not MergeAction.KEEP:
            if values is None:
                self._settings.delete(item)
            else:
                self._write(item, values, present)
            entry |= {"offered": there, "offered_to": self._side, "last_copied": now}
            if here is None:
                entry["first_copied"] = now
            self.rows[item.partition(" ")[0]] += 1

    def _write(self, item: str, values: Values, present: Values | None) -> None:
        if self._side == "new":
            values, change = for_airflow_3(values)
            self.notes += [Note(item, change)] if change else []
        elif present and "extra" in present and not values["extra"] and for_airflow_3(present)[1]:
            values = values | {"extra": present["extra"]}  # it never went over, so its absence is no change
        self._settings.write(item, values)
