"""One transaction on a metadata database, and the names that this Airflow version gives things."""

import io
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import islice
from typing import IO, TYPE_CHECKING, Any

from mwaa_cutover.bundle.messages import PLACEHOLDER_CONF
from mwaa_cutover.bundle.values import copy_line
from mwaa_cutover.errors import CutoverError

if TYPE_CHECKING:
    from psycopg2.extensions import cursor as Cursor
    from sqlalchemy.engine import Engine

# `dag_run.creating_job_id` of a run that was carried from the other side. Real job ids are positive.
COPY_JOB_ID = -1
_LIMIT_LOCK_WAITS = "SET LOCAL lock_timeout = '30s'"
_ROWS_AT_ONCE = 200
_MAX_AGE = 2**31 - 1


@dataclass(frozen=True)
class Schema:
    columns: Mapping[str, Mapping[str, str]]  # table, column, type
    mandatory: frozenset[tuple[str, str]]  # the columns that take neither NULL nor a default

    def has(self, table: str, column: str | None = None) -> bool:
        return table in self.columns and (column is None or column in self.columns[table])

    @cached_property
    def is_airflow_3(self) -> bool:
        return self.has("dag_run", "run_after")

    @property
    def asset(self) -> str:
        return "asset" if self.is_airflow_3 else "dataset"

    @property
    def logical_date(self) -> str:
        return "logical_date" if self.is_airflow_3 else "execution_date"

    def moment(self, run: str) -> str:
        """A run is known on both sides by its DAG and this, never by its run id."""
        return f"coalesce({run}.logical_date, {run}.run_after)" if self.is_airflow_3 else f"{run}.execution_date"

    def run_after(self, run: str) -> str:
        if self.is_airflow_3:
            return f"{run}.run_after"
        # Airflow 3 gives a run the events since the previous run's `run_after`; Airflow 2, since its logical date.
        return f"""CASE WHEN {run}.run_type = 'dataset_triggered' THEN {run}.execution_date
                        ELSE coalesce({run}.data_interval_end, {run}.execution_date) END"""

    def run_type(self, run: str) -> str:
        return f"replace({run}.run_type, 'dataset_', 'asset_')"

    def is_placeholder(self, run: str) -> str:
        return f"({run}.conf -> '{PLACEHOLDER_CONF}') IS NOT NULL" if self.is_airflow_3 else "false"

    def is_copy(self, run: str) -> str:
        return f"({run}.creating_job_id IS NOT DISTINCT FROM {COPY_JOB_ID} OR {self.is_placeholder(run)})"

    def join_task_notes(self, run: str) -> str:
        """SQL that joins a run's tasks as `i`, and their notes as `t`."""
        same = "(t.dag_id, t.run_id, t.task_id, t.map_index) = (i.dag_id, i.run_id, i.task_id, i.map_index)"
        same = "t.ti_id = i.id" if self.has("task_instance_note", "ti_id") else same
        return f"""JOIN task_instance i ON (i.dag_id, i.run_id) = ({run}.dag_id, {run}.run_id)
                   JOIN task_instance_note t ON {same}"""

    def reschedules_of(self, task: str, reschedule: str) -> str:
        if self.has("task_reschedule", "ti_id"):
            return f"{reschedule}.ti_id = {task}.id"
        key = "({0}.dag_id, {0}.run_id, {0}.task_id, {0}.map_index)".format
        return f"{key(reschedule)} = {key(task)} AND {reschedule}.try_number = {self.current_try(task)}"

    def current_try(self, task: str) -> str:
        """Of a task that is waiting for its next poke. Before 2.10, Airflow stores one less."""
        return f"{task}.try_number" + ("" if self.has("task_instance_history") else " + 1")

    def current_version(self, dag_id: str) -> str:
        if not self.is_airflow_3:
            return "NULL::uuid"
        return f"(SELECT v.id FROM dag_version v WHERE v.dag_id = {dag_id} ORDER BY v.version_number DESC LIMIT 1)"


