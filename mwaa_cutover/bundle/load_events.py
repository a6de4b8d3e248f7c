"""Load a bundle's dataset events, the runs that consumed them, and the queues of those that wait."""

from collections import Counter

from mwaa_cutover.bundle.container import Keep
from mwaa_cutover.bundle.database import Database

_SAME_EVENT = """e.timestamp = s.timestamp
    AND (e.source_dag_id, e.source_task_id, e.source_map_index)
        IS NOT DISTINCT FROM (s.source_dag_id, s.source_task_id, s.source_map_index)"""


def load_events(db: Database, keep: Keep, *, replace_queues: bool) -> Counter[str]:
    """Call after `HistoryLoad`. A stored event starts nothing by itself; only a queue row does."""
    asset = db.schema.asset
    # A producer's bundle and its consumer's hold the same events, and may be loading at once.
    db.execute("SELECT pg_advisory_xact_lock(hashtext('mwaa_cutover_events'))")
    # Airflow 3 may keep several assets with one URI, of which one is in use.
    in_use_first = "(a.name, a.uri) IN (SELECT name, uri FROM asset_active) DESC," if db.schema.is_airflow_3 else ""
    db.temporary(
        "asset_map",
        f"""SELECT DISTINCT ON (a.uri) a.uri::text COLLATE "default" AS uri, a.id AS asset FROM {asset} a
            ORDER BY a.uri, {in_use_first} a.id""",
    )
    for uri, count, events in db.rows(
        """SELECT uri, count(*), json_agg(s)::text FROM staged_asset_event s
           WHERE uri NOT IN (SELECT uri FROM asset_map) GROUP BY uri"""
    ):
        keep(f"{count} events of {uri}", "not carried: no DAG on the target names this dataset", events.encode())
    staged = "staged_asset_event s JOIN asset_map a USING (uri) LEFT JOIN run_map m USING (run)"
    same = f"e.{asset}_id = a.asset AND {_SAME_EVENT}"
    rows: Counter[str] = Counter()
    rows["asset_event"] = db.execute(
        f"""INSERT INTO {asset}_event
              ({asset}_id, extra, source_dag_id, source_task_id, source_run_id, source_map_index, timestamp)
            SELECT a.asset, s.extra, s.source_dag_id, s.source_task_id, coalesce(m.run_id, s.source_run_id),
                   s.source_map_index, s.timestamp
            FROM {staged} WHERE NOT EXISTS (SELECT FROM {asset}_event e WHERE {same}) ORDER BY s.event"""
    )
    # An event may have come ahead of the run that produced it, and that run may have another id here.
    db.execute(
        f"""UPDATE {asset}_event e SET source_run_id = m.run_id FROM {staged}
            WHERE {same} AND e.source_run_id <> m.run_id"""
    )
    db.execute(
        f"""INSERT INTO dagrun_{asset}_event (dag_run_id, event_id)
            SELECT m.id, e.id FROM staged_dagrun_asset_event c JOIN run_map m USING (run)
            JOIN staged_asset_event s USING (event) JOIN asset_map a USING (uri) JOIN {asset}_event e ON {same}
            ON CONFLICT DO NOTHING"""
    )
    if replace_queues:
        # A row left from when this side last owned the DAG would fire a consumed event again.
        db.execute(f"DELETE FROM {asset}_dag_run_queue WHERE target_dag_id IN (SELECT dag_id FROM scope_dag)")
        db.execute(
            f"""INSERT INTO {asset}_dag_run_queue ({asset}_id, target_dag_id, created_at)
                SELECT a.asset, s.target_dag_id, s.created_at
                FROM staged_asset_dag_run_queue s JOIN asset_map a USING (uri) ON CONFLICT DO NOTHING"""
        )
        if db.schema.is_airflow_3:
            # A consumer's first run takes no event from before it subscribed, and here it subscribed at deploy.
            db.execute(
                """UPDATE dag_schedule_asset_reference c SET created_at = q.first - interval '1 microsecond'
                   FROM (SELECT q.target_dag_id, min(e.timestamp) AS first
                         FROM asset_dag_run_queue q JOIN scope_dag d ON d.dag_id = q.target_dag_id, LATERAL (
                           SELECT max(timestamp) AS timestamp FROM asset_event
                           WHERE asset_id = q.asset_id AND timestamp <= q.created_at) e GROUP BY 1) q
                   WHERE c.dag_id = q.target_dag_id AND c.created_at >= q.first"""
            )
    return rows


def unqueued_consumers(db: Database) -> dict[str, str]:
    """Call after `load_events`. A copied event has no tie to the alias that it came by, so no run here would get it."""
    asset = db.schema.asset
    if not db.schema.has("dag", f"{asset}_expression"):
        return {}
    rows = db.rows(
        f"""SELECT d.dag_id, s.uri FROM staged_asset_dag_run_queue s JOIN dag d ON d.dag_id = s.target_dag_id
            WHERE d.{asset}_expression::text LIKE '%"alias"%' AND NOT EXISTS (
              SELECT FROM dag_schedule_{asset}_reference c JOIN asset_map a ON a.asset = c.{asset}_id
              WHERE c.dag_id = d.dag_id AND a.uri = s.uri)"""
    )
    return {dag_id: f"an event of {uri} that came by an alias waits in its queue" for dag_id, uri in rows}
