"""Read-only questions about this side."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from datetime import datetime
from typing import Any

from mwaa_cutover.bundle.database import Database
from mwaa_cutover.dags.agent import host
from mwaa_cutover.dags.agent.schedules import Schedule, current_dags, last_ticks, unpack
from mwaa_cutover.model.records import (
    AUTOMATED,
    DagFacts,
    Ending,
    Event,
    History,
    Link,
    PastRun,
    Run,
    Survey,
)

_RUNS_BEFORE = 50
_EVENT_LINK_DAYS = 35


def survey(db: Database, schedules: Mapping[str, Schedule], unreadable: dict[str, str]) -> Survey:
    runs = dict(
        db.rows("SELECT dag_id, count(*) FROM dag_run WHERE dag_id = ANY(%(ids)s) GROUP BY 1", ids=list(schedules))
    )
    column, times = f"{db.schema.asset}_expression", "NULL, NULL"
    if db.schema.is_airflow_3:
        times = """(SELECT max(last_updated) FROM dag_code WHERE dag_id = d.dag_id),
                   (SELECT created_at FROM dag_version WHERE dag_id = d.dag_id AND version_number = 1)"""
    facts = {}
    for dag_id, expression, changed_at, created_at in db.rows(
        f"""SELECT dag_id, {column if db.schema.has("dag", column) else "NULL"}, {times}
            FROM dag d WHERE dag_id = ANY(%(ids)s) ORDER BY 1""",
        ids=list(schedules),
    ):
        it, count = schedules[dag_id], runs.get(dag_id, 0)
        condition = it.condition(expression)
        facts[dag_id] = DagFacts(
            it.describe(condition),
            it.summary,
            it.timezone,
            it.catchup,
            it.earliest,
            it.latest,
            count,
            changed_at,
            created_at,
            it.has_event_dates,
            condition,
            it.starts_unpaused,
        )
    pool_slots = dict(db.rows("SELECT pool, coalesce(slots, 0) FROM slot_pool WHERE pool IS NOT NULL"))
    return Survey(facts, unreadable, sorted(_links(db)), pool_slots, host.xcom_backend())


def _links(db: Database) -> set[Link]:
    asset = db.schema.asset
    # A producer that names its dataset only at run time is known by its events.
    links = {
        Link(upstream, downstream, "dataset")
        for upstream, downstream in db.rows(
            f"""SELECT DISTINCT p.dag_id, c.dag_id FROM dag_schedule_{asset}_reference c JOIN (
                  SELECT {asset}_id, dag_id FROM task_outlet_{asset}_reference
                  UNION SELECT {asset}_id, source_dag_id FROM {asset}_event
                  WHERE source_dag_id IS NOT NULL AND timestamp > now() - interval '{_EVENT_LINK_DAYS} days'
                ) p USING ({asset}_id)"""
        )
    }
    # By alias, the DAGs that update it and those that it starts.
    aliases: dict[str, tuple[set[str], set[str]]] = defaultdict(lambda: (set(), set()))
    for dag_id, dependencies, compressed in db.each(
        f"SELECT dag_id, data -> 'dag' -> 'dag_dependencies', data_compressed FROM {current_dags(db)}"
    ):
        for found in (unpack(compressed)["dag"].get("dag_dependencies") if compressed else dependencies) or []:
            if found["dependency_type"] in ("sensor", "trigger"):
                links.add(Link(str(found["source"]), str(found["target"]), found["dependency_type"]))
            elif found["dependency_type"] == f"{asset}-alias":
                aliases[found["dependency_id"]][found["source"] != dag_id].add(dag_id)
    links |= {Link(up, down, "dataset") for ups, downs in aliases.values() for up in ups for down in downs}
    return {link for link in links if link.upstream != link.downstream}


def ending(db: Database, dag_id: str, schedule: Schedule) -> Ending:
    """Of a DAG on Airflow 2."""
    last = last_ticks(db, [dag_id]).get(dag_id)
    about = {"dag_id": dag_id, "start": last.start if last else "-infinity"}
    rows = db.rows(
        """SELECT r.state, t.task_id, t.state FROM dag_run r LEFT JOIN task_instance t USING (dag_id, run_id)
           WHERE r.dag_id = %(dag_id)s AND r.execution_date = %(start)s ORDER BY t.state LIKE '%%failed'""",
        **about,
    )
    later = db.rows(
        f"""SELECT execution_date FROM dag_run
            WHERE dag_id = %(dag_id)s AND execution_date > %(start)s AND run_type NOT IN {AUTOMATED}""",
        **about,
    )
    obstacles = {
        "a run is unfinished": db.rows(
            "SELECT FROM dag_run WHERE dag_id = %(dag_id)s AND state IN ('queued', 'running')", **about
        ),
        "dataset events wait in its queue": db.rows(
            "SELECT FROM dataset_dag_run_queue WHERE target_dag_id = %(dag_id)s", **about
        ),
        "a manual run holds the date of a coming tick": schedule.ticks_at(
            schedule.next_run(last), {at for (at,) in later}
        ),
    }
    tasks = {task_id: state for _, task_id, state in rows if state}
    return Ending(
        last, rows[0][0] if rows else "", tasks, next((what for what, found in obstacles.items() if found), None)
    )


def first_own_runs(db: Database, dag_ids: Collection[str]) -> dict[str, datetime]:
    return dict(
        db.rows(
            f"""SELECT dag_id, min({db.schema.moment("r")}) FROM dag_run r
                WHERE dag_id = ANY(%(ids)s) AND NOT {db.schema.is_copy("r")} GROUP BY 1""",
            ids=list(dag_ids),
        )
    )


def latest_runs(db: Database, since: str, limit: int) -> dict[str, list[PastRun]]:
    runs = defaultdict(list)
    for dag_id, *fields in db.rows(
        """SELECT dag_id, start_date, end_date, state, run_type FROM (
             SELECT *, row_number() OVER (PARTITION BY dag_id ORDER BY start_date DESC) AS place
             FROM dag_run WHERE start_date >= %(since)s) r WHERE place <= %(limit)s""",
        since=since,
        limit=limit,
    ):
        runs[dag_id].append(PastRun(*fields))
    return runs


def history(db: Database, since: Mapping[str, str | None], *, with_events: bool) -> dict[str, History]:
    """Each DAG's runs from a moment on, a few before it, and those that are open; and the events since the first."""
    schema = db.schema
    db.temporary(
        "scope_dag",
        f"""SELECT d.dag_id, coalesce((
              SELECT {schema.moment("r")} FROM dag_run r
              WHERE r.dag_id = d.dag_id AND {schema.moment("r")} < coalesce(d.since, now())
              ORDER BY 1 DESC OFFSET {_RUNS_BEFORE} LIMIT 1), '-infinity') AS since
            FROM unnest(%(ids)s::text[], %(since)s::timestamptz[]) AS d (dag_id, since)""",
        ids=list(since),
        since=list(since.values()),
    )
    histories: dict[str, History] = defaultdict(History)
    for dag_id, *fields in db.rows(
        f"""SELECT r.dag_id, r.run_id, {schema.run_type("r")}, {schema.moment("r")}, r.data_interval_start,
                   r.data_interval_end, r.state, CASE WHEN NOT {schema.is_placeholder("r")} THEN r.start_date END,
                   {"r.clear_number" if schema.has("dag_run", "clear_number") else "NULL"},
                   {schema.is_copy("r")}, r.end_date
            FROM dag_run r JOIN scope_dag d USING (dag_id)
            WHERE {schema.moment("r")} >= d.since OR r.state IN ('queued', 'running') ORDER BY 4"""
    ):
        histories[dag_id].runs.append(Run(*fields))
    for dag_id, *fields in _events_in_scope(db) if with_events else ():
        histories[dag_id].events.append(Event(*fields))
    return {dag_id: histories[dag_id] for dag_id in since}


