"""The old side's recent runs: from our task, or more slowly by REST while our DAGs are not deployed."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from mwaa_cutover.airflow_api.client import PAGE_ROWS, Airflow
from mwaa_cutover.airflow_api.transports import Call
from mwaa_cutover.model.records import PastRun
from mwaa_cutover.planning.model import History
from mwaa_cutover.sides.side import Database
from mwaa_cutover.waiting import in_parallel

_MOST_RUNS = 350  # all of an hourly DAG's
_DAGS_A_CALL = 20
_RUNS_WORTH_PAGING = 50  # for each DAG of a call


def runs_from_our_task(database: Database, dag_ids: Sequence[str], since: datetime) -> dict[str, History]:
    found = database.latest_runs(since, _MOST_RUNS)
    return {dag_id: History(runs := found.get(dag_id, []), len(runs) == _MOST_RUNS) for dag_id in dag_ids}


def runs_by_rest(airflow: Airflow, dag_ids: Sequence[str], since: datetime) -> dict[str, History]:
    """Quiet DAGs share their pages. A busy one is singled out, and only its newest page is read."""

    def page(batch: Sequence[str], offset: int) -> Any:
        body = {"dag_ids": list(batch), "start_date_gte": since.isoformat(), "order_by": "-start_date"}
        return airflow.call(
            Call("POST", "/dags/~/dagRuns/list", body=body | {"page_limit": PAGE_ROWS, "page_offset": offset})
        )

    def read(batch: Sequence[str]) -> dict[str, History]:
        first = page(batch, 0)
        rows, total = first["dag_runs"], first["total_entries"]
        is_many = total > max(len(rows), _RUNS_WORTH_PAGING * len(batch))
        if is_many and batch[1:]:
            return read(batch[: len(batch) // 2]) | read(batch[len(batch) // 2 :])
        for offset in range(len(rows), total, len(rows)) if rows and not is_many else ():
            rows += page(batch, offset)["dag_runs"]
        runs = defaultdict(list)
        # A run that starts meanwhile pushes another onto the next page too.
        for (dag_id, _), row in {(row["dag_id"], row["dag_run_id"]): row for row in rows}.items():
            end = row["end_date"] and datetime.fromisoformat(row["end_date"])
            runs[dag_id].append(PastRun(datetime.fromisoformat(row["start_date"]), end, row["state"], row["run_type"]))
        return {dag_id: History(runs[dag_id], is_many) for dag_id in batch}

    batches = [dag_ids[start : start + _DAGS_A_CALL] for start in range(0, len(dag_ids), _DAGS_A_CALL)]
    return {dag_id: history for part in in_parallel(read, batches) for dag_id, history in part.items()}
