"""Pass a trigger that reached the old side on to the new one, once."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from mwaa_cutover.airflow_api.records import Records
from mwaa_cutover.airflow_api.transports import AirflowError, Call
from mwaa_cutover.sides.pair import Pair
from mwaa_cutover.sides.side import api_of, database_of

_CARRIED = ("dag_run_id", "logical_date", "data_interval_start", "data_interval_end", "conf", "note")


@dataclass(frozen=True)
class StrayTrigger:
    """Without its conf, which may hold secrets."""

    dag_id: str
    run_id: str
    logical_date: datetime


def stray_triggers(pair: Pair, dag_ids: Collection[str]) -> list[StrayTrigger]:
    return [
        StrayTrigger(run["dag_id"], run["dag_run_id"], datetime.fromisoformat(run["logical_date"]))
        for run in _waiting(pair, dag_ids)
    ]


def forward(pair: Pair, stray: StrayTrigger) -> str | None:
    """Says why not, if it could not. The new run has the stray's id and date, so Airflow refuses a second."""
    run = Records(api_of(pair.old)).whole_run(stray.dag_id, stray.run_id)
    if run is None or not _is_waiting(run) or not api_of(pair.old).is_paused(stray.dag_id):
        return "it no longer waits on the old side"
    body = {key: run.get(key) for key in _CARRIED} | {"run_after": run["logical_date"]}
    try:
        api_of(pair.new).call_unless(409, Call("POST", f"/dags/{stray.dag_id}/dagRuns", body=body, has_user_data=True))
    except AirflowError as error:
        if error.status not in (400, 404, 422):
            raise
        # Airflow's own words may quote the conf.
        return f"the new side answered {error.status}; see whether the DAG and its params there accept this conf"
    at = run["logical_date"]
    there = Records(api_of(pair.new)).runs([stray.dag_id], logical_date_gte=at, logical_date_lte=at)
    if [found.dag_run_id for found in there] != [stray.run_id]:
        return "the new side has another run with its id or its date"
    database_of(pair.old).record_forwarded(stray.dag_id, stray.run_id)
    return None


def _waiting(pair: Pair, dag_ids: Collection[str]) -> list[dict[str, Any]]:
    runs = Records(api_of(pair.old)).listed_runs(dag_ids, states=["queued"])
    return [run for run in runs if _is_waiting(run)]


def _is_waiting(run: dict[str, Any]) -> bool:
    return (run["run_type"], run["state"], run["start_date"]) == ("manual", "queued", None)
