"""A checksum of each run's content, which is the same for a run and its copy on any two versions."""

from collections.abc import Mapping
from functools import partial

from mwaa_cutover.bundle.changes import find_changes
from mwaa_cutover.bundle.convert import Converter, Readers
from mwaa_cutover.bundle.database import Database
from mwaa_cutover.bundle.scope import in_scope, rows_of_runs
from mwaa_cutover.model.copies import RUN, TASKS, XCOMS, RunSum
from mwaa_cutover.model.records import AUTOMATED, FINISHED

# The columns that every supported version has.
_TRY = """t.task_id, t.map_index, t.state, t.start_date, t.end_date, t.queued_dttm, t.duration,
    coalesce(t.try_number, 0), coalesce(t.max_tries, -1), t.hostname, t.unixname, t.pool, t.pool_slots, t.queue,
    t.priority_weight, t.operator, t.custom_operator_name, t.pid"""


def run_checksums(
    db: Database, readers: Readers, checkpoints: Mapping[str, int | None], with_tries: bool
) -> dict[str, list[RunSum]]:
    schema = db.schema
    find_changes(db, checkpoints)
    db.temporary(
        "scope_run",
        f"""SELECT r.id AS run, r.dag_id, r.run_id FROM dag_run r
            WHERE {in_scope(db, "r")} AND NOT {schema.is_placeholder("r")}""",
    )
    converter = Converter(db, readers, lambda *_: None)
    conf, xcoms = converter.confs(), converter.xcoms()
    rows_of = partial(rows_of_runs, db)
    # Each part: where its rows are, what counts of them, and when Airflow last wrote each.
    parts = {
        RUN: (
            f"{rows_of('dag_run')} LEFT JOIN plain_conf c ON c.conf_digest = {conf}",
            f"""t.state, t.start_date, t.end_date, c.conf::jsonb,
                CASE WHEN t.run_type IN {AUTOMATED} THEN (t.data_interval_start, t.data_interval_end) END""",
            "t.updated_at",
        ),
        TASKS: (rows_of("task_instance"), _TRY, "t.updated_at"),
        XCOMS: (
            f"scope_run s JOIN {xcoms} t USING (run)",
            "t.task_id, t.map_index, t.key, t.value::jsonb",
            "t.timestamp",
        ),
        "run note": ("scope_run s JOIN dag_run_note t ON t.dag_run_id = s.run", "t.content", "t.updated_at"),
        "task notes": (
            f"scope_run s {schema.join_task_notes('s')}",
            "i.task_id, i.map_index, t.content",
            "t.updated_at",
        ),
        "map lengths": (rows_of("task_map"), "t.task_id, t.map_index, t.length", "NULL::timestamptz"),
    }
    if with_tries:
        parts["earlier tries"] = (rows_of("task_instance_history"), _TRY, "t.updated_at")
    sums = " UNION ALL ".join(
        f"""SELECT s.run, '{name}' AS part, sum(hashtextextended(ROW({content})::text, 0)) AS total,
                   max({written}) AS written
            FROM {source} GROUP BY 1"""
        for name, (source, content, written) in parts.items()
    )
    found: dict[str, list[RunSum]] = {dag_id: [] for dag_id in checkpoints}
    for dag_id, *fields in db.rows(
        f"""SELECT r.dag_id, r.run_id, {schema.moment("r")}, {schema.is_copy("r")}, r.state IN {FINISHED},
                   d.max_age IS NOT NULL AND c.run_id IS NULL, summed.written, summed.parts,
                   {schema.run_type("r")}, r.start_date, r.end_date
            FROM (SELECT run, max(written) AS written, json_object_agg(part, total) AS parts
                  FROM ({sums}) s GROUP BY 1) summed
            JOIN dag_run r ON r.id = summed.run JOIN scope_dag d USING (dag_id)
            LEFT JOIN (SELECT DISTINCT dag_id, run_id FROM changed_run) c USING (dag_id, run_id)"""
    ):
        found[dag_id].append(RunSum(*fields))
    return found
