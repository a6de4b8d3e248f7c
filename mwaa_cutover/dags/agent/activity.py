"""What some DAGs are doing now."""

from collections import defaultdict
from collections.abc import Mapping

from mwaa_cutover.bundle.database import Database
from mwaa_cutover.dags.agent.schedules import Schedule, last_ticks
from mwaa_cutover.model.records import LIVE, STUCK_IN_QUEUE, Activity, Look, OpenTask, is_plain_sensor

_LATEST_RUNS = 50
IS_OPEN = "r.state IN ('queued', 'running')"
# A task whose trigger has fired holds what the trigger said, which only this side can read.
TASK_STATE = "CASE WHEN t.state = 'scheduled' AND t.next_method IS NOT NULL THEN 'resuming' ELSE t.state END"


def look(db: Database, dag_ids: list[str], schedules: Mapping[str, Schedule], callbacks: Mapping[str, str]) -> Look:
    """A DAG whose schedule cannot be read has no next run."""
    at = db.now()
    if db.schema.is_airflow_3:
        backfills = "backfill WHERE completed_at IS NULL"
    else:
        backfills = """job WHERE job_type = 'BackfillJob' AND state = 'running'
                       AND latest_heartbeat > now() - interval '5 minutes'"""
    last, tasks, activities = last_ticks(db, dag_ids), _open_tasks(db, dag_ids, schedules), {}
    for dag_id, paused, open_run, oldest_start, has_backfill, last_started in db.rows(
        f"""SELECT d.dag_id, d.is_paused, runs.open, runs.start, d.dag_id IN (SELECT dag_id FROM {backfills}),
                   (SELECT max(start_date) FROM (SELECT start_date FROM dag_run WHERE dag_id = d.dag_id
                                                 ORDER BY {db.schema.logical_date} DESC LIMIT {_LATEST_RUNS}) latest)
            FROM dag d LEFT JOIN (
              SELECT dag_id, min('run `' || run_id || '` is ' || state) AS open, min(start_date) AS start
              FROM dag_run r WHERE {IS_OPEN} GROUP BY 1) runs USING (dag_id)
            WHERE d.dag_id = ANY(%(ids)s)""",
        ids=dag_ids,
    ):
        schedule = schedules.get(dag_id)
        run_timeout = schedule.run_timeout if schedule else None
        activities[dag_id] = Activity(
            paused,
            bool(schedule and schedule.catchup),
            schedule.next_run(last.get(dag_id)) if schedule else None,
            open_run,
            tuple(tasks[dag_id]),
            bool(has_backfill),
            oldest_start + run_timeout if oldest_start and run_timeout else None,
            last_started,
            callbacks.get(dag_id),
            schedule.digest if schedule else None,
            schedule.edited_at if schedule else None,
        )
    return Look(at, activities)


def _open_tasks(db: Database, dag_ids: list[str], schedules: Mapping[str, Schedule]) -> dict[str, list[OpenTask]]:
    tasks = defaultdict(list)
    for dag_id, task_id, state, operator, is_stuck, was_rescheduled in db.rows(
        f"""SELECT DISTINCT t.dag_id, t.task_id, {TASK_STATE}, coalesce(t.operator, ''),
                   t.next_method IS NULL AND t.queued_dttm < now() - %(stuck)s,
                   EXISTS (SELECT FROM task_reschedule s WHERE {db.schema.reschedules_of("t", "s")})
            FROM task_instance t JOIN dag_run r USING (dag_id, run_id)
            WHERE t.dag_id = ANY(%(ids)s) AND (t.state = 'running' OR {IS_OPEN})
              AND t.state IN (
                'running', 'restarting', 'queued', 'deferred', 'scheduled', 'awaiting_input', 'up_for_reschedule')
            ORDER BY 1, 2, 3""",
        ids=dag_ids,
        stuck=STUCK_IN_QUEUE,
    ):
        is_sensor = is_plain_sensor(operator, task_id in schedules[dag_id].sensors if dag_id in schedules else None)
        only_waits = is_sensor
        if state == "scheduled" and not is_sensor:
            continue
        if state == "queued":
            # A worker of Airflow 2 would run it even after its state was reset.
            only_waits = db.schema.is_airflow_3 and bool(is_stuck)
        elif state in LIVE and was_rescheduled:
            only_waits = False  # its poke ends in a moment, and then it can travel with the time that it has left
        tasks[dag_id].append(OpenTask(task_id, state, only_waits, waits_soon=is_sensor and not only_waits))
    return tasks
