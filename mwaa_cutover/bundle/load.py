"""Load a bundle's runs and tasks. Loading the same bundle again changes nothing."""

import json
import pickle
import secrets
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mwaa_cutover.bundle import load_values, removal, run_ids, tables
from mwaa_cutover.bundle.container import BundleReader, Keep
from mwaa_cutover.bundle.convert import Readers
from mwaa_cutover.bundle.database import COPY_JOB_ID, Database
from mwaa_cutover.bundle.statistics import prepare_key_checks
from mwaa_cutover.bundle.tables import Table
from mwaa_cutover.errors import CutoverError
from mwaa_cutover.model.copies import RUN, TASKS, XCOMS, Repair
from mwaa_cutover.model.records import FINISHED, Note

_TASK_KEY = ("dag_id", "run_id", "task_id", "map_index")
_RUN_PROGRESS = ("state", "start_date", "end_date")
_TRY_PROGRESS = (*_RUN_PROGRESS, "max_tries", "duration")
_NULL_BECOMES = {"try_number": "0", "max_tries": "-1", "clear_number": "0"}


@dataclass(frozen=True)
class Host:
    """What a load needs to know of the Airflow that it runs in."""

    version: str
    readers: Readers
    has_xcom_backend: bool


def stage(db: Database, bundle: BundleReader) -> None:
    """Copy the bundle into temporary tables, which also checks all of it before anything is written."""
    db.execute(
        ";".join(
            f"CREATE TEMP TABLE {table.staged} ({', '.join(map(' '.join, table.columns.items()))}) ON COMMIT DROP"
            for table in tables.ALL
        )
    )
    for table in tables.ALL:
        if bundle.rows(table.name):
            db.copy_in(table.staged, bundle.stream(table.name))
        db.execute(f"ANALYZE {table.staged} ({next(iter(table.columns))})")
    db.temporary(
        "scope_dag",
        f"""SELECT d.dag_id, d.is_paused, {db.schema.current_version("d.dag_id")} AS version,
                   EXISTS (SELECT FROM dag_run WHERE dag_id = d.dag_id) AS has_runs
            FROM dag d WHERE d.dag_id = ANY(%(ids)s)""",
        ids=bundle.manifest["dag_ids"],
    )
    ready = {dag_id for (dag_id,) in db.rows("SELECT dag_id FROM scope_dag WHERE is_paused")}
    if others := sorted(set(bundle.manifest["dag_ids"]) - ready):
        raise CutoverError(f"History goes only to DAGs that are parsed and paused here, unlike {', '.join(others)}.")


