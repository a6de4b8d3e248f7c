"""Merge the source's variables, connections and pools into this side."""

import json
from dataclasses import astuple
from typing import Any

from mwaa_cutover.aws.sealing import Keyring
from mwaa_cutover.aws.store import Store
from mwaa_cutover.bundle.merge import MergeAction, judge_deletion, judge_edit, merge
from mwaa_cutover.bundle.messages import MergeTerms
from mwaa_cutover.bundle.settings import (
    SettingRefusedError,
    Settings,
    SourceSettings,
    Values,
    as_the_api_shows,
    digest,
    for_airflow_3,
)
from mwaa_cutover.errors import CutoverError
from mwaa_cutover.model.records import Note
from mwaa_cutover.model.settings import DEFAULT_POOL, SettingChanges, SettingUsers

FORMAT = 1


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

    @property
    def shared(self) -> list[str]:
        """The items that both sides have had."""
        return [item for item, entry in self.items.items() if entry.get("agreed") or entry.get("offered")]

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
    def __init__(self, settings: Settings, base: MergeBase, side: str, terms: MergeTerms) -> None:
        self._settings, self._base, self._side, self._terms = settings, base, side, terms
        self._users = SettingUsers(*(set(names) for names in astuple(terms.users)))
        self.changes = SettingChanges()

    def load(self, source: SourceSettings) -> SettingChanges:
        """Call the base's `confirm_offers` once this is committed."""
        gone = [item for item in self._base.shared if source.names is not None and item not in source.names]
        items = sorted(self._terms.choices or [*source.changed, *gone])
        target = self._settings.read(items) if items else {}
        if not self._terms.is_preview:
            # Running DAGs write here too, so what differs is locked and read again before it is judged.
            differing = [item for item in items if source.changed.get(item) != target.get(item)]
            target = {item: target[item] for item in target.keys() - differing} | self._settings.lock(differing)
        for item in items:
            values, present = source.changed.get(item), target.get(item)
            if values is None and item in (source.names or source.changed):
                why = "the source's own Fernet key cannot open it" if source.is_exact else "the API hides its secret"
                self.changes.notes.append(Note(item, f"not carried{'' if source.is_exact else ' back'}: {why}"))
            elif item in target and present is None and item not in self._terms.choices:
                self.changes.conflicts.append(item)
            else:
                if not source.is_exact and values and present and "val" in values:
                    is_same = values["val"] == as_the_api_shows(present["val"])
                    values = values | {"val": present["val"]} if is_same else values
                try:
                    self._merge(item, values, present)
                except SettingRefusedError as error:
                    self.changes.notes.append(Note(item, f"not carried: {error}"))
        if not self._terms.is_preview:
            self._base.save()
        return self.changes

    def _merge(self, item: str, values: Values | None, present: Values | None) -> None:
        there = digest(values)
        here = there if present == values else digest(present)
        entry, now = self._base.items.setdefault(item, {}), [self._side, self._terms.arrival_count]
        # What cannot be read back is taken to be as we wrote it, as long as no DAG has started here since.
        if self._settings.is_masked(present) and entry.get("last_copied") == now:
            here = entry.get("offered") or entry.get("agreed")
        held_by = {"old": there, "new": there} | {self._side: here}
        agreed = self._base.agreed(item, held_by)
        if self._terms.choices.get(item) == "both":
            entry["kept_apart"] = held_by
            return
        # Every environment is born with a default pool; that is no one's change.
        action = merge(agreed or (here if item == DEFAULT_POOL else None), there, here)
        if item in self._terms.choices:
            action = MergeAction.SAME if there is None is here else MergeAction.TAKE
        elif entry.get("kept_apart") == held_by:
            action = MergeAction.KEEP
        elif action is MergeAction.TAKE and not (self._side == "new" and entry.get("first_copied") == now):
            # Otherwise no DAG has arrived on the new side since we made the item there, so none can depend on it.
            is_going_back = self._side == "old"
            if values is None:
                action = judge_deletion(item, self._users, is_going_back=is_going_back)
            else:
                action = judge_edit(item, self._users, is_going_back=is_going_back, is_new=here is None)

        if action is MergeAction.SAME:
            entry["agreed"] = here
        elif action is MergeAction.CONFLICT:
            self.changes.conflicts.append(item)
        elif action is MergeAction.PROTECT:
            what = "deleted" if values is None else "edited"
            why = f"{what} on the source, but kept as it is on the target, where other DAGs may use it"
            self.changes.notes.append(Note(item, why))
        elif action is MergeAction.TAKE:
            if not self._terms.is_preview:
                self._write(item, values, present)
            entry |= {"offered": there, "offered_to": self._side, "last_copied": now}
            if here is None:
                entry["first_copied"] = now
            self.changes.changed[item] = "deleted" if values is None else "added" if here is None else "overwritten"

    def _write(self, item: str, values: Values | None, present: Values | None) -> None:
        if values is None:
            self._settings.delete(item)
            return
        if self._side == "new":
            values, change = for_airflow_3(values)
            self.changes.notes.extend([Note(item, change)] if change else [])
        elif present and "extra" in present and not values["extra"] and for_airflow_3(present)[1]:
            values = values | {"extra": present["extra"]}  # it never went over, so its absence is no change
        self._settings.write(item, values)
