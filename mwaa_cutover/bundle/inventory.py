"""A cheap digest of a DAG's finished history, which shows whether anyone has deleted, cleared or marked any of it."""

from collections.abc import Mapping

from mwaa_cutover.bundle.database import Database
from mwaa_cutover.model.copies import Inventory
from mwaa_cutover.model.records import FINISHED


def take_inventories(db: Database, earlier: Mapping[str, Inventory | None]) -> dict[str, Inventory]:
    """Given an earlier inventory of a DAG, this covers the same runs, so the two are equal if those are unchanged."""
    bounds = {dag_id: (it.last_run, it.open_runs) for dag_id, it in earlier.items() if it}
    for dag_id, last_run, open_runs in db.rows(
        f"""SELECT d.dag_id, coalesce(max(r.id), 0),
                   coalesce(array_agg(r.id) FILTER (WHERE r.state NOT IN {FINISHED}), '{{}}')
            FROM unnest(%(ids)s::text[]) AS d (dag_id) LEFT JOIN dag_run r USING (dag_id) GROUP BY 1""",
        ids=list(earlier.keys() - bounds.keys()),
    ):
        bounds[dag_id] = last_run, open_runs
    given = {
        "ids": list(bounds),
        "last": [last_run for last_run, _ in bounds.values()],
        "open": [run for _, open_runs in bounds.values() for run in open_runs],
    }
    runs = """dag_run r JOIN unnest(%(ids)s::text[], %(last)s::int[]) AS d (dag_id, last_run) USING (dag_id)
              WHERE r.dag_id = ANY(%(ids)s)"""
    is_open = "r.id = ANY(%(open)s::int[])"
    db.temporary("left_out", f"SELECT r.dag_id, r.run_id FROM {runs} AND (r.id > d.last_run OR {is_open})", **given)
    covered = """t.dag_id = ANY(%(ids)s)
                 AND NOT EXISTS (SELECT FROM left_out l WHERE (l.dag_id, l.run_id) = (t.dag_id, t.run_id))"""
    # Airflow may write to a task's row just after it has ended, so only its state counts.
    digests = dict(
        db.rows(
            f"""SELECT dag_id, sum(total)::text FROM (
                  SELECT r.dag_id, sum(hashtext(concat(r.id, CASE WHEN NOT {is_open} THEN r.state END))) AS total
                  FROM {runs} AND r.id <= d.last_run GROUP BY 1
                  UNION ALL SELECT t.dag_id, sum(hashtext(concat(t.run_id, t.task_id, t.map_index, t.state)))
                  FROM task_instance t WHERE {covered} GROUP BY 1
                  UNION ALL SELECT t.dag_id, sum(hashtext(t.xmin::text)) FROM xcom t WHERE {covered} GROUP BY 1
                ) parts GROUP BY 1""",
            **given,
        )
    )
    return {dag_id: Inventory(*bounds[dag_id], digests.get(dag_id, "")) for dag_id in earlier}
