"""Which rows changed since a checkpoint.

A checkpoint is a transaction id. Unlike `updated_at`, it needs no clock and misses nothing: marking or clearing a
task leaves its run's row alone, but gives the task's own row a new `xmin`.
"""

from collections.abc import Mapping

from mwaa_cutover.bundle.database import Database
from mwaa_cutover.bundle.scope import in_scope
from mwaa_cutover.model.copies import Repair

LATEST_RUNS = 25
# In the audit log's names for what a person does to a run, a task or an XCom.
_EDITS = "clear|delete|success|failed|skipped|(patch|update|set|post)_(task|dag_run|xcom)|bulk|[.]edit"


def find_changes(db: Database, checkpoints: Mapping[str, int | None], *, is_fenced: bool = False) -> dict[str, str]:
    """Fill `scope_dag`, `changed_run` and `changed_event`. Returns, by DAG, a digest that any further change alters.

    Reading every task row takes time that grows with history. So for a fenced group, which was copied in full a moment
    before, only the tasks of its latest runs are read. Its inventory and the audit log stand in for the older ones.
    """
    ages = [db.age_of(checkpoint) for checkpoint in checkpoints.values()]
    db.temporary(
        "scope_dag",
        "SELECT * FROM unnest(%(ids)s::text[], %(ages)s::int[]) AS given (dag_id, max_age)",
        ids=list(checkpoints),
        ages=ages,
    )
    oldest = max((age for age in ages if age is not None), default=-1)

    # The constant bound lets the scan drop old rows before any join.
    is_recent = f"age({{0}}.xmin) BETWEEN 0 AND {oldest} AND age({{0}}.xmin) <= d.max_age".format

    def changed(source: str, owner: str = "t") -> str:
        return f"""SELECT d.dag_id, {owner}.run_id, t.xmin::text::bigint AS version FROM {source}
                   JOIN scope_dag d ON d.dag_id = {owner}.dag_id
                   WHERE {oldest} >= 0 AND {in_scope(db, owner)} AND {is_recent("t")}"""

    runs, of_runs = "dag_run r", ""
    if is_fenced:
        db.temporary(
            "latest_run",
            f"""SELECT r.* FROM scope_dag d, LATERAL (SELECT id, dag_id, run_id FROM dag_run WHERE dag_id = d.dag_id
                ORDER BY {db.schema.logical_date} DESC, id DESC LIMIT {LATEST_RUNS}) r""",
        )
        runs, of_runs = "latest_run r", "JOIN latest_run r USING (dag_id, run_id)"
    sources = [
        changed("dag_run t"),
        changed(f"task_instance t {of_runs}"),
        changed(f"{runs} JOIN xcom t ON t.dag_run_id = r.id"),
        changed(f"{runs} JOIN dag_run_note t ON t.dag_run_id = r.id", "r"),
        changed(f"{runs} {db.schema.join_task_notes('r')}", "r"),
    ]
    db.temporary("changed_run", " UNION ALL ".join(sources))
    asset = db.schema.asset
    db.temporary(
        "changed_event",
        f"""SELECT d.dag_id, e.id, e.xmin::text::bigint AS version
            FROM scope_dag d JOIN dag_schedule_{asset}_reference c USING (dag_id)
            JOIN {asset}_event e USING ({asset}_id)
            WHERE d.max_age IS NULL OR {is_recent("e")}""",
    )
    digests = db.rows(
        f"""SELECT dag_id, count(*) || '-' || sum(version)
            FROM (SELECT dag_id, version FROM changed_run UNION ALL SELECT dag_id, version FROM changed_event
                  UNION ALL SELECT dag_id, l.id FROM log l JOIN scope_dag d USING (dag_id)
                  WHERE l.dttm > now() - interval '1 hour' AND l.event ~ '{_EDITS}' AND {is_recent("l")}) changed
            GROUP BY dag_id"""
    )
    return dict.fromkeys(checkpoints, "") | dict(digests)


def count_as_changed(db: Database, repairs: Mapping[str, Repair]) -> None:
    """Call after `find_changes`."""
    db.fill("changed_run", ([dag_id, run_id, 0] for dag_id, repair in repairs.items() for run_id in repair.resend))
