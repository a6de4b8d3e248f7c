"""Variables, connections and pools of Airflow 3, through its REST API alone, which hides their secrets."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from mwaa_cutover.airflow_api.client import PAGE_ROWS, Airflow
from mwaa_cutover.airflow_api.transports import AirflowError, Call
from mwaa_cutover.bundle.settings import KINDS, SettingRefusedError, SourceSettings, Values, split_item
from mwaa_cutover.model.settings import DEFAULT_POOL

_MASK = "***"
_API_NAMES = {"val": "value"}


@dataclass(frozen=True)
class _Route:
    collection: str
    key: str


_ROUTES = {
    "variable": _Route("variables", "key"),
    "connection": _Route("connections", "connection_id"),
    "pool": _Route("pools", "name"),
}


class RestSettings:
    def __init__(self, airflow: Airflow) -> None:
        self._airflow = airflow

    def everything(self) -> SourceSettings:
        """The API does not say what has changed."""
        # A deletion during the listing shifts the pages, and the item that is then skipped must not look deleted too.
        items = self._items | (self._list() if len(self._items) > PAGE_ROWS else {})
        shown = {item: None if self.is_masked(values) else values for item, values in items.items()}
        return SourceSettings(shown, set(shown), is_exact=False)

    def read(self, items: Collection[str]) -> dict[str, Values | None]:
        return {item: self._items[item] for item in items if item in self._items}

    lock = read  # the API has no locks

    @cached_property
    def _items(self) -> dict[str, Values]:
        return self._list()

    def _list(self) -> dict[str, Values]:
        return {
            f"{kind.name} {found[route.key]}": {
                name: found[_API_NAMES.get(name, name)] for name in (*kind.plain, *kind.secret)
            }
            for kind in KINDS.values()
            for route in [_ROUTES[kind.name]]
            for found in self._airflow.pages(f"/{route.collection}", route.collection)
        }

    def is_masked(self, values: Values | None) -> bool:
        return any(_MASK in str(value) for value in (values or {}).values())

    def write(self, item: str, values: Values) -> None:
        try:
            self._write(item, values)
        except AirflowError as error:
            if error.status not in (400, 422):
                raise
            raise SettingRefusedError("Airflow 3's API takes no such name or value") from None

    def _write(self, item: str, values: Values) -> None:
        # One item a call: before 3.3.1, the bulk routes mask nothing in the audit log.
        kind, key = split_item(item)
        route = _ROUTES[kind.name]
        body = {_API_NAMES.get(name, name): value for name, value in values.items()}
        if kind.name == "variable":
            body["value"] = body["value"] or ""
        if item not in self._items:
            self._airflow.call_unless(409, Call("POST", f"/{route.collection}", body={route.key: key} | body))
        elif item == DEFAULT_POOL:
            for field in ("slots", "include_deferred"):
                self._airflow.call(Call("PATCH", f"/pools/{key}", {"update_mask": field}, {field: body[field]}))
        else:
            named = {"pool" if kind.name == "pool" else route.key: key}
            self._airflow.call(Call("PATCH", f"/{route.collection}/{key}", body=named | body))

    def delete(self, item: str) -> None:
        kind, key = split_item(item)
        self._airflow.call_unless(404, Call("DELETE", f"/{_ROUTES[kind.name].collection}/{key}"))
