"""The export and import DAGs of mwaa-cutover, for Airflow 2 and 3.

The CLI starts them and tells them what to do through the transfer bucket. By hand: trigger `mwaa_cutover_export` with
`dag_ids`, take the bundle's id from its log, and trigger `mwaa_cutover_import` on the other side with it as `bundle`.
"""

import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import airflow

from mwaa_cutover.bundle.messages import EXPORT_DAG, IMPORT_DAG, VERSION_TAG
from mwaa_cutover.dags import CANARY_DAG

if airflow.__version__.startswith("2."):
    from airflow.models import DAG, BaseOperator
else:
    from airflow.sdk import DAG, BaseOperator

KIT = json.loads((Path(__file__).parents[1] / "kit.json").read_text())


class TransferOperator(BaseOperator):  # type: ignore[misc]
    def execute(self, context: Any) -> None:
        # Imported here, so that parsing this file stays quick.
        from mwaa_cutover.dags.agent.serve import run_task

        run = context["dag_run"]
        run_task(KIT, self.task_id, run.run_id, dict(context["params"]) | dict(run.conf or {}))


def _transfer_dag(dag_id: str, task_id: str, params: dict[str, Any]) -> Any:
    with DAG(
        dag_id,
        description=f"mwaa-cutover: {task_id} metadata",
        doc_md=__doc__,
        schedule=None,
        start_date=datetime(2020, 1, 1, tzinfo=UTC),
        catchup=False,
        is_paused_upon_creation=False,
        max_active_runs=16,
        params=params,
        tags=[VERSION_TAG.format(KIT["version"])],
    ) as dag:
        # The weight puts the task ahead of production work that waits for the same pool.
        TransferOperator(task_id=task_id, retries=0, priority_weight=1_000_000, do_xcom_push=False)
    return dag


export_dag = _transfer_dag(EXPORT_DAG, "export", {"dag_ids": []})
import_dag = _transfer_dag(IMPORT_DAG, "import", {"bundle": ""})

if KIT["side"] == "new":
    # It asks to start unpaused, and the hold policy overrules that at every parse. It has nothing to run.
    canary_dag = DAG(
        CANARY_DAG,
        description="mwaa-cutover: shows `doctor` whether new DAGs arrive paused. It never runs",
        schedule=None,
        start_date=datetime(2020, 1, 1, tzinfo=UTC),
        is_paused_upon_creation=False,
        tags=[VERSION_TAG.format(KIT["version"])],
    )
