"""What some DAGs of Airflow 3 are doing now, and stopping their tasks, through its REST API alone."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any

from mwaa_cutover.airflow_api.client import Airflow
from mwaa_cutover.airflow_api.records import DagRecord, Records
from mwaa_cutover.airflow_api.transports import Call
from mwaa_cutover.model.records import LIVE, STUCK_IN_QUEUE, Activity, Look, OpenTask, is_plain_sensor

OPEN = ["queued", "running"]
_RESUMED_WITHIN = timedelta(days=1)
_TASK_STATES = [*LIVE, "deferred", "scheduled", "up_for_reschedule"]


def look(records: Records, dags: Collection[DagRecord], at: datetime) -> Look:
    dag_ids = [dag.dag_id for dag in dags]
    runs = records.runs(dag_ids, states=OPEN)
    open_runs = {(run.dag_id, run.dag_run_id) for run in runs}
    tasks: dict[str, dict[OpenTask, None]] = defaultdict(dict)
    for task in records.tasks(dag_ids, state=_TASK_STATES):
        is_open = task["state"] == "running" or (task["dag_id"], task["dag_run_id"]) in open_runs
        if is_open and (found := _open_task(task, at)):
            tasks[task["dag_id"]][found] = None
    started: dict[str, datetime] = {}
    paused = [dag.dag_id for dag in dags if dag.is_paused]
    for run in records.runs(paused, start_date_gte=(at - _RESUMED_WITHIN).isoformat()):
        if run.start_date and not run.is_copy:
            started[run.dag_id] = max(run.start_date, started.get(run.dag_id, run.start_date))
    open_run = {run.dag_id: f"run `{run.dag_run_id}` is {run.state}" for run in runs}
    backfilling = {run.dag_id for run in runs if run.run_type == "backfill" and not run.is_copy}
    activities = {
        dag.dag_id: Activity(
            dag.is_paused,
            dag.catchup,
            dag.next_run,
            open_run.get(dag.dag_id),
            tuple(tasks[dag.dag_id]),
            dag.dag_id in backfilling,
            last_started=started.get(dag.dag_id),
        )
        for dag in dags
    }
    return Look(at, activities)


def _open_task(task: dict[str, Any], now: datetime) -> OpenTask | None:
    state, is_sensor = task["state"], is_plain_sensor(task.get("operator") or "")
    # The API does not show what a trigger has said. A try that has begun and not ended was deferred.
    has_begun = bool(task.get("start_date") and not task.get("end_date") and task.get("try_number"))
    if state == "scheduled":
        return OpenTask(task["task_id"], "resuming", is_sensor) if has_begun else None
    if state == "queued":
        is_stuck = now - datetime.fromisoformat(task.get("queued_when") or now.isoformat()) > STUCK_IN_QUEUE
        return OpenTask(task["task_id"], state, is_stuck and (is_sensor or not has_begun))
    return OpenTask(task["task_id"], state, is_sensor)


def stop_task(airflow: Airflow, dag_id: str, wanted: OpenTask, now: datetime, *, abandon: bool) -> None:
    for task in Records(airflow).tasks([dag_id], task_ids=[wanted.task_id], state=_TASK_STATES):
        if not (found := _open_task(task, now)) or found.state != wanted.state:
            continue
        which = [wanted.task_id, task["map_index"]] if task["map_index"] >= 0 else wanted.task_id
        body = {"dag_run_id": task["dag_run_id"], "task_ids": [which], "only_failed": False, "reset_dag_runs": False}
        # Clearing a running task only asks for a restart, which needs the scheduler. Clearing that resets it.
        for _ in range(2 if task["state"] == "running" else 1):
            airflow.call(Call("POST", f"/dags/{dag_id}/clearTaskInstances", body=body | {"dry_run": False}))
        if abandon:
            name = wanted.task_id + (f"/{task['map_index']}" if task["map_index"] >= 0 else "")
            path = f"/dags/{dag_id}/dagRuns/{task['dag_run_id']}/taskInstances/{name}"
            airflow.call_unless(409, Call("PATCH", path, body={"new_state": "failed"}))


def leave_runs(airflow: Airflow, dag_ids: Collection[str]) -> None:
    """The scheduler closes only running runs of a paused DAG."""
    for run in Records(airflow).runs(dag_ids, states=["running"]):
        # A queued run that events started would keep the API from listing those events.
        if run.run_type != "asset_triggered":
            airflow.call(Call("PATCH", f"/dags/{run.dag_id}/dagRuns/{run.dag_run_id}", body={"state": "queued"}))
