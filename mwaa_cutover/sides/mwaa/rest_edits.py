"""Runs that people have deleted or edited on Airflow 3, by its audit log. Listing every run would take minutes."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import UTC, datetime

from mwaa_cutover.airflow_api.records import AuditRecord, Records, RunRecord
from mwaa_cutover.model.copies import XCOMS, Repair
from mwaa_cutover.model.records import AUTOMATED, Run
from mwaa_cutover.sides.side import Side
from mwaa_cutover.waiting import in_parallel

_DELETIONS = ("delete_dag_run", "bulk_dag_runs")
_EDITS = ("create_xcom_entry", "update_xcom_entry", "delete_xcom_entry", "patch_task_instance")


@dataclass(frozen=True)
class Edits:
    runs: list[RunRecord] = field(default_factory=list)  # those that were edited, and are still there
    repairs: dict[str, Repair] = field(default_factory=dict)


def read_edits(records: Records, old: Side, dag_ids: Collection[str], since: datetime | None) -> Edits:
    pages = in_parallel(lambda event: records.audit_log(event, since), _DELETIONS + _EDITS)
    entries = [entry for page in pages for entry in page]
    edited = {(it.dag_id, it.run_id) for it in entries if it.event in _EDITS and it.dag_id in dag_ids and it.run_id}
    found = in_parallel(lambda key: records.run(str(key[0]), key[1]), sorted(edited))
    runs = [run for run in found if run and not run.is_placeholder]

    # A deletion of several runs names "~" as its DAG.
    deletions = {d: [it for it in entries if it.event in _DELETIONS and it.dag_id in (d, "~")] for d in dag_ids}
    wanted = {dag_id: datetime.fromtimestamp(0, UTC) for dag_id in dag_ids if deletions[dag_id]}
    histories = old.history(wanted) if wanted else {}
    repairs = {
        dag_id: Repair(
            {run.dag_run_id: [XCOMS] for run in runs if run.dag_id == dag_id},
            _deleted(records, dag_id, histories[dag_id].runs, deletions[dag_id]) if dag_id in histories else [],
        )
        for dag_id in dag_ids
    }
    return Edits(runs, {dag_id: repair for dag_id, repair in repairs.items() if repair.resend or repair.remove})


def _deleted(records: Records, dag_id: str, old_runs: list[Run], deletions: list[AuditRecord]) -> list[str]:
    """The old side's ids of the deleted runs. Here, a scheduled run may have been named after its interval's end."""
    by_id = {run.run_id: run for run in old_runs}
    by_end = {f"{it.run_type}__{it.end.isoformat()}": it for it in old_runs if it.run_type in AUTOMATED and it.end}

    def is_gone(run: Run, entry: AuditRecord) -> bool:
        if not (run.started_at and run.started_at < entry.when):
            return False
        if run.run_type not in AUTOMATED:
            return not records.run(dag_id, run.run_id)
        moment = run.moment.isoformat()
        return not records.runs([dag_id], logical_date_gte=moment, logical_date_lte=moment)

    gone = []
    for entry in deletions:
        for name in [entry.run_id] if entry.run_id else re.findall(r'"([^"]+)"', entry.extra or ""):
            gone += [run.run_id for run in (by_id.get(name), by_end.get(name)) if run and is_gone(run, entry)][:1]
    return sorted(set(gone))
