"""Make up for a pause, on whichever side a DAG goes on: run the ticks and queue the events that fell in it."""

from collections.abc import Collection
from datetime import datetime
from itertools import chain

from mwaa_cutover.bundle import run_ids
from mwaa_cutover.bundle.database import COPY_JOB_ID, Database
from mwaa_cutover.dags.agent import host
from mwaa_cutover.dags.agent.schedules import Schedule, last_ticks
from mwaa_cutover.model.records import AUTOMATED, FINISHED, Note, Tick, other_next_run

_IS_LATE = "dag_id = %(dag_id)s AND run_type = 'scheduled' AND creating_job_id IS NULL"


def lock_dags(db: Database, dag_ids: Collection[str]) -> dict[str, bool]:
    """Keep the scheduler and the parser off these DAGs until we commit. Returns their pause flags."""
    return dict(
        db.rows(
            "SELECT dag_id, is_paused FROM dag WHERE dag_id = ANY(%(ids)s) ORDER BY 1 FOR UPDATE", ids=list(dag_ids)
        )
    )


def add_late_runs(
    db: Database, dag_id: str, schedule: Schedule, due: Tick | None, until: datetime
) -> tuple[int, Tick | None]:
    """With catchup off, Airflow would skip all but the last tick of a pause. Make a late run for each of them.

    Returns how many were made, and the next tick.
    They are scheduled runs, not manual ones: tasks cannot tell them apart, and a `timedelta` schedule keeps its phase.
    """
    if due is None or schedule.catchup:
        return 0, due
    added = 0
    for tick in chain([due], schedule.ticks_after(due)):
        if tick.run_after > until:
            return added, tick
        added += _add_run(db, dag_id, tick)
    return added, None


def go_on_by_own_schedule(db: Database, dag_id: str, schedule: Schedule, notes: list[Note]) -> Tick | None:
    """After runs that another schedule made. Returns the first tick that covers none of their time again."""
    last = last_ticks(db, [dag_id]).get(dag_id)
    overlapping = schedule.tick_around_end_of(last) if last else None
    if not (last and overlapping):
        return set_next_run(db, dag_id, schedule)
    # Airflow would run that interval whole. It steps over a date that has a run.
    _add_run(db, dag_id, overlapping, is_placeholder=True)
    notes.append(
        Note(
            f"the time from {last.end.isoformat()} to {overlapping.end.isoformat()} of {dag_id}",
            "no run covers it, because the other side's schedule ended in the middle of an interval",
        )
    )
    set_next_run(db, dag_id, schedule)
    return schedule.next_run(overlapping)


def _add_run(db: Database, dag_id: str, tick: Tick, *, is_placeholder: bool = False) -> int:
    schema = db.schema
    named_after = "%(run_after)s" if run_ids.is_named_after_end(host.VERSION) else "%(start)s"
    values = {
        "dag_id": "%(dag_id)s",
        "run_id": run_ids.default_id("'scheduled'", named_after),
        "run_type": "'scheduled'",
        "state": "'queued'",
        schema.logical_date: "%(start)s",
        "data_interval_start": "%(start)s",
        "data_interval_end": "%(end)s",
        "queued_at": "now()",
        "updated_at": "now()",
        "log_template_id": "(SELECT max(id) FROM log_template)",
    }
    covered = f"run_type IN {AUTOMATED} AND {schema.logical_date} > %(start)s AND {schema.logical_date} < %(end)s"
    if is_placeholder:
        values, covered = values | {"state": "'success'", "creating_job_id": str(COPY_JOB_ID)}, "false"
    if schema.has("dag_run", "clear_number"):  # 2.8 has no default for it
        values["clear_number"] = "0"
    if schema.is_airflow_3:
        version = schema.current_version("%(dag_id)s")
        values |= {
            "run_after": "%(run_after)s",
            "triggered_by": "'TIMETABLE'",
            "conf": "'{}'",
            "created_dag_version_id": version,
        }
    else:
        values |= {"external_trigger": "false", "conf": "'\\x80047d942e'"}  # a pickled {}
    # The scheduler makes the run's tasks when it finds that it has none.
    return db.execute(
        f"""INSERT INTO dag_run ({", ".join(values)}) SELECT {", ".join(values.values())}
            WHERE NOT EXISTS (SELECT FROM dag_run WHERE dag_id = %(dag_id)s AND {covered})
            ON CONFLICT DO NOTHING""",
        dag_id=dag_id,
        **vars(tick),
    )


def set_next_run(db: Database, dag_id: str, schedule: Schedule) -> Tick | None:
    """Do what the next parse would. Until then, the scheduler would act on a next run worked out without our rows."""
    tick = schedule.next_run(last_ticks(db, [dag_id]).get(dag_id))
    db.execute(
        """UPDATE dag SET next_dagrun = %(start)s, next_dagrun_data_interval_start = %(start)s,
             next_dagrun_data_interval_end = %(end)s, next_dagrun_create_after = %(run_after)s
           WHERE dag_id = %(dag_id)s""",
        dag_id=dag_id,
        **(vars(tick) if tick else dict.fromkeys(["start", "end", "run_after"])),
    )
    return tick