class Database:
    def __init__(self, cursor: "Cursor", schema: Schema | None) -> None:
        self._cursor = cursor
        self.execute(
            "SET LOCAL TIME ZONE 'UTC'; SET LOCAL DateStyle = ISO;"
            f"SET LOCAL statement_timeout = 0; {_LIMIT_LOCK_WAITS}; SET LOCAL jit = off;"
            "SET LOCAL work_mem = '32MB'; SET LOCAL extra_float_digits = 1; SET LOCAL random_page_cost = 1.1;"
            "SET LOCAL default_statistics_target = 10"  # enough for our temporary tables
        )
        self.schema = schema or self._read_schema()

    def execute(self, sql: str, **values: Any) -> int:
        self._cursor.execute(sql, values or None)
        return self._cursor.rowcount

    def rows(self, sql: str, **values: Any) -> list[tuple[Any, ...]]:
        self.execute(sql, **values)
        return self._cursor.fetchall()

    def each(self, sql: str, **values: Any) -> Iterator[tuple[Any, ...]]:
        """Rows a few at a time, for values that may be large."""
        with self._cursor.connection.cursor(name="mwaa_cutover_each") as cursor:
            cursor.itersize = _ROWS_AT_ONCE
            cursor.execute(sql, values or None)
            yield from cursor

    def value(self, sql: str, **values: Any) -> Any:
        return self.rows(sql, **values)[0][0]

    def literal(self, value: Any) -> str:
        return self._cursor.mogrify("%s", [value]).decode()

    @contextmanager
    def waiting_for_other_loads(self) -> Iterator[None]:
        self.execute("SET LOCAL lock_timeout = '1h'")
        yield
        self.execute(_LIMIT_LOCK_WAITS)

    def now(self) -> datetime:
        moment: datetime = self.value("SELECT clock_timestamp()")
        return moment

    def checkpoint(self) -> int:
        """Every change that this statement cannot see has a transaction id of at least this."""
        return int(self.value("SELECT txid_snapshot_xmin(txid_current_snapshot())"))

    def age_of(self, checkpoint: int | None) -> int | None:
        """The greatest `age(xmin)` of a row that has changed since then. None if every row must be taken to have."""
        if checkpoint is None:
            return None
        age: int = self._transaction_id - checkpoint
        return age if 0 <= age < _MAX_AGE else None

    @cached_property
    def _transaction_id(self) -> int:
        return int(self.value("SELECT txid_current()"))

    def temporary(self, name: str, query: str, **values: Any) -> int:
        count = self.execute(f"CREATE TEMP TABLE {name} ON COMMIT DROP AS {query}", **values)
        self.execute(f"ANALYZE {name}")
        return count

    def copy_out(self, query: str, sink: IO[bytes]) -> int:
        self._cursor.copy_expert(f"COPY ({query}) TO STDOUT", sink)
        return self._cursor.rowcount

    def copy_in(self, table: str, source: IO[bytes]) -> None:
        self._cursor.copy_expert(f"COPY {table} FROM STDIN", source, size=1024 * 1024)

    def fill(self, table: str, rows: Iterable[Iterable[object]]) -> None:
        """A few at a time, so that they may come from `each`."""
        lines = map(copy_line, rows)
        while batch := b"".join(islice(lines, _ROWS_AT_ONCE)):
            self.copy_in(table, io.BytesIO(batch))

    def _read_schema(self) -> Schema:
        columns: dict[str, dict[str, str]] = {}
        mandatory = set()
        for table, column, kind, is_mandatory in self.rows(
            """SELECT c.relname, a.attname, format_type(a.atttypid, a.atttypmod),
                      a.attnotnull AND NOT a.atthasdef AND a.attidentity = ''
               FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid
               WHERE c.relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = 'dag_run'::regclass)
                 AND c.relkind IN ('r', 'p') AND a.attnum > 0 AND NOT a.attisdropped"""
        ):
            columns.setdefault(table, {})[column] = kind
            mandatory |= {(table, column)} if is_mandatory else set()
        return Schema(columns, frozenset(mandatory))


class Connector:
    def __init__(self, engine: "Engine") -> None:
        self._engine = engine
        self._schema: Schema | None = None

    @contextmanager
    def transaction(self, *, commit: bool = False) -> Iterator[Database]:
        """Without `commit`, the transaction sees one snapshot throughout and is rolled back."""
        import psycopg2

        connection: Any = self._engine.raw_connection()
        try:
            cursor = connection.cursor()
            cursor.execute(f"SET TRANSACTION ISOLATION LEVEL {'READ COMMITTED' if commit else 'REPEATABLE READ'}")
            database = Database(cursor, self._schema)
            self._schema = database.schema
            yield database
            if commit:
                connection.commit()
        except psycopg2.Error as error:
            # The rest of PostgreSQL's message quotes rows, which may hold secrets.
            raise CutoverError(f"PostgreSQL said: {error.diag.message_primary or type(error).__name__}") from None
        finally:
            connection.close()
