"""What `doctor` asks of a side. Each public method is one request, and only `database` needs the database."""

import json
from importlib import metadata
from typing import Any

from airflow.configuration import conf

from mwaa_cutover.aws.sealing import Keyring
from mwaa_cutover.aws.store import Store
from mwaa_cutover.bundle.container import BundleReader, BundleWriter, erase
from mwaa_cutover.dags.agent import host
from mwaa_cutover.errors import CutoverError

_WRITTEN_TABLES = ["connection", "dag", "dag_run", "slot_pool", "task_instance", "variable", "xcom"]
# Replies lie unsealed in the bucket, so the task decides what may be told, not the request.
_TOLD_OPTIONS = (
    "core.dag_ignore_file_syntax",
    "core.dags_are_paused_at_creation",
    "core.default_timezone",
    "scheduler.catchup_by_default",
    "scheduler.create_cron_data_intervals",
    "scheduler.create_delta_data_intervals",
)


class Checkup:
    def __init__(self, side: str, store: Store, keyring: Keyring) -> None:
        self._side, self._store, self._keyring = side, store, keyring
        self.unerased: set[str] = set()

    def side(self) -> str:
        """Also reads the lock, as every load does before it commits."""
        self._store.live_lock()
        return self._side

    def options(self) -> dict[str, str]:
        """As they are in force, whether the environment, a startup script or a default set them."""
        return {key: value for key in _TOLD_OPTIONS if (value := conf.get(*key.split("."), fallback=None))}

    def packages(self) -> dict[str, Any]:
        from packaging.markers import default_environment

        # Of two copies of a package, Python imports the first on its path. A URL, after @, may hold a password.
        installed = {
            found.name: {
                "version": found.version,
                "requires": [line for line in found.requires or () if "@" not in line],
            }
            for found in reversed(list(metadata.distributions()))
            if found.name
        }
        return {"installed": installed, "markers": default_environment()}

    def database(self) -> None:
        """Connects, and checks the schema, the Fernet key and the right to write. It commits nothing."""
        with host.connect().transaction() as db:
            host.fernet()
            db.temporary("mwaa_cutover_checkup", "SELECT 1")
            closed = db.rows(
                """SELECT DISTINCT t FROM unnest(%(tables)s) t, unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) p
                   WHERE NOT has_table_privilege(t, p) ORDER BY t""",
                tables=_WRITTEN_TABLES,
            )
        if closed:
            raise CutoverError(f"the database user may not read and write {', '.join(name for (name,) in closed)}.")

    def seal(self, text: str) -> str:
        bundle = BundleWriter(self._store, self._keyring)
        self.unerased.add(bundle.id)
        bundle.write_json("checkup", text)
        bundle.finish(source=self._side)
        return bundle.id

    def unseal(self, bundle_id: str) -> Any:
        # Only this stream, so that no request can have a real bundle's content put in a reply.
        return json.load(BundleReader(self._store, self._keyring, bundle_id).stream("checkup"))

    def erase(self, bundle_id: str) -> None:
        erase(self._store, bundle_id)
        self.unerased.discard(bundle_id)
