"""The real merge of variables and pools, on an Airflow in memory."""

from types import SimpleNamespace

from mwaa_cutover.aws.store import Stored
from mwaa_cutover.bundle.load_settings import MergeBase, SettingsLoad
from mwaa_cutover.bundle.settings import SourceSettings

_KEY = SimpleNamespace(wrapped="", seal=lambda content, name: content, open=lambda content, name: content)
_KEYRING = SimpleNamespace(own=_KEY, unwrap=lambda wrapped: _KEY)


class MemorySettings:
    def __init__(self, airflow):
        self._airflow, self.write = airflow, airflow.set

    def changed_since(self, checkpoint):
        items, versions = self._airflow.settings, self._airflow.setting_versions
        return SourceSettings(self.read([it for it in items if versions[it] > (checkpoint or 0)]), set(items), True)

    def read(self, items):
        return {item: self._airflow.settings[item] for item in items if item in self._airflow.settings}

    lock = read

    def is_masked(self, values):
        return False

    def delete(self, item):
        self._airflow.set(item, None)

    def merge(self, source, objects, terms):
        store = SimpleNamespace(get=objects.get, put=lambda key, body: objects.update({key: Stored(body, "", 0)}))
        base = MergeBase(store, _KEYRING, terms.pair)
        changes = SettingsLoad(self, base, self._airflow.which, terms).load(source)
        if not terms.is_preview:
            base.confirm_offers()
        return changes
