"""SQL for the rows of the DAGs in `scope_dag`, and of the runs in `scope_run`.

From a join alone, PostgreSQL may read a whole table for each shard. Given the DAGs by name, it reads only theirs.
"""

from mwaa_cutover.bundle.database import Database

_SAME_RUN = {"dag_run": "t.id = s.run", "xcom": "t.dag_run_id = s.run"}


def in_scope(db: Database, row: str) -> str:
    dag_ids = [dag_id for (dag_id,) in db.rows("SELECT dag_id FROM scope_dag")]
    return f"{row}.dag_id = ANY({db.literal(dag_ids)})"


def rows_of_runs(db: Database, table: str) -> str:
    """Joins the runs as `s`, and their rows of this table as `t`."""
    same_run = _SAME_RUN.get(table, "(t.dag_id, t.run_id) = (s.dag_id, s.run_id)")
    return f"scope_run s JOIN {table} t ON {same_run} AND {in_scope(db, 't')}"
