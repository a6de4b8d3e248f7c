"""Writes to a paused DAG of Airflow 3 through its REST API alone.

A placeholder is a run for the source's last interval, in which nothing runs: its tasks are marked as they ended there.
"""

from contextlib import suppress
from typing import Any

from mwaa_cutover.airflow_api.client import Airflow
from mwaa_cutover.airflow_api.records import LATE_RUN_PREFIX, DagRecord, Records, RunRecord
from mwaa_cutover.airflow_api.transports import Call
from mwaa_cutover.bundle.messages import PLACEHOLDER_CONF
from mwaa_cutover.errors import CutoverError
from mwaa_cutover.model.records import FINISHED, Ending, Tick
from mwaa_cutover.waiting import in_parallel

_MARKABLE = {"success": "success", "failed": "failed", "upstream_failed": "failed"}


class Placeholders:
    def __init__(self, airflow: Airflow) -> None:
        self._airflow, self._records = airflow, Records(airflow)

    def place(self, dag: DagRecord, ending: Ending) -> bool:
        """False if the DAG has that run already. A backfill over it would clear it, and run it again."""
        assert ending.last
        path, start = f"/dags/{dag.dag_id}/dagRuns", ending.last.start
        # A placeholder that a crash left unfinished would run with the release.
        for stale in self._records.runs([dag.dag_id], states=["queued", "running"]):
            if stale.is_placeholder:
                self._airflow.call_unless(404, Call("DELETE", f"{path}/{stale.dag_run_id}"))
        if self._run_at(dag.dag_id, ending.last):
            return False
        conf = {PLACEHOLDER_CONF: True}
        if dag.timetable_summary == "@once":
            self._post_run(dag.dag_id, "cutover_marker", ending.last, conf)
        else:
            self._close_backfills(dag.dag_id)
            span = {"from_date": start.isoformat(), "to_date": start.isoformat()}
            body = {
                "dag_id": dag.dag_id,
                **span,
                "reprocess_behavior": "failed",
                "max_active_runs": 1,
                "dag_run_conf": conf,
            }
            self._airflow.call_unless(409, Call("POST", "/backfills", body=body))
        if not (placeholder := self._run_at(dag.dag_id, ending.last)):
            raise CutoverError(f"{dag.dag_id}: {self._airflow.name} made no run for {start.isoformat()}.")
        self._mark(placeholder, ending)
        self._close_backfills(dag.dag_id)
        return True

    def post_late_run(self, dag_id: str, tick: Tick) -> bool:
        return self._post_run(dag_id, f"{LATE_RUN_PREFIX}{tick.start.isoformat()}", tick, {})

    def drop_queued_events(self, dag_id: str) -> None:
        self._airflow.call_unless(404, Call("DELETE", f"/dags/{dag_id}/assets/queuedEvents"))

    def ask_for_parse(self, dag: DagRecord) -> None:
        with suppress(CutoverError):  # the next parse comes by itself, only later
            self._airflow.call(Call("PUT", f"/parseDagFile/{dag.file_token}"), retry_seconds=0)

    def _mark(self, placeholder: RunRecord, ending: Ending) -> None:
        # Tasks first: marking only the run would skip them all, and leave its teardowns to run.
        path = f"/dags/{placeholder.dag_id}/dagRuns/{placeholder.dag_run_id}"

        def unfinished_tasks() -> list[dict[str, Any]]:
            tasks = self._records.tasks([placeholder.dag_id], dag_run_ids=[placeholder.dag_run_id])
            return [task for task in tasks if task["state"] not in (*FINISHED, "skipped")]

        def mark_task(task: dict[str, Any]) -> None:
            body = {"new_state": _MARKABLE.get(ending.tasks.get(task["task_id"], ""), "skipped")}
            name = task["task_id"] + (f"/{task['map_index']}" if task["map_index"] >= 0 else "")
            self._airflow.call_unless(409, Call("PATCH", f"{path}/taskInstances/{name}", body=body))

        in_parallel(mark_task, unfinished_tasks())
        # Marking a task clears the failed ones downstream of it.
        for _ in ending.tasks:
            if not in_parallel(mark_task, unfinished_tasks()):
                break
        state = self._airflow.call(Call("PATCH", path, body={"state": ending.state}))["state"]
        if state != ending.state or unfinished_tasks():
            raise CutoverError(
                f"{placeholder.dag_id}: the placeholder run {placeholder.dag_run_id} could not be finished."
            )

    def _close_backfills(self, dag_id: str) -> None:
        """A DAG has one open backfill at most, and the scheduler takes half a minute to close a finished one."""
        for backfill in self._airflow.pages("/backfills", "backfills", dag_id=dag_id):
            if not backfill["completed_at"] and PLACEHOLDER_CONF in (backfill["dag_run_conf"] or {}):
                self._airflow.call_unless(409, Call("PUT", f"/backfills/{backfill['id']}/cancel"))

    def _run_at(self, dag_id: str, tick: Tick) -> RunRecord | None:
        moment = tick.start.isoformat()
        return next(iter(self._records.runs([dag_id], logical_date_gte=moment, logical_date_lte=moment)), None)

    def _post_run(self, dag_id: str, run_id: str, tick: Tick, conf: dict[str, bool]) -> bool:
        # Without both bounds, Airflow would give the run the interval before its date.
        dates = {
            "logical_date": tick.start,
            "data_interval_start": tick.start,
            "data_interval_end": tick.end,
            "run_after": tick.run_after,
        }
        body = {"dag_run_id": run_id, **{name: moment.isoformat() for name, moment in dates.items()}}
        call = Call(
            "POST", f"/dags/{dag_id}/dagRuns", body=body | ({"conf": conf} if conf else {}), has_user_data=bool(conf)
        )
        return bool(self._airflow.call_unless(409, call))