def _events_in_scope(db: Database) -> list[Any]:
    schema, asset = db.schema, db.schema.asset
    return db.rows(
        f"""SELECT d.dag_id, a.uri, e.timestamp,
                   coalesce(array_agg(r.run_id::text) FILTER (
                     WHERE r.id IS NOT NULL AND NOT {schema.is_copy("r")}), '{{}}'),
                   count(r.id) > 0, bool_or(q.created_at IS NOT NULL),
                   e.source_dag_id IS NOT NULL AND NOT EXISTS (SELECT FROM dag_run p
                     WHERE (p.dag_id, p.run_id) = (e.source_dag_id, e.source_run_id) AND NOT {schema.is_copy("p")})
            FROM scope_dag d JOIN dag_schedule_{asset}_reference c USING (dag_id) JOIN {asset} a ON a.id = c.{asset}_id
            JOIN {asset}_event e ON e.{asset}_id = a.id AND e.timestamp > d.since
            LEFT JOIN {asset}_dag_run_queue q ON (q.{asset}_id, q.target_dag_id) = (a.id, d.dag_id)
            LEFT JOIN (dagrun_{asset}_event l JOIN dag_run r ON r.id = l.dag_run_id)
              ON l.event_id = e.id AND r.dag_id = d.dag_id
            GROUP BY d.dag_id, a.uri, e.id ORDER BY 3"""
    )
