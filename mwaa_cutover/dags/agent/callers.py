"""What callers from outside have sent to the old side."""

from mwaa_cutover.bundle.database import COPY_JOB_ID, Database
from mwaa_cutover.model.records import OUR_PREFIX, Caller


def recent_callers(db: Database, since: str) -> list[Caller]:
    # A copy that is still queued here is a trigger that was forwarded.
    rows = db.rows(
        f"""SELECT 'trigger', dag_id, count(*), max(queued_at) FROM dag_run r
            WHERE run_type = 'manual' AND queued_at >= %(since)s AND NOT starts_with(dag_id, '{OUR_PREFIX}')
              AND (state = 'queued' OR NOT {db.schema.is_copy("r")}) GROUP BY 2
            UNION ALL
            SELECT 'event', d.uri, count(*), max(e.timestamp) FROM dataset_event e JOIN dataset d ON d.id = e.dataset_id
            WHERE e.source_dag_id IS NULL AND e.timestamp >= %(since)s GROUP BY 2
            ORDER BY 1, 2""",
        since=since,
    )
    return [Caller(*row) for row in rows]


def record_forwarded(db: Database, dag_id: str, run_id: str) -> None:
    """From now on it is a copy of the new side's run, so a rollback brings it up to date and does not run it."""
    db.execute(
        f"""UPDATE dag_run SET creating_job_id = {COPY_JOB_ID}
            WHERE (dag_id, run_id) = (%(dag_id)s, %(run_id)s) AND state = 'queued'""",
        dag_id=dag_id,
        run_id=run_id,
    )
