"""Stop tasks of fenced DAGs without a failure, a retry or a callback, so that the target can start them again."""

from collections.abc import Collection, Mapping

from mwaa_cutover.bundle.database import Database
from mwaa_cutover.dags.agent.activity import IS_OPEN, TASK_STATE

# In `external_executor_id`, on a task that is only set to `skipped` until its process has ended.
_STOPPED = "mwaa_cutover_stopped"
# `trigger_timeout` stays, for the export to read.
_NOT_DEFERRED = "trigger_id = NULL, next_method = NULL, next_kwargs = NULL"
# The try that was cut short is given back.
_AS_NEW = "state = NULL, external_executor_id = NULL, end_date = NULL, duration = NULL, max_tries = max_tries + 1"


def keep_runs_open(db: Database, dag_ids: Collection[str]) -> None:
    """Once a minute the scheduler closes finished runs even of paused DAGs, and fires their callbacks. Not these."""
    db.execute(
        f"UPDATE dag_run r SET last_scheduling_decision = NULL WHERE dag_id = ANY(%(ids)s) AND {IS_OPEN}",
        ids=list(dag_ids),
    )


def stop(db: Database, dag_id: str, task: Mapping[str, str], *, abandon: bool) -> None:
    """Only while it is still in the state in which it was seen: a queued task may have begun its work since."""
    if abandon:
        change = "state = 'failed', end_date = now()"
    elif task["state"] == "running" and not db.schema.is_airflow_3:
        # Airflow 2 ends a task whose state was changed. It counts that as a failure unless the state is a final one.
        change = f"state = 'skipped', external_executor_id = '{_STOPPED}'"
    else:
        change = _AS_NEW
    db.execute(
        f"""UPDATE task_instance t SET {change}, {_NOT_DEFERRED}, updated_at = now()
            WHERE (dag_id, task_id, {TASK_STATE}) = (%(dag_id)s, %(task_id)s, %(state)s)
              AND t.state IN ('running', 'restarting', 'queued', 'deferred', 'scheduled', 'awaiting_input')
              AND dag_id IN (SELECT dag_id FROM dag WHERE is_paused)""",
        dag_id=dag_id,
        **task,
    )


def are_still_ending(db: Database, dag_ids: Collection[str]) -> bool:
    return not db.schema.is_airflow_3 and bool(
        db.rows(
            f"""SELECT FROM task_instance t JOIN job j ON j.id = t.job_id
                WHERE {_were_stopped()} AND j.state = 'running' AND j.latest_heartbeat > now() - interval '1 minute'""",
            ids=list(dag_ids),
        )
    )


def reset_stopped(db: Database, dag_ids: Collection[str]) -> None:
    db.execute(f"UPDATE task_instance t SET {_AS_NEW} WHERE {_were_stopped()}", ids=list(dag_ids))


def _were_stopped() -> str:
    return f"""(t.dag_id, t.run_id) IN (SELECT dag_id, run_id FROM dag_run r WHERE dag_id = ANY(%(ids)s) AND {IS_OPEN})
               AND t.state = 'skipped' AND t.external_executor_id = '{_STOPPED}'"""


def set_paused_without_new_runs(db: Database, dag_ids: Collection[str], paused: bool) -> None:
    """The scheduler makes no run for a DAG without this time. The next parse, or `settle`, works it out again."""
    db.execute(
        "UPDATE dag SET is_paused = %(paused)s, next_dagrun_create_after = NULL WHERE dag_id = ANY(%(ids)s)",
        ids=list(dag_ids),
        paused=paused,
    )


def have_tasks_to_resume(db: Database, dag_ids: Collection[str]) -> bool:
    query = "SELECT FROM task_instance WHERE dag_id = ANY(%(ids)s) AND state = 'scheduled' AND next_method IS NOT NULL"
    return bool(db.rows(query, ids=list(dag_ids)))
