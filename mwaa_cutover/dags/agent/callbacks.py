"""Callbacks that may still be running after Airflow has stored the final state of their task or run."""

from collections.abc import Collection, Mapping

from mwaa_cutover.bundle.database import Database
from mwaa_cutover.bundle.parses import GIVEN_UP_AFTER, Parses
from mwaa_cutover.dags.agent import host
from mwaa_cutover.dags.agent.schedules import Schedule
from mwaa_cutover.model.records import KILL_SECONDS, calling_back

_IS_ALIVE = "j.state = 'running' AND j.latest_heartbeat > now() - interval '30 seconds'"


class Callbacks:
    def __init__(self) -> None:
        self._parses = Parses()

    def find(self, db: Database, schedules: Mapping[str, Schedule]) -> tuple[dict[str, str], list[str]]:
        """By DAG, what may be running; and the DAGs for which only further parses can tell."""
        of_tasks = _of_tasks_by_time(db, schedules) if db.schema.is_airflow_3 else _of_tasks_by_job(db, schedules)
        of_runs = self._of_runs(db, {dag_id: it for dag_id, it in schedules.items() if it.callbacks.run_states})
        found = {dag_id: calling_back("run", run_id) for dag_id, run_id in of_runs.items()}
        found |= {dag_id: calling_back("task", task_id) for dag_id, task_id in of_tasks.items()}
        return found, list(of_runs)

    def ask_for_parse(self, db: Database, dag_ids: Collection[str]) -> None:
        """Before 2.10 there is no way to ask, and the next parse comes by itself."""
        if not db.schema.has("dag_priority_parsing_request"):
            return
        columns = "bundle_name, relative_fileloc" if db.schema.is_airflow_3 else "fileloc"
        db.execute(
            f"""INSERT INTO dag_priority_parsing_request (id, {columns})
                SELECT md5(concat_ws(':', {columns})), {columns} FROM dag WHERE dag_id = ANY(%(ids)s)
                ON CONFLICT DO NOTHING""",
            ids=list(dag_ids),
        )

    def _of_runs(self, db: Database, schedules: Mapping[str, Schedule]) -> dict[str, str]:
        if not schedules:
            return {}
        can_run = "d.is_active"
        if db.schema.is_airflow_3:
            can_run = (
                f"NOT d.is_stale AND EXISTS (SELECT FROM job j WHERE job_type = 'DagProcessorJob' AND {_IS_ALIVE})"
            )
        # Airflow 3.2 renamed the table, and keeps other callbacks in it too.
        requests = "callback_request c" if db.schema.has("callback_request") else "callback c"
        now, found = db.now(), {}
        for dag_id, parsed_at, run_id, state, ended_at, is_waiting in db.rows(
            f"""SELECT DISTINCT ON (d.dag_id, r.state) d.dag_id, d.last_parsed_time, r.run_id, r.state, r.end_date,
                       EXISTS (SELECT FROM {requests} WHERE strpos(c::text, 'DagCallbackRequest') > 0
                               AND strpos(c::text, r.run_id) > 0 AND strpos(c::text, d.dag_id) > 0)
                FROM dag d JOIN dag_run r USING (dag_id)
                WHERE d.dag_id = ANY(%(ids)s) AND r.end_date > now() - %(recent)s AND NOT d.has_import_errors
                  AND {can_run} AND d.last_parsed_time IS NOT NULL
                ORDER BY d.dag_id, r.state, r.end_date DESC""",
            ids=list(schedules),
            recent=GIVEN_UP_AFTER,
        ):
            if state in schedules[dag_id].callbacks.run_states:
                if is_waiting:
                    self._parses.record_waiting_request(dag_id, now)
                if self._parses.may_be_calling_back(dag_id, ended_at, parsed_at, now):
                    found[dag_id] = run_id
        return found


def _of_tasks_by_job(db: Database, schedules: Mapping[str, Schedule]) -> dict[str, str]:
    """On Airflow 2, the job that has run a task ends only after its callbacks, even if someone has marked the task."""
    if not (dag_ids := [dag_id for dag_id, schedule in schedules.items() if schedule.tasks_with_callbacks]):
        return {}
    rows = db.rows(
        f"""SELECT t.dag_id, t.task_id FROM job j JOIN task_instance t ON t.job_id = j.id
            WHERE j.dag_id = ANY(%(ids)s) AND j.job_type = 'LocalTaskJob' AND {_IS_ALIVE}
              AND t.state IN ('success', 'failed', 'skipped', 'up_for_retry')""",
        ids=dag_ids,
    )
    return {dag_id: task_id for dag_id, task_id in rows if task_id in schedules[dag_id].tasks_with_callbacks}


def _of_tasks_by_time(db: Database, schedules: Mapping[str, Schedule]) -> dict[str, str]:
    """Airflow 3 records no end of a task's process, but kills it a fixed time after the task's own end."""
    wanted = [f"{dag_id} {task}" for dag_id, schedule in schedules.items() for task in schedule.callbacks.tasks]
    if not wanted:
        return {}
    return dict(
        db.rows(
            """SELECT t.dag_id, t.task_id FROM dag_run r JOIN task_instance t USING (dag_id, run_id)
               WHERE r.dag_id = ANY(%(ids)s) AND coalesce(r.end_date, now()) > now() - %(seconds)s * interval '1 second'
                 AND t.end_date > now() - %(seconds)s * interval '1 second'
                 AND concat_ws(' ', t.dag_id, t.task_id, t.state) = ANY(%(wanted)s)""",
            ids=list({key.partition(" ")[0] for key in wanted}),
            wanted=wanted,
            seconds=host.task_overtime_seconds() + KILL_SECONDS,
        )
    )
