"""Variables, connections and pools: read in the clear on one side, and written under the other side's Fernet key."""

import hashlib
import json
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Protocol

from cryptography.fernet import InvalidToken, MultiFernet

from mwaa_cutover.bundle.container import BundleReader, BundleWriter
from mwaa_cutover.bundle.database import Database

Values = dict[str, Any]


class SettingRefusedError(Exception):
    """A side will not take one item. The others can still be written."""


@dataclass(frozen=True)
class Kind:
    name: str
    table: str
    key: str
    plain: tuple[str, ...]
    secret: dict[str, str]  # column, and the column that says whether it is encrypted


KINDS = {
    kind.name: kind
    for kind in (
        Kind("variable", "variable", "key", ("description",), {"val": "is_encrypted"}),
        Kind(
            "connection",
            "connection",
            "conn_id",
            ("conn_type", "description", "host", "schema", "login", "port"),
            {"password": "is_encrypted", "extra": "is_extra_encrypted"},
        ),
        Kind("pool", "slot_pool", "pool", ("slots", "description", "include_deferred"), {}),
    )
}


def digest(values: Values | None) -> str | None:
    if values is None:
        return None
    # The UI and the APIs of the two versions disagree on whether an empty field is NULL.
    filled = {name: value for name, value in for_airflow_3(values)[0].items() if value not in (None, "")}
    # They also lay out JSON anew.
    for name in filled.keys() & {"val", "extra"}:
        with suppress(ValueError, RecursionError):
            filled[name] = [json.loads(filled[name])] if filled[name].lstrip()[:1] in ("{", "[") else filled[name]
    return hashlib.sha256(json.dumps(filled, sort_keys=True).encode()).hexdigest()


def as_the_api_shows(text: str | None) -> str | None:
    """Airflow 3's API reads any variable as JSON if it can, and writes it anew: 3.10 comes out as 3.1."""
    with suppress(ValueError, RecursionError):
        return json.dumps(json.loads(text or ""))
    return text


def for_airflow_3(values: Values) -> tuple[Values, str | None]:
    """The values in a form that Airflow 3 accepts, and what had to change for that."""
    if values.get("slots", 0) is None:
        return values | {"slots": 0}, "it had no number of slots, and has 0"
    try:
        if isinstance(json.loads(values.get("extra") or "{}"), dict):
            return values, None
    except (ValueError, RecursionError):
        pass
    # Hooks read such an extra as empty, and it breaks Airflow 3's list of connections.
    return values | {"extra": None}, "its extra is not a JSON object, and stays on the old side"


@dataclass(frozen=True)
class SourceSettings:
    """What a bundle says of the source's items."""

    changed: dict[str, Values | None]  # since the last copy. An item that cannot be read has no values
    names: Collection[str] | None  # of all items, where the bundle has them
    is_exact: bool  # False if they were read through the API

    def write(self, bundle: BundleWriter) -> None:
        bundle.write_json("settings", self.changed)
        bundle.write_json("setting_names", list(self.names or ()))

    @classmethod
    def read(cls, bundle: BundleReader) -> "SourceSettings":
        changed, is_exact = json.load(bundle.stream("settings")), bundle.manifest["has_all_settings"]
        if bundle.rows("setting_names"):
            return cls(changed, set(json.load(bundle.stream("setting_names"))), is_exact)
        return cls(changed, set(changed) if is_exact else None, is_exact)


class Settings(Protocol):
    """One side's items, each named `<kind> <key>`. One that the side's own key cannot open has no values."""

    def read(self, items: Collection[str]) -> dict[str, Values | None]: ...
    def lock(self, items: Collection[str]) -> dict[str, Values | None]: ...
    def is_masked(self, values: Values | None) -> bool: ...
    def write(self, item: str, values: Values) -> None: ...
    def delete(self, item: str) -> None: ...


class DatabaseSettings:
    def __init__(self, db: Database, fernet: MultiFernet) -> None:
        self._db, self._fernet = db, fernet

    def changed_since(self, checkpoint: int | None) -> SourceSettings:
        max_age = self._db.age_of(checkpoint)
        is_changed = "true" if max_age is None else f"age(xmin) BETWEEN 0 AND {max_age}"
        names = {
            f"{kind.name} {key}": has_changed
            for kind in KINDS.values()
            for key, has_changed in self._db.rows(f"SELECT {kind.key}, {is_changed} FROM {kind.table}")
            if key is not None
        }
        return SourceSettings(self.read([item for item in names if names[item]]), names, is_exact=True)

    def read(self, items: Collection[str], how: str = "") -> dict[str, Values | None]:
        found: dict[str, Values | None] = {}
        for kind in KINDS.values():
            columns = [kind.key, *kind.plain, *kind.secret, *kind.secret.values()]
            keys = [key for name, key in map(split_item, items) if name is kind]
            query = f"SELECT {', '.join(columns)} FROM {kind.table} WHERE {kind.key} = ANY(%(keys)s) {how}"
            for row in self._db.rows(query, keys=keys) if keys else ():
                stored = dict(zip(columns, row, strict=True))
                found[f"{kind.name} {stored[kind.key]}"] = self._open(kind, stored)
        return found

    def lock(self, items: Collection[str]) -> dict[str, Values | None]:
        return self.read(items, "FOR UPDATE")

    def is_masked(self, values: Values | None) -> bool:
        return False

    def write(self, item: str, values: Values) -> None:
        kind, key = split_item(item)
        stored = {kind.key: key} | {column: values[column] for column in kind.plain}
        for column, flag in kind.secret.items():
            secret = values[column] or ("" if column == "val" else None)
            stored[column] = None if secret is None else self._fernet.encrypt(secret.encode()).decode()
            stored[flag] = secret is not None
        self._db.execute(
            f"""INSERT INTO {kind.table} ({", ".join(stored)}) VALUES ({", ".join(f"%({name})s" for name in stored)})
                ON CONFLICT ({kind.key}) DO UPDATE SET {", ".join(f"{name} = excluded.{name}" for name in stored)}""",
            **stored,
        )

    def delete(self, item: str) -> None:
        kind, key = split_item(item)
        self._db.execute(f"DELETE FROM {kind.table} WHERE {kind.key} = %(key)s", key=key)

    def _open(self, kind: Kind, stored: Values) -> Values | None:
        values = {column: stored[column] for column in (*kind.plain, *kind.secret)}
        try:
            for column, flag in kind.secret.items():
                if stored[flag] and stored[column]:
                    values[column] = self._fernet.decrypt(stored[column].encode()).decode()
        except InvalidToken:
            return None
        return values


def split_item(item: str) -> tuple[Kind, str]:
    kind, _, key = item.partition(" ")
    return KINDS[kind], key
