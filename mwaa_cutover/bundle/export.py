"""Write the history of some DAGs into a bundle, from one snapshot."""

from mwaa_cutover.bundle import tables
from mwaa_cutover.bundle.container import BundleWriter
from mwaa_cutover.bundle.convert import Converter, Readers
from mwaa_cutover.bundle.database import Database
from mwaa_cutover.bundle.messages import NO_DAG
from mwaa_cutover.bundle.scope import in_scope, rows_of_runs
from mwaa_cutover.bundle.tables import Table
from mwaa_cutover.model.records import AUTOMATED, FINISHED


class HistoryExport:
    """Call `find_changes` first."""

    def __init__(self, db: Database, bundle: BundleWriter, readers: Readers) -> None:
        self._db, self._schema, self._bundle, self._readers = db, db.schema, bundle, readers

    def write(self, days: float | None, *, is_fenced: bool) -> None:
        """`days` limits how far back a DAG's first copy goes. Only a fenced group's open runs travel."""
        since = "'-infinity'" if days is None else f"now() - {float(days)} * interval '1 day'"
        self._choose_runs(since, is_fenced=is_fenced)
        with self._bundle.originals() as keep:
            converter = Converter(self._db, self._readers, keep)
            self._write_runs(converter.confs())
            for table in (tables.TASK, *tables.TASK_DETAILS):
                self._write_task_rows(table, converter)
            self._copy(tables.XCOM, f"{converter.xcoms()} t", run="t.run")
        self._copy(tables.CONF, "plain_conf t WHERE t.conf IS NOT NULL", conf_digest="t.conf_digest", conf="t.conf")
        if is_fenced:
            self._write_time_left()
        self._write_events(since)
        self._write_audit_log(since, is_fenced=is_fenced)

    def _choose_runs(self, since: str, *, is_fenced: bool) -> None:
        schema, date = self._schema, f"r.{self._schema.logical_date}"

        def latest(condition: str, order: str = date) -> str:
            return (
                f"(SELECT r.id FROM dag_run r WHERE r.dag_id = d.dag_id AND {condition} ORDER BY {order} DESC LIMIT 1)"
            )

        ours = in_scope(self._db, "r")
        last_scheduled = latest(f"r.run_type IN {AUTOMATED} AND {date} IS NOT NULL")
        # Whatever the limit, a first copy has the runs that the DAG's next ones depend on: for their date, for
        # `depends_on_past`, for the events they get, and for dates that manual runs have taken.
        self._db.temporary(
            "scope_run",
            f"""SELECT r.id AS run, r.dag_id, r.run_id FROM dag_run r WHERE {ours} AND r.id IN (
                  SELECT r.id FROM dag_run r JOIN scope_dag d USING (dag_id)
                  WHERE {not is_fenced} AND {ours} AND d.max_age IS NULL AND {schema.moment("r")} >= {since}
                  UNION ALL SELECT r.id FROM dag_run r JOIN changed_run USING (dag_id, run_id)
                  UNION ALL SELECT r.id FROM dag_run r JOIN scope_dag USING (dag_id)
                  WHERE r.state IN ('queued', 'running')
                  UNION ALL SELECT {last_scheduled} FROM scope_dag d
                  UNION ALL SELECT {latest(f"{date} IS NOT NULL")} FROM scope_dag d WHERE d.max_age IS NULL
                  UNION ALL SELECT {latest(f"r.run_type = '{schema.asset}_triggered'", schema.moment("r"))}
                  FROM scope_dag d WHERE d.max_age IS NULL
                  UNION ALL SELECT r.id FROM scope_dag d JOIN dag_run l ON l.id = {last_scheduled}
                  JOIN dag_run r ON r.dag_id = d.dag_id AND {date} > l.{schema.logical_date} WHERE d.max_age IS NULL
                ) AND (r.state IN {FINISHED} OR {is_fenced}) AND NOT {schema.is_placeholder("r")}""",
        )

    def _write_runs(self, conf_digest: str) -> None:
        self._copy(
            tables.RUN,
            rows_of_runs(self._db, "dag_run"),
            run="s.run",
            run_type=self._schema.run_type("t"),
            logical_date=f"t.{self._schema.logical_date}",
            run_after=self._schema.run_after("t"),
            conf_digest=conf_digest,
            is_copy=self._schema.is_copy("t"),
        )
        self._copy(tables.RUN_NOTE, "scope_run s JOIN dag_run_note t ON t.dag_run_id = s.run", run="s.run")

    def _write_time_left(self) -> None:
        self._copy(
            tables.DEADLINE,
            """scope_run s JOIN task_instance t USING (dag_id, run_id)
               WHERE t.state IS NULL AND t.trigger_timeout > now()""",
            run="s.run",
            **{name: f"t.{name}" for name in ("task_id", "map_index", "trigger_timeout")},
        )
        self._copy(
            tables.FIRST_POKE,
            f"""scope_run s JOIN task_instance i USING (dag_id, run_id)
                JOIN task_reschedule t ON {self._schema.reschedules_of("i", "t")}
                WHERE i.state IN ('up_for_reschedule', 'scheduled') GROUP BY 1, 2, 3""",
            run="s.run",
            task_id="i.task_id",
            map_index="i.map_index",
            start_date="min(t.start_date)",
        )

    def _write_events(self, since: str) -> None:
        asset = self._schema.asset
        consumed = f"scope_run s JOIN dagrun_{asset}_event t ON t.dag_run_id = s.run"
        produced_by = "(s.dag_id, s.run_id) = (t.source_dag_id, t.source_run_id)"
        self._copy(
            tables.EVENT,
            f"""(SELECT c.id FROM changed_event c JOIN {asset}_event e USING (id)
                 WHERE e.timestamp >= {since} OR NOT EXISTS (SELECT FROM dagrun_{asset}_event l
                   JOIN dag_run r ON r.id = l.dag_run_id WHERE l.event_id = c.id AND r.dag_id = c.dag_id)
                 UNION SELECT t.event_id FROM {consumed}
                 UNION SELECT t.id FROM {asset}_event t JOIN scope_run s ON {produced_by}) chosen
                JOIN {asset}_event t USING (id) JOIN {asset} a ON a.id = t.{asset}_id
                LEFT JOIN scope_run s ON {produced_by}""",
            event="t.id",
            run="s.run",
            uri="a.uri",
        )
        self._copy(tables.CONSUMED, consumed, run="s.run", event="t.event_id")
        self._copy(
            tables.QUEUE,
            f"""{asset}_dag_run_queue t JOIN scope_dag d ON d.dag_id = t.target_dag_id
                JOIN {asset} a ON a.id = t.{asset}_id""",
            uri="a.uri",
        )

    def _write_audit_log(self, since: str, *, is_fenced: bool) -> None:
        # While DAGs are paused, only what the index on time finds is looked at; the copy ahead has taken the rest.
        earliest = "now() - interval '1 day'" if is_fenced else "'-infinity'"
        has_no_dag = self._db.value("SELECT %(name)s IN (SELECT dag_id FROM scope_dag)", name=NO_DAG)
        self._copy(
            tables.AUDIT,
            f"""log t JOIN scope_dag d ON d.dag_id = coalesce(t.dag_id, '{NO_DAG}') WHERE t.dttm >= {earliest}
                AND ({in_scope(self._db, "t")} OR {has_no_dag} AND t.dag_id IS NULL)
                AND (d.max_age IS NULL AND t.dttm >= {since} OR age(t.xmin) BETWEEN 0 AND d.max_age)""",
            logical_date=f"t.{self._schema.logical_date}",
        )

    def _write_task_rows(self, table: Table, converter: Converter) -> None:
        if table.name == "task_instance_note":
            source = f"scope_run s {self._schema.join_task_notes('s')}"
            self._copy(table, source, run="s.run", task_id="i.task_id", map_index="i.map_index")
        elif self._schema.has(table.name):
            digests = (
                {"executor_config": converter.executor_configs(table.name)}
                if "executor_config" in table.columns
                else {}
            )
            self._copy(table, rows_of_runs(self._db, table.name), run="s.run", **digests)

    def _copy(self, table: Table, source: str, **expressions: str) -> int:
        """Columns without an expression are read by name from `t`."""
        present = self._schema.columns.get(table.name.replace("asset", self._schema.asset), {})
        selected = [expressions.get(name, f"t.{name}" if name in present else "NULL") for name in table.columns]
        with self._bundle.stream(table.name) as sink:
            return self._db.copy_out(f"SELECT {', '.join(selected)} FROM {source}", sink)
