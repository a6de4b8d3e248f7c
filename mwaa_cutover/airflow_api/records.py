"""Runs, tasks and events of Airflow 3, read through its REST API alone."""

import os
from collections.abc import Collection
from datetime import datetime
from functools import cache
from typing import Any

from pydantic import BaseModel

from mwaa_cutover.airflow_api.client import PAGE_ROWS, RETRY_SECONDS, Airflow
from mwaa_cutover.airflow_api.transports import Call
from mwaa_cutover.bundle.messages import PLACEHOLDER_CONF
from mwaa_cutover.errors import DagGoneError
from mwaa_cutover.model.records import FINISHED, Tick
from mwaa_cutover.waiting import in_parallel

LATE_RUN_PREFIX = "cutover_tick__"
# A rollback soon says what it cannot read.
_XCOM_SECONDS = _EVENT_SECONDS = 5
_CHANGING = (
    *("is_paused", "is_stale", "has_import_errors", "last_parsed_time", "file_token"),
    *("next_dagrun_data_interval_start", "next_dagrun_data_interval_end", "next_dagrun_run_after"),
)


class RunRecord(BaseModel):
    dag_id: str
    dag_run_id: str
    run_type: str
    state: str
    triggered_by: str | None = None
    conf: dict[str, Any] | None = None
    logical_date: datetime | None = None
    run_after: datetime
    data_interval_start: datetime | None = None
    data_interval_end: datetime | None = None
    queued_at: datetime | None = None
    start_date: datetime | None = None
    end_date: datetime | None = None

    @property
    def moment(self) -> datetime:
        return self.logical_date or self.run_after

    @property
    def is_placeholder(self) -> bool:
        return PLACEHOLDER_CONF in (self.conf or {})

    @property
    def is_copy(self) -> bool:
        """Airflow says what triggered each run that it makes, and our import leaves that empty."""
        return self.is_placeholder or self.triggered_by is None

    @property
    def kind(self) -> str:
        return "scheduled" if self.dag_run_id.startswith(LATE_RUN_PREFIX) else self.run_type


class VersionRecord(BaseModel):
    created_at: datetime


class DagRecord(BaseModel):
    dag_id: str
    is_paused: bool
    file_token: str
    timetable_summary: str | None = None
    catchup: bool
    start_date: datetime | None = None
    end_date: datetime | None = None
    asset_expression: dict[str, Any] | None = None
    next_dagrun_data_interval_start: datetime | None = None
    next_dagrun_data_interval_end: datetime | None = None
    next_dagrun_run_after: datetime | None = None
    is_paused_upon_creation: bool | None = None
    is_stale: bool | None = None
    has_import_errors: bool | None = None
    last_parsed_time: datetime | None = None
    latest_dag_version: VersionRecord | None = None

    @property
    def next_run(self) -> Tick | None:
        start, end = self.next_dagrun_data_interval_start, self.next_dagrun_data_interval_end
        return Tick(start, end, self.next_dagrun_run_after or end) if start and end else None


class EventRecord(BaseModel):
    id: int
    uri: str
    extra: dict[str, Any] | None = None
    source_dag_id: str | None = None
    source_task_id: str | None = None
    source_run_id: str | None = None
    source_map_index: int = -1
    timestamp: datetime
    created_dagruns: list[dict[str, Any]]


class AuditRecord(BaseModel):
    when: datetime
    event: str
    dag_id: str | None = None
    run_id: str | None = None
    extra: str | None = None