def count_open_late_runs(db: Database, dag_id: str) -> int:
    return int(
        db.value(
            f"SELECT count(*) FROM dag_run WHERE {_IS_LATE} AND state IN ('queued', 'running')",
            dag_id=dag_id,
        )
    )


def end_of_backlog(db: Database, dag_id: str, paused_at: datetime, since: datetime) -> datetime:
    """When the late runs had ended that were open at a moment. Until then, Airflow may have skipped ticks."""
    end: datetime = db.value(
        f"""SELECT CASE WHEN count(*) > 1 THEN max(coalesce(end_date, clock_timestamp())) ELSE %(since)s END
            FROM dag_run WHERE {_IS_LATE} AND queued_at BETWEEN %(paused_at)s AND %(since)s
              AND coalesce(end_date, 'infinity') > %(since)s""",
        dag_id=dag_id,
        paused_at=paused_at,
        since=since,
    )
    return end


def is_full_of_late_runs(db: Database, dag_id: str, schedule: Schedule, coming: Tick, paused_at: datetime) -> bool:
    """False too for a DAG whose runs take longer than its schedule allows. It would skip ticks in any case."""
    if not (later := next(schedule.ticks_after(coming), None)):
        return False
    return bool(
        db.value(
            f"""SELECT (SELECT count(*) FROM dag_run WHERE dag_id = %(dag_id)s AND state IN ('queued', 'running'))
                       >= %(limit)s
                   AND NOT EXISTS (SELECT FROM dag_run WHERE {_IS_LATE} AND queued_at >= %(paused_at)s
                                   AND coalesce(end_date, now()) - start_date > %(allowed)s)""",
            dag_id=dag_id,
            paused_at=paused_at,
            limit=schedule.max_active_runs,
            allowed=(later.run_after - coming.run_after) * schedule.max_active_runs,
        )
    )


def rehearse(db: Database, dag_id: str, schedule: Schedule, due: Tick | None) -> str | None:
    """Settle and take it back. Says what is wrong if the DAG would not then go on as it would have on the source."""
    db.execute("SAVEPOINT rehearsal")
    _, expected = add_late_runs(db, dag_id, schedule, due, db.now())
    actual = set_next_run(db, dag_id, schedule)
    db.execute("ROLLBACK TO rehearsal")
    # With catchup off, a tick whose date a manual run holds got no run of ours, and Airflow steps over it.
    steps_over = due and actual and due.start <= actual.start and (not expected or actual.start < expected.start)
    is_same = (actual and actual.start) == (expected and expected.start)
    return None if is_same or steps_over else other_next_run(actual, expected)


def align_taken_ticks(db: Database, dag_id: str, schedule: Schedule, due: Tick) -> list[str]:
    """Give a manual run that holds a coming tick's date that tick's interval, or Airflow 3 never gets past it."""
    taken = dict(
        db.rows(
            f"""SELECT logical_date, run_id FROM dag_run WHERE dag_id = %(dag_id)s AND logical_date >= %(start)s
                AND run_type NOT IN {AUTOMATED} AND data_interval_start IS DISTINCT FROM logical_date
                AND state IN {FINISHED}""",
            dag_id=dag_id,
            start=due.start,
        )
    )
    ticks = schedule.ticks_at(due, taken)
    for tick in ticks:
        db.execute(
            """UPDATE dag_run SET data_interval_start = %(start)s, data_interval_end = %(end)s
               WHERE dag_id = %(dag_id)s AND logical_date = %(start)s""",
            dag_id=dag_id,
            **vars(tick),
        )
    return [taken[tick.start] for tick in ticks]


def queue_unseen_events(db: Database, dag_id: str, paused_at: datetime) -> int:
    """Airflow stores an event for a paused consumer and never queues it. Posting it again would fire the others."""
    asset = db.schema.asset
    return db.execute(
        f"""INSERT INTO {asset}_dag_run_queue AS queued ({asset}_id, target_dag_id, created_at)
            SELECT e.{asset}_id, c.dag_id, max(e.timestamp)
            FROM dag_schedule_{asset}_reference c JOIN {asset}_event e USING ({asset}_id)
            WHERE c.dag_id = %(dag_id)s AND e.timestamp >= %(paused_at)s - interval '5 seconds' AND e.timestamp > (
              SELECT coalesce(max({db.schema.run_after("r")}), '-infinity') FROM dag_run r
              WHERE r.dag_id = %(dag_id)s AND r.run_type = '{asset}_triggered')
            GROUP BY 1, 2 ON CONFLICT ({asset}_id, target_dag_id)
            DO UPDATE SET created_at = greatest(queued.created_at, excluded.created_at)""",
        dag_id=dag_id,
        paused_at=paused_at,
    )
