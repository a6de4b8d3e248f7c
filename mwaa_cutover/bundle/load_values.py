"""Give the staged XComs and confs the form in which this side's tasks can read them."""

from mwaa_cutover.bundle import tables
from mwaa_cutover.bundle.classes import might_hold_classes
from mwaa_cutover.bundle.database import Database
from mwaa_cutover.bundle.values import with_airflow_3_classes

_SCHEME = "'^[^ \"]+?://'"


def rename_classes(db: Database) -> None:
    """For Airflow 3."""
    db.execute("CREATE TEMP TABLE renamed (place tid, value text) ON COMMIT DROP")
    for table, column in ((tables.XCOM.staged, "value"), (tables.CONF.staged, "conf")):
        rows = db.each(f"SELECT ctid, {column} FROM {table} WHERE {might_hold_classes(column)}")
        db.fill("renamed", ([place, with_airflow_3_classes(text)] for place, text in rows))
        db.execute(
            f"UPDATE {table} s SET {column} = r.value FROM renamed r WHERE s.ctid = r.place; DELETE FROM renamed"
        )


def unquote_references(db: Database) -> None:
    """For Airflow 2 with a custom XCom backend. One that has stored bare URLs here, not JSON, gets those back bare."""
    db.execute(
        f"""UPDATE staged_xcom SET value = value::jsonb #>> '{{}}'
            WHERE left(value, 1) = '"' AND substring(substr(value, 2, 100) FROM {_SCHEME}) IN (
              SELECT substring(encode(substr(value, 1, 100), 'escape') FROM {_SCHEME}) FROM xcom
              WHERE dag_id IN (SELECT dag_id FROM scope_dag))"""
    )
