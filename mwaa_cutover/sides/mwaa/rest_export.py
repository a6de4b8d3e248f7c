"""Put runs that were read through REST into a bundle, as our export DAG would."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from mwaa_cutover.airflow_api.records import Records, RunRecord
from mwaa_cutover.bundle import tables
from mwaa_cutover.bundle.container import BundleWriter
from mwaa_cutover.bundle.values import copy_line

_RUNS_PER_CALL = 100


def write_runs(bundle: BundleWriter, records: Records, runs: list[RunRecord]) -> None:
    numbers = {(run.dag_id, run.dag_run_id): number for number, run in enumerate(runs)}
    ours = (
        {"run": n, "conf_digest": n, "run_id": run.dag_run_id, "run_type": run.kind, "is_copy": run.is_copy}
        for n, run in enumerate(runs)
    )
    _write(bundle, tables.RUN, (run.model_dump() | fields for run, fields in zip(runs, ours, strict=True)))
    _write(bundle, tables.CONF, ({"conf_digest": n, "conf": json.dumps(run.conf or {})} for n, run in enumerate(runs)))
    for first in range(0, len(runs), _RUNS_PER_CALL):
        some = {(run.dag_id, run.dag_run_id) for run in runs[first : first + _RUNS_PER_CALL]}
        tasks = records.tasks({dag_id for dag_id, _ in some}, dag_run_ids=sorted({run_id for _, run_id in some}))
        rows = (
            task | {"run": numbers[key], "queued_dttm": task["queued_when"]}
            for task in tasks
            if (key := (task["dag_id"], task["dag_run_id"])) in some
        )
        _write(bundle, tables.TASK, rows)


def _write(bundle: BundleWriter, table: tables.Table, rows: Iterable[Mapping[str, Any]]) -> None:
    with bundle.stream(table.name) as sink:
        sink.writelines(copy_line(map(row.get, table.columns)) for row in rows)