class HistoryLoad:
    """Fills `run_map`, which ties each staged run to its row on this side."""

    def __init__(self, db: Database, bundle: BundleReader, host: Host) -> None:
        self._db, self._schema, self._bundle, self._host = db, db.schema, bundle, host
        self._named_after_end = run_ids.is_named_after_end(host.version)
        self.rows: Counter[str] = Counter()
        self.notes: list[Note] = []
        self.renamed: list[tuple[str, str, str]] = []

    def load(self, repairs: Mapping[str, Repair], keep: Keep) -> None:
        """`keep` gets each row that is deleted here."""
        self._drop_placeholders()
        removal.remove_runs(self._db, repairs, keep)
        self._match_runs()
        self._choose_parts_to_replace(repairs)
        self._drop_stale_xcoms()
        self._drop_expanded_tasks()
        removal.remove_rows(self._db, self._host.readers, keep)
        if self._schema.is_airflow_3:
            load_values.rename_classes(self._db)
        elif self._host.has_xcom_backend:
            load_values.unquote_references(self._db)
        self._pickle_confs()
        self._load_runs()
        prepare_key_checks(self._db, "dag_run", self.rows["dag_run"])
        self._load_run_notes()
        self._load_task_rows(tables.TASK)
        details = [table for table in (*tables.TASK_DETAILS, tables.XCOM) if self._bundle.rows(table.name)]
        if details:
            prepare_key_checks(self._db, "task_instance", self.rows["task_instance"])
        for table in details:
            self._load_task_rows(table)
        self._load_first_pokes()
        self._load_audit_log()

    def _drop_placeholders(self) -> None:
        """What api-only mode left here gives way to the runs that it stood for."""
        if self._schema.is_airflow_3:
            self._db.execute(
                f"""DELETE FROM dag_run r USING staged_dag_run s
                    WHERE (r.dag_id, r.logical_date) = (s.dag_id, s.logical_date)
                      AND {self._schema.is_placeholder("r")}"""
            )

    def _match_runs(self) -> None:
        db, moment = self._db, "coalesce(s.logical_date, s.run_after)"
        # Without `has_runs`, a first copy would search for each run in a table that other shards are filling.
        present = "SELECT * FROM dag_run WHERE d.has_runs AND dag_id = s.dag_id"
        dateless = f"UNION ALL {present} AND logical_date IS NULL AND run_id = s.run_id"
        db.temporary(
            "run_map",
            f"""SELECT s.run, s.dag_id, s.run_id AS source_run_id, d.version, d.has_runs, r.id,
                       coalesce(r.run_id, {run_ids.target_id("s", named_after_end=self._named_after_end)}) AS run_id,
                       r.id IS NULL AS is_new, r.creating_job_id IS NOT DISTINCT FROM {COPY_JOB_ID} AS is_copy,
                       s.state NOT IN {FINISHED} OR r.end_date IS DISTINCT FROM s.end_date AS has_progressed,
                       '{{}}'::text[] AS replaced,
                       CASE WHEN row_number() OVER (PARTITION BY s.dag_id, {moment} ORDER BY s.run) > 1
                            THEN 'another run of the DAG has the same date'
                            WHEN r.id IS NOT NULL AND NOT s.is_copy AND r.creating_job_id IS DISTINCT FROM {COPY_JOB_ID}
                            THEN 'the target made a run of its own for this date' END AS problem
                FROM staged_dag_run s JOIN scope_dag d USING (dag_id)
                LEFT JOIN LATERAL (
                  {present} AND {self._schema.logical_date} = {moment}
                  {dateless if self._schema.is_airflow_3 else ""} LIMIT 1) r ON true""",
        )
        for dag_id, run_id, problem in db.rows(
            "DELETE FROM run_map WHERE problem IS NOT NULL RETURNING dag_id, source_run_id, problem"
        ):
            self.notes.append(Note(f"run {dag_id} {run_id}", f"not carried: {problem}"))
        db.execute(
            """UPDATE run_map m SET run_id = left(m.run_id, 230) || '__carried_' || m.run
               WHERE is_new AND (
                 has_runs AND EXISTS (SELECT FROM dag_run r WHERE (r.dag_id, r.run_id) = (m.dag_id, m.run_id))
                 OR m.run IN (SELECT max(run) FROM run_map WHERE is_new GROUP BY dag_id, run_id HAVING count(*) > 1))"""
        )
        self.renamed = db.rows(
            "SELECT dag_id, source_run_id, run_id FROM run_map WHERE is_new AND run_id <> source_run_id"
        )

    def _choose_parts_to_replace(self, repairs: Mapping[str, Repair]) -> None:
        """Otherwise a load only adds and updates rows, since the source may have cleaned up what it does not send."""
        if self._bundle.manifest.get("has_all_xcoms"):
            self._db.execute(f"UPDATE run_map SET replaced = ARRAY['{XCOMS}'] WHERE has_progressed AND NOT is_new")
        if parts := [[dag_id, *run] for dag_id, it in repairs.items() for run in it.resend.items() if run[1]]:
            self._db.execute(
                """UPDATE run_map m SET replaced = replaced || ARRAY(SELECT jsonb_array_elements_text(p -> 2))
                   FROM jsonb_array_elements(%(parts)s) p
                   WHERE (m.dag_id, m.source_run_id) = (p ->> 0, p ->> 1) AND NOT m.is_new""",
                parts=json.dumps(parts),
            )

    def _load_runs(self) -> None:
        values = self._by_name(tables.RUN, list(tables.RUN.columns)) | {
            "run_id": "m.run_id",
            "creating_job_id": str(COPY_JOB_ID),
            "log_template_id": "(SELECT max(id) FROM log_template)",
        }
        if self._schema.is_airflow_3:
            values |= {"conf": "c.conf::jsonb", "created_dag_version_id": "m.version"}
        else:
            dateless = "CASE WHEN s.logical_date IS NULL THEN s.run_after ELSE s.{} END"
            values |= {
                "conf": "c.pickled",
                "execution_date": dateless.format("logical_date"),
                "data_interval_start": dateless.format("data_interval_start"),
                "data_interval_end": dateless.format("data_interval_end"),
                "run_type": """CASE WHEN s.run_type = 'asset_triggered' THEN 'dataset_triggered'
                                    WHEN s.run_type IN ('scheduled', 'backfill') THEN s.run_type ELSE 'manual' END""",
                "external_trigger": "s.run_type NOT IN ('scheduled', 'backfill', 'asset_triggered')",
            }
        confs = "staged_conf" if self._schema.is_airflow_3 else "pickled_conf"
        source = f"staged_dag_run s JOIN run_map m USING (run) LEFT JOIN {confs} c USING (conf_digest)"
        progress = [*_RUN_PROGRESS, "queued_at", "last_scheduling_decision", "updated_at", "clear_number"]
        self.rows["dag_run"] += self._db.execute(
            f"""UPDATE dag_run r SET {", ".join(f"{name} = {values[name]}" for name in progress if name in values)}
                FROM {source} WHERE r.id = m.id AND {_differ("r", "s", _RUN_PROGRESS)}"""
        )
        self._db.execute(
            f"""UPDATE dag_run r SET conf = {values["conf"]}, updated_at = s.updated_at FROM {source} WHERE r.id = m.id
                AND (m.is_copy OR '{RUN}' = ANY(m.replaced))
                AND (r.conf, r.updated_at) IS DISTINCT FROM ({values["conf"]}, s.updated_at)"""
        )
        self.rows["dag_run"] += self._db.execute(
            f"""WITH added AS (
                  INSERT INTO dag_run ({", ".join(values)}) SELECT {", ".join(values.values())}
                  FROM {source} WHERE m.is_new ORDER BY s.run RETURNING id, dag_id, run_id)
                UPDATE run_map m SET id = added.id FROM added
                WHERE (m.dag_id, m.run_id) = (added.dag_id, added.run_id)"""
        )
        self._db.execute("ANALYZE run_map")

    def _pickle_confs(self) -> None:
        """The pickles that this side wants are made here, from JSON, so a bundle cannot bring code."""
        wanted = """WHERE conf_digest IN (SELECT executor_config FROM staged_task_instance
                                          UNION ALL SELECT executor_config FROM staged_task_instance_history)"""
        self._db.execute("CREATE TEMP TABLE pickled_conf (conf_digest text, pickled bytea) ON COMMIT DROP")
        confs = self._db.each(
            f"SELECT conf_digest, conf FROM staged_conf {wanted if self._schema.is_airflow_3 else ''}"
        )
        self._db.fill("pickled_conf", ([digest, _pickled(json.loads(conf))] for digest, conf in confs))
        self._db.execute("ANALYZE pickled_conf")

    def _load_first_pokes(self) -> None:
        if not self._bundle.rows(tables.FIRST_POKE.name):
            return
        key = {name: f"i.{name}" for name in _TASK_KEY} | {"try_number": self._schema.current_try("i")}
        values = ({"ti_id": "i.id"} if self._schema.has("task_reschedule", "ti_id") else key) | {
            **dict.fromkeys(["start_date", "end_date"], "s.start_date"),
            "duration": "0",
            "reschedule_date": "now()",
        }
        self._db.execute(
            f"""INSERT INTO task_reschedule ({", ".join(values)}) SELECT {", ".join(values.values())}
                FROM staged_first_poke s JOIN run_map m USING (run) JOIN task_instance i
                  ON (i.dag_id, i.run_id, i.task_id, i.map_index) = (m.dag_id, m.run_id, s.task_id, s.map_index)
                WHERE NOT EXISTS (SELECT FROM task_reschedule t WHERE {self._schema.reschedules_of("i", "t")})"""
        )

    def _load_audit_log(self) -> None:
        if not self._bundle.rows(tables.AUDIT.name):
            return
        values = self._by_name(tables.AUDIT, list(tables.AUDIT.columns)) | {self._schema.logical_date: "s.logical_date"}
        values |= {"event": f"coalesce({values['event']}, '')"} | (
            {"run_id": "coalesce(m.run_id, s.run_id)"} if "run_id" in values else {}
        )
        self.rows["log"] += self._db.execute(
            f"""INSERT INTO log ({", ".join(values)}) SELECT {", ".join(values.values())}
                FROM staged_log s LEFT JOIN run_map m ON (m.dag_id, m.source_run_id) = (s.dag_id, s.run_id)
                WHERE NOT EXISTS (SELECT FROM log l WHERE l.dttm = s.dttm
                  AND (l.dag_id, l.task_id, l.map_index) IS NOT DISTINCT FROM (s.dag_id, s.task_id, s.map_index))
                ORDER BY s.dttm"""
        )

    def _load_run_notes(self) -> None:
        values = self._by_name(tables.RUN_NOTE, tables.RUN_NOTE.own_columns) | {"dag_run_id": "m.id"}
        self._insert(tables.RUN_NOTE, values, "", key=["dag_run_id"], compared=["content"])

    def _drop_stale_xcoms(self) -> None:
        """Airflow drops a task's XComs when it runs it again. One that ran again on the source loses them here."""
        self._db.execute(
            """DELETE FROM xcom x USING run_map m, staged_task_instance s, task_instance i
               WHERE NOT m.is_new AND s.run = m.run AND i.start_date IS DISTINCT FROM s.start_date
                 AND (i.dag_id, i.run_id, i.task_id, i.map_index) = (m.dag_id, m.run_id, s.task_id, s.map_index)
                 AND (x.dag_run_id, x.task_id, x.map_index) = (m.id, s.task_id, s.map_index)"""
        )

    def _drop_expanded_tasks(self) -> None:
        """A mapped task has one row that stands for it until it expands. If it has on the source, that row goes."""
        self._db.execute(
            """DELETE FROM task_instance i USING (
                 SELECT m.dag_id, m.run_id, s.task_id FROM run_map m JOIN staged_task_instance s USING (run)
                 WHERE NOT m.is_new GROUP BY 1, 2, 3 HAVING min(s.map_index) >= 0) e
               WHERE (i.dag_id, i.run_id, i.task_id, i.map_index) = (e.dag_id, e.run_id, e.task_id, -1)"""
        )

    def _load_task_rows(self, table: Table) -> None:
        if not (count := self._bundle.rows(table.name)):
            return
        if not self._schema.has(table.name):
            self.notes.append(Note(f"{count} rows of {table.name}", "not carried: this Airflow has no such table"))
            return
        columns = self._schema.columns[table.name]
        values = self._by_name(table, table.own_columns)
        compared = ["timestamp"] if table is tables.XCOM else _TRY_PROGRESS if "try_number" in values else list(values)
        if "ti_id" in columns:
            join = """JOIN task_instance i
                      ON (i.dag_id, i.run_id, i.task_id, i.map_index) = (m.dag_id, m.run_id, s.task_id, s.map_index)"""
            self._insert(table, values | {"ti_id": "i.id"}, join, key=["ti_id"], compared=compared)
            return
        identity = dict(zip(_TASK_KEY, ["m.dag_id", "m.run_id", "s.task_id", "s.map_index"], strict=True))
        # Without a version, Airflow 3 leaves a cleared task queued for ever.
        local = {"dag_run_id": "m.id", "dag_version_id": "m.version"}
        identity |= {name: value for name, value in local.items() if name in columns}
        identity |= {name: _fresh_uuids() for name in ("id", "task_instance_id") if columns.get(name) == "uuid"}
        key = ["dag_run_id", "task_id", "map_index"] if "dag_run_id" in columns else list(_TASK_KEY)
        join = ""
        if "executor_config" in values:
            values["executor_config"] = f"coalesce(c.pickled, '{_pickled({})}'::bytea)"
            join = "LEFT JOIN pickled_conf c ON c.conf_digest = s.executor_config"
        self._insert(table, values | identity, join, key=[*key, *table.key], compared=compared)

    def _insert(
        self, table: Table, values: Mapping[str, str], join: str, *, key: Sequence[str], compared: Sequence[str]
    ) -> None:
        insert = f"""INSERT INTO {table.name} AS present ({", ".join(values)}) SELECT {", ".join(values.values())}
                     FROM {table.staged} s JOIN run_map m USING (run) {join}"""
        carried = [name for name in table.own_columns if name in values]
        # ON CONFLICT costs an extra index probe a row, so rows of new runs go in without it.
        self.rows[table.name] += self._db.execute(f"{insert} WHERE m.is_new")
        # A copy follows its original in everything. An original changes only where its copy has since been worked
        # on, because a copy may have lost something on the way, such as a pickle.
        lossless = [name for name in carried if name != "executor_config"]
        cases = [("m.is_copy", carried, carried), ("NOT m.is_copy", compared, lossless)]
        if table is tables.TASK:
            cases.append((f"NOT m.is_copy AND '{TASKS}' = ANY(m.replaced)", lossless, lossless))
        for which, watched, updated in cases:
            self.rows[table.name] += self._db.execute(
                f"""{insert} WHERE NOT m.is_new AND {which} ON CONFLICT ({", ".join(key)})
                    DO UPDATE SET {", ".join(f"{name} = excluded.{name}" for name in updated)}
                    WHERE {_differ("present", "excluded", watched)}"""
            )

    def _by_name(self, table: Table, names: Sequence[str]) -> dict[str, str]:
        """The staged columns that this side has too, each in the type that it has here."""
        values = {}
        for name in names:
            kind = self._schema.columns[table.name].get(name)
            if kind == "bytea":
                values[name] = f"convert_to(s.{name}, 'UTF8')"
            elif kind == "jsonb":
                # Airflow 2's `json` keys of a task map may hold the one escape that JSONB refuses.
                text = f"s.{name}" if table is tables.XCOM else rf"replace(s.{name}::text, '\u0000', '\ufffd')"
                values[name] = f"{text}::jsonb"
            elif kind and table is tables.AUDIT:
                values[name] = f"s.{name}::{kind}"  # the cast cuts names that are too long for Airflow 2.7
            elif kind and name in _NULL_BECOMES:
                values[name] = f"coalesce(s.{name}, {_NULL_BECOMES[name]})"
            elif kind:
                values[name] = f"s.{name}"
        return values


def _pickled(value: object) -> str:
    return f"\\x{pickle.dumps(value, protocol=4).hex()}"


def _differ(left: str, right: str, columns: Sequence[str]) -> str:
    one, other = (", ".join(f"{row}.{column}::text" for column in columns) for row in (left, right))
    return f"ROW({one}) IS DISTINCT FROM ROW({other})"


def _fresh_uuids() -> str:
    """SQL for version 7 UUIDs, as Airflow makes them. They rise, which keeps the index's writes together."""
    random = secrets.token_hex(5)
    prefix = f"{time.time_ns() // 1_000_000:012x}7{random[:3]}8{random[3:]}"
    return f"('{prefix}' || lpad(to_hex(row_number() OVER ()), 8, '0'))::uuid"
