"""Callbacks that may still be running on Airflow 3, as far as its REST API shows."""

from collections.abc import Callable, Collection, Mapping
from datetime import datetime, timedelta

from mwaa_cutover.airflow_api.client import Airflow
from mwaa_cutover.airflow_api.placeholders import Placeholders
from mwaa_cutover.airflow_api.records import DagRecord, Records
from mwaa_cutover.bundle.parses import GIVEN_UP_AFTER, Parses
from mwaa_cutover.model.records import FINISHED, KILL_SECONDS, CallbackUse, calling_back

_DEFAULT_OVERTIME_SECONDS = 20


class RestCallbacks:
    """The API does not say which DAGs have callbacks. `read_uses` asks the old side, which has the same DAGs."""

    def __init__(
        self, airflow: Airflow, read_uses: Callable[[Collection[str]], Mapping[str, CallbackUse]], *, may_write: bool
    ) -> None:
        self._airflow, self._records, self._read_uses, self._may_write = airflow, Records(airflow), read_uses, may_write
        self._uses: dict[str, CallbackUse] = {}
        self._parses = Parses()

    def find(self, dags: Collection[DagRecord], now: datetime, options: Mapping[str, str]) -> dict[str, str]:
        if unknown := [dag.dag_id for dag in dags if dag.dag_id not in self._uses]:
            self._uses |= dict.fromkeys(unknown, CallbackUse([], [])) | dict(self._read_uses(unknown))
        overtime = float(options.get("core.task_success_overtime", _DEFAULT_OVERTIME_SECONDS))
        since = (now - timedelta(seconds=overtime + KILL_SECONDS)).isoformat()
        tasks = self._records.tasks([dag.dag_id for dag in dags if self._uses[dag.dag_id].tasks], end_date_gte=since)
        return self._of_runs(dags, now) | {
            task["dag_id"]: calling_back("task", task["task_id"])
            for task in tasks
            if task.get("end_date") and f"{task['task_id']} {task['state']}" in self._uses[task["dag_id"]].tasks
        }

    def _of_runs(self, dags: Collection[DagRecord], now: datetime) -> dict[str, str]:
        parsed = {
            dag.dag_id: dag
            for dag in dags
            if self._uses[dag.dag_id].run_states and not (dag.is_stale or dag.has_import_errors)
        }
        found = {
            run.dag_id: calling_back("run", run.dag_run_id)
            for run in self._records.runs(
                parsed, states=list(FINISHED), end_date_gte=(now - GIVEN_UP_AFTER).isoformat()
            )
            if run.state in self._uses[run.dag_id].run_states and run.end_date and not run.is_placeholder
            if (parsed_at := parsed[run.dag_id].last_parsed_time)
            if self._parses.may_be_calling_back(run.dag_id, run.end_date, parsed_at, now)
        }
        if not (found and self._airflow.has_dag_processor()):
            return {}
        for dag_id in found if self._may_write else ():
            Placeholders(self._airflow).ask_for_parse(parsed[dag_id])
        return found
