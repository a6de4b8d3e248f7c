"""Put runs that were read through REST into a bundle, as our export DAG would."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from mwaa_cutover.airflow_api.records import Records, RunRecord
from mwaa_cutover.aws.errors import SERVICE_ERRORS
from mwaa_cutover.bundle import tables
from mwaa_cutover.bundle.container import BundleWriter
from mwaa_cutover.bundle.values import copy_line, storable_json
from mwaa_cutover.model.records import FINISHED
from mwaa_cutover.waiting import in_parallel

_RUNS_AT_ONCE = 100


class RestExport:
    def __init__(self, bundle: BundleWriter, records: Records, runs: list[RunRecord]) -> None:
        self._bundle, self._records, self._runs = bundle, records, runs
        self._numbers = {(run.dag_id, run.dag_run_id): number for number, run in enumerate(runs)}
        self.incomplete: dict[str, str] = {}  # by DAG, what could not be read

    def write_runs(self) -> None:
        runs = self._runs
        ours = (
            {"run": n, "conf_digest": n, "run_id": run.dag_run_id, "run_type": run.kind, "is_copy": run.is_copy}
            for n, run in enumerate(runs)
        )
        self._write(tables.RUN, (run.model_dump() | fields for run, fields in zip(runs, ours, strict=True)))
        self._write(
            tables.CONF, ({"conf_digest": n, "conf": conf} for n, conf in enumerate(in_parallel(self._conf, runs)))
        )
        for first in range(0, len(runs), _RUNS_AT_ONCE):
            self._write_tasks(some := runs[first : first + _RUNS_AT_ONCE])
            self._write_xcoms(some)

    def write_events(self, consumers: Mapping[str, Iterable[int]], since: datetime | None) -> None:
        """`consumers` gives the assets of each DAG that assets start."""
        written: set[int] = set()
        for dag_id, assets in consumers.items():
            queue = self._records.queue(dag_id)
            uris = {row["asset_id"]: self._records.uri(row["asset_id"]) for row in queue}
            self._write(tables.QUEUE, (row | {"uri": uris[row["asset_id"]], "target_dag_id": dag_id} for row in queue))
            events = []
            with self._reading("dataset events", dag_id):
                events = [
                    event
                    for asset in {*assets, *uris}
                    for event in self._records.events(asset, since, with_extras=True)
                ]
            self._write(
                tables.EVENT,
                (
                    event.model_dump()
                    | {"event": event.id, "extra": json.dumps(event.extra or {})}
                    | {"run": self._numbers.get((event.source_dag_id or "", event.source_run_id or ""))}
                    for event in events
                    if event.id not in written
                ),
            )
            written.update(event.id for event in events)
            takers = ((event.id, (run["dag_id"], run["run_id"])) for event in events for run in event.created_dagruns)
            self._write(
                tables.CONSUMED,
                ({"event": event, "run": self._numbers[run]} for event, run in takers if run in self._numbers),
            )

    def _conf(self, run: RunRecord) -> str:
        """The listing has lost its nulls."""
        if run.run_type not in ("scheduled", "asset_triggered") and run.dag_id not in self.incomplete:
            with self._reading("confs", run.dag_id):
                run = self._records.run(run.dag_id, run.dag_run_id) or run
        return _as_json(run.conf or {})

    def _write_tasks(self, runs: list[RunRecord]) -> None:
        keys = {(run.dag_id, run.dag_run_id) for run in runs}
        tasks = self._records.tasks({dag_id for dag_id, _ in keys}, dag_run_ids=sorted({run_id for _, run_id in keys}))
        rows = (
            task | {"run": self._numbers[key], "queued_dttm": task["queued_when"], "executor_config": None}
            for task in tasks
            if (key := (task["dag_id"], task["dag_run_id"])) in keys
        )
        self._write(tables.TASK, rows)

    def _write_xcoms(self, runs: list[RunRecord]) -> None:
        def read(run: RunRecord) -> list[dict[str, Any]]:
            if run.dag_id not in self.incomplete:
                with self._reading("XComs", run.dag_id):
                    return [it | {"run": self._numbers[run.dag_id, run.dag_run_id]} for it in self._records.xcoms(run)]
            return []

        xcoms = [xcom for found in in_parallel(read, runs) for xcom in found]
        self._write(tables.XCOM, (xcom | {"value": _as_json(xcom["value"])} for xcom in xcoms))
        # A mapped task that has not expanded yet needs the length of its input, which the API does not show.
        lengths = (
            xcom | {"length": len(value), "keys": json.dumps(list(value)) if isinstance(value, dict) else None}
            for xcom in xcoms
            if xcom["key"] == "return_value" and self._runs[xcom["run"]].state not in FINISHED
            if isinstance(value := xcom["value"], list | dict)
        )
        self._write(tables.TASK_MAP, lengths)

    @contextmanager
    def _reading(self, what: str, dag_id: str) -> Iterator[None]:
        try:
            yield
        except SERVICE_ERRORS as error:
            self.incomplete[dag_id] = f"its {what} cannot be read ({error})"

    def _write(self, table: tables.Table, rows: Iterable[Mapping[str, Any]]) -> None:
        with self._bundle.stream(table.name) as sink:
            sink.writelines(copy_line(map(row.get, table.columns)) for row in rows)


def _as_json(value: Any) -> str:
    return storable_json(json.dumps(value))[0]
