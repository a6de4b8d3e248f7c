"""Tell the rows that a clean-up has removed from those that a person has deleted. Neither leaves a record of each row.

A clean-up takes a DAG's oldest rows, and only old ones. A person takes any, and the audit log shows that someone did.
"""

from collections.abc import Collection

from mwaa_cutover.bundle.database import Database
from mwaa_cutover.model.copies import Retention
from mwaa_cutover.model.records import FINISHED

# As the UI, the REST API and the command line of each version name them in the audit log.
_DB_CLEAN = "cli_cleanup_tables"
_DAG_DELETED = r"^((api|ui)\.)?(delete|delete_dag|cli_dag_delete)$"
_DELETED_BY_HAND = {
    "dag_run": r"delete_dag_run|bulk_dag_runs|dagrun\.(mul)?delete",
    "task_instance": r"delete_task_instance|bulk_task_instances|taskinstance\.(mul)?delete",
    "xcom": r"delete_xcom|xcom\.(mul)?delete",
}


def read_retention(db: Database, dag_ids: Collection[str]) -> dict[str, Retention]:
    db.temporary(
        "removal",
        f"""SELECT dttm, dag_id, event, {"run_id" if db.schema.has("log", "run_id") else "NULL::text AS run_id"}
            FROM log WHERE (dag_id = ANY(%(ids)s) OR dag_id IS NULL) AND event ~ 'delete|bulk|cleanup'""",
        ids=list(dag_ids),
    )
    parsed_at = "(SELECT created_at FROM dag_version WHERE dag_id = d.dag_id AND version_number = 1)"
    # Deleting a whole DAG counts as a clean-up: the other side then has the only copy of its history.
    dag_began = f"""greatest({parsed_at if db.schema.is_airflow_3 else "NULL"},
        (SELECT max(dttm) FROM removal WHERE dag_id = d.dag_id AND event ~ %(gone)s))"""
    is_old_before = f"greatest(now() - interval '1 day', (SELECT max(dttm) FROM removal WHERE event = '{_DB_CLEAN}'))"
    # `airflow db clean` keeps each DAG's last run that is not manual, however old.
    runs = f"""(SELECT dag_id, start_date AS at FROM (
                  SELECT dag_id, start_date, state,
                         max(start_date) FILTER (WHERE run_type <> 'manual') OVER (PARTITION BY dag_id) AS kept
                  FROM dag_run) r WHERE state IN {FINISHED} AND start_date IS DISTINCT FROM kept)"""
    rows = {
        "dag_run": runs,
        "task_instance": "(SELECT dag_id, start_date AS at FROM task_instance)",
        "xcom": "(SELECT dag_id, timestamp AS at FROM xcom)",
    }
    # Where people have deleted too, age alone proves nothing. A clean-up would have taken other DAGs' rows as well,
    # all but a few stragglers.
    limits = [
        f"""least((SELECT min(at) FROM {rows[table]} t WHERE t.dag_id = d.dag_id), greatest({dag_began}, least(
              {is_old_before},
              CASE WHEN EXISTS (SELECT FROM removal WHERE coalesce(dag_id, d.dag_id) = d.dag_id AND event ~ %({table})s)
              THEN (SELECT percentile_disc(0.01) WITHIN GROUP (ORDER BY at) FROM {rows[table]} t) END)))"""
        for table in _DELETED_BY_HAND
    ]
    found = db.rows(
        f"""SELECT d.dag_id, {", ".join(limits)},
                   (SELECT coalesce(json_object_agg(run_id, dttm ORDER BY dttm), '{{}}') FROM removal
                    WHERE dag_id = d.dag_id AND run_id IS NOT NULL AND event ~ %(any)s)
            FROM unnest(%(ids)s::text[]) AS d (dag_id)""",
        ids=list(dag_ids),
        gone=_DAG_DELETED,
        any="|".join(_DELETED_BY_HAND.values()),
        **_DELETED_BY_HAND,
    )
    return {dag_id: Retention(*fields) for dag_id, *fields in found}
