"""Put confs, executor configs and XComs into the JSON form that a bundle holds.

The rows are those of the runs in `scope_run`. Python sees each distinct pickle once, and only the XComs that PostgreSQL
cannot pass on as they are.
"""

from collections.abc import Callable
from dataclasses import dataclass

from mwaa_cutover.bundle.classes import might_hold_classes
from mwaa_cutover.bundle.container import Keep
from mwaa_cutover.bundle.database import Database
from mwaa_cutover.bundle.scope import rows_of_runs
from mwaa_cutover.bundle.values import IS_PLAIN_FUNCTION, storable_json

ToJson = Callable[[bytes], str | bytes]
_XCOM_KEY = "(dag_run_id, task_id, map_index, key)"


@dataclass(frozen=True)
class Readers:
    """They come from the Airflow that wrote the bytes."""

    pickled_dict: ToJson
    xcom: ToJson


class Converter:
    """`on_change` gets each value that was altered or left out."""

    def __init__(self, db: Database, readers: Readers, on_change: Keep) -> None:
        self._db, self._readers, self._on_change = db, readers, on_change
        db.execute(IS_PLAIN_FUNCTION)
        db.execute("CREATE TEMP TABLE plain_conf (conf_digest text, conf text) ON COMMIT DROP")

    def confs(self) -> str:
        """Fills `plain_conf`. Returns SQL for the digest of run `t`'s conf."""
        source = rows_of_runs(self._db, "dag_run")
        if not self._db.schema.is_airflow_3:
            return self._pickles("conf", source, "t.conf IS NOT NULL")
        digest = "encode(sha256(convert_to(t.conf::text, 'UTF8')), 'hex')"
        distinct = f"SELECT DISTINCT ON (1) {digest}, t.conf::text"
        has_classes = might_hold_classes("t.conf::text")
        self._db.execute(f"INSERT INTO plain_conf {distinct} FROM {source} WHERE NOT {has_classes}")
        rows = self._db.each(f"{distinct}, t.dag_id, t.run_id FROM {source} WHERE {has_classes}")
        self._db.fill(
            "plain_conf",
            ([found, self._convert(f"conf in {dag} {run}", text.encode(), bytes)] for found, text, dag, run in rows),
        )
        return digest

    def executor_configs(self, table: str) -> str:
        """Adds to `plain_conf`. Returns SQL for the digest of task `t`'s config, NULL for the usual empty one."""
        return self._pickles("executor_config", rows_of_runs(self._db, table), "length(t.executor_config) > 5")

    def xcoms(self) -> str:
        """SQL for the XComs, with `value` as JSON text."""
        source = rows_of_runs(self._db, "xcom")
        columns = "t.dag_run_id AS run, t.task_id, t.map_index, t.key, t.timestamp"
        if self._db.schema.is_airflow_3:
            as_text, is_odd = "t.value::text", might_hold_classes("t.value::text")
            as_bytes = f"convert_to({as_text}, 'UTF8')"
        else:
            as_text, is_odd, as_bytes = "convert_from(t.value, 'UTF8')", "NOT pg_temp.is_plain(t.value)", "t.value"
        # OFFSET 0 keeps the check from being pushed down to the XComs of other runs.
        self._db.temporary(
            "odd_xcom",
            f"SELECT {_XCOM_KEY[1:-1]} FROM (SELECT t.* FROM {source} OFFSET 0) t WHERE {is_odd}",
        )
        self._db.execute(
            f"CREATE TEMP TABLE mended_xcom ON COMMIT DROP AS SELECT {columns}, '' AS value FROM xcom t LIMIT 0"
        )
        rows = self._db.each(
            f"SELECT {columns}, t.dag_id, t.run_id, {as_bytes} FROM odd_xcom JOIN xcom t USING {_XCOM_KEY}"
        )
        self._db.fill(
            "mended_xcom",
            (
                [run, task_id, index, key, at, text]
                for run, task_id, index, key, at, dag_id, run_id, stored in rows
                for item in [f"XCom {key} of {dag_id} {run_id} {task_id}" + (f"[{index}]" if index >= 0 else "")]
                if (text := self._convert(item, bytes(stored), self._readers.xcom)) is not None
            ),
        )
        return f"""(SELECT {columns}, {as_text} AS value
                    FROM {source} LEFT JOIN odd_xcom o USING {_XCOM_KEY} WHERE o.key IS NULL
                    UNION ALL SELECT * FROM mended_xcom)"""

    def _pickles(self, column: str, source: str, condition: str) -> str:
        digest = f"CASE WHEN {condition} THEN encode(sha256(t.{column}), 'hex') END"
        rows = self._db.each(
            f"""SELECT DISTINCT ON (1) {digest}, t.{column}, t.dag_id, t.run_id FROM {source}
                WHERE {condition} AND NOT EXISTS (SELECT FROM plain_conf WHERE conf_digest = {digest})"""
        )
        self._db.fill(
            "plain_conf",
            (
                [
                    found,
                    self._convert(
                        f"{column} in {dag_id} {run_id}, and wherever it recurs",
                        bytes(stored),
                        self._readers.pickled_dict,
                    ),
                ]
                for found, stored, dag_id, run_id in rows
            ),
        )
        return digest

    def _convert(self, item: str, stored: bytes, read: ToJson) -> str | None:
        text: str | None
        try:
            text, changes = storable_json(read(stored))
            reason = "; ".join(sorted(changes))
        except Exception as error:  # a pickle can raise anything
            text, reason = None, f"not carried: it has no JSON form ({type(error).__name__})"
        if reason:
            self._on_change(item, reason, stored)
        return text
