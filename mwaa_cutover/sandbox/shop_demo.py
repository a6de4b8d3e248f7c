"""The example shop of `demo`: its sandbox, its settings, and waiting for its DAGs to run."""

import os
import secrets
import shutil
import tempfile
import time
from pathlib import Path
from typing import Any

from mwaa_cutover.airflow_api.client import Airflow
from mwaa_cutover.airflow_api.transports import Call
from mwaa_cutover.aws.account import Account
from mwaa_cutover.config import SideName, load_config
from mwaa_cutover.errors import CutoverError
from mwaa_cutover.progress import Progress, some
from mwaa_cutover.sandbox import control
from mwaa_cutover.sandbox.folder import SandboxFolder, Switches

PAUSED_BY_OWNER = "shop_holiday_promo"
_RUNS_TO_SEE = 2
_PATIENCE_SECONDS = 120

# In the wheel, the example is beside this file.
_SHOP = next(
    path for path in (Path(__file__).with_name("shop"), Path(__file__).parents[2] / "examples/shop") if path.exists()
)


class ShopDemo:
    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._folder = SandboxFolder(Path(tempfile.mkdtemp(prefix="mwaa-cutover-demo-")))
        self.config = load_config(_SHOP / "cutover.yaml")

    def __enter__(self) -> ShopDemo:
        os.environ["SHOP_OPENED_AT"] = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        running = control.up(self._folder, self.config, Switches(), self._progress.status, ends_with_caller=True)
        control.use_variables(running.variables)
        for side, url in running.webservers.items():
            self._progress.say(
                f"{self.config.side(side).name} runs Airflow {self.config.side(side).airflow_version} at {url}"
            )
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        control.down(self._folder)
        if error_type in (None, KeyboardInterrupt):
            shutil.rmtree(self._folder.root, ignore_errors=True)
        else:
            self._progress.say(f"The logs are in {self._folder.private}")

    def open(self) -> None:
        old = self._airflow("old")
        payments = {"connection_id": "payments", "conn_type": "http", "login": "shop", "password": secrets.token_hex(8)}
        settings: dict[str, dict[str, Any]] = {
            "/connections": payments,
            "/variables": {"key": "currency", "value": "EUR"},
            "/pools": {"name": "warehouse", "slots": 2},
        }
        for path, body in settings.items():
            old.call(Call("POST", path, body=body))
        # Consumers first: an event for a paused one would be lost.
        for dag_id in sorted(old.dags().keys() - {PAUSED_BY_OWNER}):
            old.set_paused(dag_id, False)
        self.wait_for_runs("old")

    def _airflow(self, side: SideName) -> Airflow:
        return Airflow(Account(self.config), self.config.side(side).name, is_airflow_3=side == "new", transport="auto")

    def wait_for_runs(self, side: SideName) -> None:
        airflow, started = self._airflow(side), time.time()
        since = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(started))
        waiting = [
            dag_id
            for dag_id, dag in airflow.dags().items()
            if not dag.paused and dag_id.startswith(("shop_", "report_"))
        ]
        while waiting:
            if time.time() - started > _PATIENCE_SECONDS:
                raise CutoverError(f"{some(waiting)} did not run successfully on the {side} side.")
            self._progress.status(f"Letting each DAG run a few times; still to come: {some(waiting, 3)}")
            time.sleep(1)
            runs = airflow.pages("/dags/~/dagRuns", "dag_runs", state="success", end_date_gte=since)
            waiting = [dag_id for dag_id in waiting if sum(run["dag_id"] == dag_id for run in runs) < _RUNS_TO_SEE]