class Records:
    def __init__(self, airflow: Airflow) -> None:
        self._airflow = airflow
        self._details = cache(self._read_details)

    def dag(self, dag_id: str) -> DagRecord:
        if not (found := self.present_dags([dag_id])):
            raise DagGoneError(f"{dag_id} has been deleted on {self._airflow.name}.")
        return found[0]

    def present_dags(self, dag_ids: Collection[str]) -> list[DagRecord]:
        """Without those that have been deleted. MWAA may cache one DAG's route, so what changes comes from the list."""
        if not dag_ids:
            return []
        # The pattern matches any part of an id.
        common = os.path.commonprefix(list(dag_ids))  # noqa: RUF071
        query: dict[str, Any] = {"order_by": "dag_id", "exclude_stale": "false"} | (
            {"dag_id_pattern": common} if common else {}
        )
        listed = {it["dag_id"]: it for it in self._airflow.pages("/dags", "dags", RETRY_SECONDS, **query)}
        present = [dag_id for dag_id in dag_ids if dag_id in listed]
        return [
            DagRecord.model_validate(details | {name: listed[dag_id].get(name) for name in _CHANGING})
            for dag_id, details in zip(present, in_parallel(self._details, present), strict=True)
            if details
        ]

    def _read_details(self, dag_id: str) -> Any:
        return self._airflow.call_unless(404, Call("GET", f"/dags/{dag_id}/details"))

    def created_at(self, dag: DagRecord) -> datetime | None:
        first = self._airflow.call_unless(404, Call("GET", f"/dags/{dag.dag_id}/dagVersions/1"))
        return VersionRecord.model_validate(first).created_at if first else None

    def xcoms(self, run: RunRecord) -> list[dict[str, Any]]:
        """With their values as they are stored. The paths are so long that they take the web login."""
        tasks = f"/dags/{run.dag_id}/dagRuns/{run.dag_run_id}/taskInstances"
        return [
            self._airflow.call(
                Call(
                    "GET",
                    f"{tasks}/{it['task_id']}/xcomEntries/{it['key']}",
                    {"map_index": it["map_index"]},
                    has_user_data=True,
                ),
                _XCOM_SECONDS,
            )
            for it in self._airflow.pages(f"{tasks}/~/xcomEntries", "xcom_entries", _XCOM_SECONDS)
        ]

    def source(self, dag_id: str) -> str:
        return str(self._airflow.call(Call("GET", f"/dagSources/{dag_id}"))["content"])

    def run(self, dag_id: str, run_id: str) -> RunRecord | None:
        found = self.whole_run(dag_id, run_id)
        return RunRecord.model_validate(found) if found else None

    def whole_run(self, dag_id: str, run_id: str) -> dict[str, Any] | None:
        """As the API gives it, with every null of its conf. This works on Airflow 2 as well."""
        call = Call("GET", f"/dags/{dag_id}/dagRuns/{run_id}", has_user_data=True)
        found: dict[str, Any] | None = self._airflow.call_unless(404, call, _XCOM_SECONDS)
        return found

    def latest_runs(self, dag_id: str) -> list[RunRecord]:
        """Of the finished ones, as many as a page holds."""
        body = {"dag_ids": [dag_id], "states": list(FINISHED), "order_by": "-run_after", "page_limit": PAGE_ROWS}
        page = self._airflow.call(Call("POST", "/dags/~/dagRuns/list", body=body))
        return [RunRecord.model_validate(run) for run in page["dag_runs"]]

    def audit_log(self, event: str, since: datetime | None) -> list[AuditRecord]:
        after: dict[str, Any] = {"after": since.isoformat()} if since else {}
        entries = self._airflow.pages("/eventLogs", "event_logs", _EVENT_SECONDS, event=event, **after)
        return [AuditRecord.model_validate(entry) for entry in entries]

    def runs(self, dag_ids: Collection[str], **filters: Any) -> list[RunRecord]:
        return [RunRecord.model_validate(run) for run in self.listed_runs(dag_ids, **filters)]

    def listed_runs(self, dag_ids: Collection[str], **filters: Any) -> list[dict[str, Any]]:
        """As the API gives them. This works on Airflow 2 as well."""
        return self._listed("/dags/~/dagRuns/list", "dag_runs", dag_ids, order_by="id", **filters)

    def tasks(self, dag_ids: Collection[str], **filters: Any) -> list[dict[str, Any]]:
        return self._listed("/dags/~/dagRuns/~/taskInstances/list", "task_instances", dag_ids, order_by="id", **filters)

    def consumers(self) -> dict[int, list[str]]:
        """The DAGs that each asset starts."""
        assets = self._airflow.pages("/assets", "assets")
        # Airflow 3.0 has the second name.
        return {
            it["id"]: [dag["dag_id"] for dag in it.get("scheduled_dags", it.get("consuming_dags"))] for it in assets
        }

    def events(self, asset: int, since: datetime | None = None, *, with_extras: bool = False) -> list[EventRecord]:
        """Airflow answers 500 while a run that one of them started is still queued."""
        query = {"asset_id": asset, "order_by": "timestamp"} | ({"timestamp_gte": since.isoformat()} if since else {})
        found = self._airflow.pages(
            "/assets/events", "asset_events", _EVENT_SECONDS, has_user_data=with_extras, **query
        )
        return [EventRecord.model_validate(it) for it in found]

    def queued_for(self, asset: int) -> set[str]:
        # Airflow 3.0 answers 404 when there are none.
        found = self._airflow.call_unless(404, Call("GET", f"/assets/{asset}/queuedEvents"))
        return {event["dag_id"] for event in found["queued_events"]} if found else set()

    def queue(self, dag_id: str) -> list[dict[str, Any]]:
        """Also the events that came by an alias, which no asset lists."""
        found = self._airflow.call_unless(404, Call("GET", f"/dags/{dag_id}/assets/queuedEvents"))
        return list(found["queued_events"]) if found else []

    def uri(self, asset: int) -> str:
        return str(self._airflow.call(Call("GET", f"/assets/{asset}"))["uri"])

    def _listed(self, path: str, key: str, dag_ids: Collection[str], **filters: Any) -> list[dict[str, Any]]:
        # These routes take their filters in the body, so the path stays short. No DAG at all would mean every DAG.
        rows: list[dict[str, Any]] = []
        while dag_ids:
            body = {"dag_ids": list(dag_ids), "page_limit": PAGE_ROWS, "page_offset": len(rows), **filters}
            page = self._airflow.call(Call("POST", path, body=body))
            rows += page[key]
            if not page[key] or len(rows) >= page["total_entries"]:
                break
        return rows
