"""Keep PostgreSQL's plans sound while a load outgrows the statistics of a nearly empty database."""

from collections.abc import Mapping

from mwaa_cutover.bundle.database import Database

_FEW_ROWS, _MANY_ROWS = 100, 1_000
_THOROUGHLY = "SET LOCAL default_statistics_target TO DEFAULT"


def prepare_key_checks(db: Database, parent: str, added_rows: int) -> None:
    """Call after adding rows to `dag_run` or `task_instance`, before adding those that refer to them.

    Each check of a foreign key is a query. Where the statistics say that a DAG has about one run, an index on `dag_id`
    alone looks as good as the key, and a load's time grows with the square of its runs.
    """
    # A plan for given values would take a DAG that the statistics do not list for one without runs.
    db.execute("SET LOCAL plan_cache_mode = force_generic_plan; DISCARD PLANS")
    if added_rows < _FEW_ROWS:
        return
    key = ["dag_id", "run_id", *(["task_id"] if parent == "task_instance" else [])]
    unknown_values = " AND ".join(f"{column} = (SELECT ''::text)" for column in key)
    plan = db.rows(f"EXPLAIN SELECT ctid FROM {parent} WHERE {unknown_values}")
    # Only where needed, because ANALYZE's lock lasts until the commit, and the next load that needs it must wait.
    # That lock holds up none of Airflow's reads and writes.
    if any("Filter" in line and "run_id" in line for (line,) in plan):
        with db.waiting_for_other_loads():
            db.execute(f"{_THOROUGHLY}; ANALYZE {parent} ({', '.join(key)})")


def analyze_outgrown(db: Database, added_rows: Mapping[str, int]) -> None:
    """Until autovacuum comes by, Airflow's own queries would read these tables from end to end every second."""
    for table in ("dag_run", "task_instance"):
        if (added := added_rows.get(table, 0)) < _MANY_ROWS:
            continue
        if added > 2 * db.value(f"SELECT reltuples FROM pg_class WHERE oid = '{table}'::regclass"):
            db.execute(f"{_THOROUGHLY}; ANALYZE (SKIP_LOCKED) {table}")
