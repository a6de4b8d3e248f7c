import base64
import json
import os
import pickle
import secrets
import subprocess
import time
import zlib
from contextlib import closing

import boto3
import psycopg2

from mwaa_cutover import programs
from mwaa_cutover.aws.sealing import Keyring
from mwaa_cutover.bundle.values import storable_json
from tests.live.lab import eventually
from tests.live.schema_check import assert_the_translation_knows_the_schemas
from tests.live.spare_postgres import copy_database, spare_databases
from tests.live.varied import make_varied_history

OF_TASK = "t.dag_id, t.run_id, t.task_id, t.map_index"
# Each table: what identifies a row on any database, and how to reach its DAG as `d`.
COMPARED = {
    "dag_run": ("t.dag_id, t.run_id", "t.dag_id", ""),
    "dag_run_note": ("r.dag_id, r.run_id", "r.dag_id", "JOIN dag_run r ON r.id = t.dag_run_id"),
    "task_instance": (OF_TASK, "t.dag_id", ""),
    "task_instance_history": (f"{OF_TASK}, t.try_number", "t.dag_id", ""),
    "task_instance_note": ("i.dag_id, i.run_id, i.task_id", "i.dag_id", "JOIN task_instance i ON i.id = t.ti_id"),
    "task_map": (OF_TASK, "t.dag_id", ""),
    "rendered_task_instance_fields": (OF_TASK, "t.dag_id", ""),
    "xcom": (f"{OF_TASK}, t.key", "t.dag_id", ""),
    "asset_event": ("a.uri, t.timestamp", "t.source_dag_id", "JOIN asset a ON a.id = t.asset_id"),
    "dagrun_asset_event": (
        "r.run_id, e.timestamp",
        "r.dag_id",
        "JOIN dag_run r ON r.id = t.dag_run_id JOIN asset_event e ON e.id = t.event_id",
    ),
    "log": ("t.dttm, t.event", "t.dag_id", ""),
}
LOCAL_IDS = {"id", "dag_run_id", "ti_id", "task_instance_id", "asset_id", "event_id", "log_template_id"}
MAY_DIFFER = {
    ("dag_run", "conf"): "ours keeps an empty conf empty, as Airflow 3 stores it; the other makes it NULL",
    ("dag_run", "creating_job_id"): "ours marks the run as a copy; the other names a job of the old side",
    ("dag_run", "created_dag_version_id"): "ours has the current version, so that the run can be cleared",
    ("dag_run", "run_after"): "of a run that events started, ours is its logical date, or an event would come again",
    ("task_instance", "dag_version_id"): "as for the run",
    ("task_instance_history", "dag_version_id"): "as for the run",
    ("task_instance", "queued_by_job_id"): "it names a job of the old side",
    ("task_instance_history", "queued_by_job_id"): "it names a job of the old side",
}
SEEDED_RUN = """
    INSERT INTO dag_run (dag_id, run_id, run_type, state, execution_date, data_interval_start, data_interval_end,
                         start_date, updated_at, conf)
    SELECT %s, 'seeded_' || n, 'scheduled', 'success', day, day, day + interval '1 day', day + interval '1 day', day, %s
    FROM generate_series(1, %s) n, LATERAL (SELECT date_trunc('day', now()) - n * interval '1 day' AS day) d"""
SEEDED_TASK = """
    INSERT INTO task_instance (dag_id, run_id, task_id, state, pool, pool_slots, updated_at, executor_config)
    SELECT dag_id, run_id, %s, 'success', 'default_pool', 1, updated_at, %s FROM dag_run WHERE dag_id = %s"""


def read(url, table, dag_ids):
    key, dag, join = COMPARED[table]
    with closing(psycopg2.connect(url)) as db, db.cursor() as cursor:
        cursor.execute(f"SELECT ROW({key})::text, to_jsonb(t) FROM {table} t {join} WHERE {dag} = ANY(%s)", [dag_ids])
        rows = dict(cursor.fetchall())
    for row in rows.values():
        if table == "xcom":
            row["value"] = json.loads(storable_json(json.dumps(row["value"]))[0])  # only ours renames classes
        if "executor_config" in row:
            row["executor_config"] = pickle.loads(bytes.fromhex(row["executor_config"][2:]))
    return rows


def test_the_import_equals_what_airflow_db_migrate_makes_and_a_cleared_task_runs_again(lab, tmp_path):
    dag_ids = make_varied_history(lab, "oracle")
    lab.cli("sync", "oracle", "--execute")
    with spare_databases(tmp_path) as (migrated, _):
        copy_database(lab.running.variables["SANDBOX_OLD_DB_URL"], migrated)
        url = migrated.replace("postgresql:", "postgresql+psycopg2:")
        env = os.environ | {"AIRFLOW_HOME": str(tmp_path), "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": url}
        airflow = programs.airflow_python(lab.config.new.airflow_version).with_name("airflow")
        done = subprocess.run([airflow, "db", "migrate"], env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
        differences = {}
        for table in COMPARED:
            ours, theirs = (
                read(url, table, dag_ids) for url in (lab.running.variables["SANDBOX_NEW_DB_URL"], migrated)
            )
            assert ours, table
            assert ours.keys() == theirs.keys(), table
            for key, row in ours.items():
                columns = [column for column in row.keys() - LOCAL_IDS if row[column] != theirs[key][column]]
                differences |= {(table, column): (row[column], theirs[key][column]) for column in columns}
    assert differences["dag_run", "conf"] == ({}, None)
    assert {place: values for place, values in differences.items() if place not in MAY_DIFFER} == {}

    lab.cli("run", "oracle", "--execute")
    first = lab.lines("oracle_rich")[0]
    body = {"dry_run": False, "only_failed": False, "dag_run_id": first["run_id"], "task_ids": ["use"]}
    lab.api("new", "POST", "/dags/oracle_rich/clearTaskInstances", body)
    eventually(lambda: len(lab.lines("oracle_rich", "new")) == 2)
    assert first["item"] in [line["item"] for line in lab.lines("oracle_rich", "new")]
    lab.await_idle("new", "oracle_rich")
    assert lab.cli("verify", "oracle", "--json").json["content"]["oracle_rich"]["changed_since"] == 1
    assert_the_translation_knows_the_schemas(lab)


def test_dirty_values_are_converted_or_kept_and_cost_no_other_row_and_no_secret_shows(lab):
    secret = f"marked-{secrets.token_hex(8)}"
    earlier_parts = lab.bundle_parts()
    lab.deploy(
        """
        out = [Dataset("postgres://host/db.table")] if SIDE == "old" else []
        a = simple("dirty", "@daily", START - timedelta(days=9), task_options={"outlets": out})
        """,
        ["dirty"],
    )
    lab.wave("dirty", ["dirty"])
    lab.sql("old", SEEDED_RUN, "dirty", pickle.dumps({"ratio": float("inf"), "token": secret}), 3)
    lab.sql("old", "UPDATE dag_run SET conf = 'no pickle' WHERE dag_id = 'dirty' AND run_id = 'seeded_2'")
    lab.sql("old", SEEDED_TASK, "act", pickle.dumps({"size": 2}), "dirty")
    lab.sql("old", SEEDED_TASK, "long_gone", pickle.dumps({"object": os.stat_result}), "dirty")
    good = {"text": 'tab\t new\nline back\\slash "NaN" \\u0000 漢字 🚀', "secret": secret}
    xcoms = {
        "good": json.dumps(good).encode(),
        "big": json.dumps("x" * 50_000_000).encode(),
        "nan": b'{"a": NaN, "b": [-Infinity], "c": "NaN, kept"}',
        "nul": json.dumps(f"a\0b {secret}").encode(),
        "pickled": pickle.dumps({secret}),
        "null": None,
    }
    for key, value in xcoms.items():
        lab.sql(
            "old",
            """INSERT INTO xcom (dag_run_id, dag_id, run_id, task_id, key, value, timestamp)
               SELECT id, dag_id, run_id, 'act', %s, %s, updated_at FROM dag_run WHERE dag_id = 'dirty' AND run_id = 'seeded_1'""",
            key,
            value,
        )
    lab.sql(
        "old",
        """INSERT INTO dataset_event (dataset_id, extra, source_dag_id, source_run_id, timestamp)
           SELECT id, '{}', 'dirty', 'seeded_1', now() FROM dataset WHERE uri LIKE 'postgres://host%%';
           INSERT INTO connection (conn_id, conn_type, password, extra, is_encrypted, is_extra_encrypted)
           VALUES ('dirty', 'http', %s, %s, false, false)""",
        secret,
        f"token={secret}",
    )
    lab.api("old", "POST", "/variables", {"key": "dirty_password", "value": secret})

    result = lab.cli("sync", "dirty", "--execute", "--json")

    values = dict(lab.sql("new", "SELECT key, value FROM xcom WHERE dag_id = 'dirty'"))
    assert len(values.pop("big")) == 50_000_000
    assert values == {
        "good": good,
        "nan": {"a": "NaN", "b": ["-Infinity"], "c": "NaN, kept"},
        "nul": f"a\ufffdb {secret}",
        "null": None,
    }
    confs = [run["conf"] for run in lab.api("new", "GET", "/dags/dirty/dagRuns", order_by="-logical_date")["dag_runs"]]
    assert [(conf and conf["ratio"]) or None for conf in confs] == ["Infinity", None, "Infinity"]
    tasks = lab.api("new", "GET", "/dags/dirty/dagRuns/seeded_1/taskInstances")["task_instances"]
    assert {task["task_id"]: task["executor_config"] for task in tasks} == {"act": "{'size': 2}", "long_gone": "{}"}
    assert lab.api("new", "GET", "/connections/dirty")["extra"] is None
    listed = " ".join(note["item"] for note in result.json["copied"]["notes"])
    for item in (
        "XCom nan",
        "XCom nul",
        "XCom pickled",
        "conf in",
        "executor_config in",
        "postgres://host",
        "connection dirty",
    ):
        assert item in listed
    assert "XCom good" not in listed

    eventually(lambda: lab.bundle_parts() <= earlier_parts, 10, "the bundles to be erased")
    stored = dict(lab.stored_objects())
    bundle = next(
        note["reason"].split()[-1] for note in result.json["copied"]["notes"] if "XCom pickled" in note["item"]
    )
    wrapped, part = (
        json.loads(stored[f"bundles/{bundle}/kept/manifest.json"])["key"],
        f"bundles/{bundle}/kept/originals.0",
    )
    kms = boto3.client("kms")
    opened = zlib.decompress(
        Keyring(kms, kms.list_keys()["Keys"][0]["KeyArn"]).unwrap(wrapped).open(stored[part], part)
    )
    assert xcoms["pickled"] in [base64.b64decode(json.loads(line)["base64"]) for line in opened.splitlines()]

    verified = lab.cli("verify", "dirty", "--json")
    assert verified.json["content"]["dirty"]["compared"] == 3
    ours = [
        lab.sql(
            side,
            "SELECT conf::text FROM dag_run WHERE dag_id LIKE 'mwaa%' UNION ALL SELECT key FROM xcom WHERE dag_id LIKE 'mwaa%'",
        )
        for side in ("old", "new")
    ]
    places = [
        *stored.values(),
        *(path.read_bytes() for path in lab.folder.private.rglob("*.log")),
        repr((result.out, result.err, verified.out, ours)).encode(),
    ]
    assert not any(form in place for place in places for form in (secret.encode(), secret.encode().hex().encode()))
    lab.sql("old", "DELETE FROM connection WHERE conn_id = 'dirty'; DELETE FROM xcom WHERE dag_id = 'dirty'")


def test_history_limits_the_merge_checksums_and_task_logs(lab):
    lab.deploy('a = simple("inc", "@daily", START - timedelta(days=400))', ["inc"])
    lab.wave("inc", ["inc"])
    lab.sql("old", SEEDED_RUN, "inc", None, 200)
    lab.sql("old", SEEDED_TASK, "act", None, "inc")
    for key in ("old_only", "new_only", "both"):
        lab.api("old", "POST", "/variables", {"key": f"inc_{key}", "value": "first"})

    def sync(*options, **settings):
        lab.settings |= settings
        return lab.cli("sync", "inc", "--execute", "--json", *options).json

    def change(side, key):
        lab.api(side, "PATCH", f"/variables/inc_{key}", {"key": f"inc_{key}", "value": side})

    assert sync(history="last-run")["copied"]["rows"]["dag_run"] == 1
    for side, key in [("old", "old_only"), ("new", "new_only"), ("old", "both"), ("new", "both")]:
        change(side, key)
    copied = sync(history="90d")["copied"]
    assert (copied["rows"]["dag_run"], copied["conflicts"]) == (88, ["variable inc_both"])
    values = {
        side: [lab.api(side, "GET", f"/variables/inc_{key}")["value"] for key in ("old_only", "new_only", "both")]
        for side in ("old", "new")
    }
    assert values == {"old": ["old", "first", "old"], "new": ["old", "new", "new"]}
    lab.api("new", "PATCH", "/variables/inc_both", {"key": "inc_both", "value": "old"})
    assert sync(history="all")["copied"]["rows"]["dag_run"] == 111

    lab.sql("new", "UPDATE task_instance SET hostname = 'x' WHERE dag_id = 'inc' AND run_id = 'seeded_77'")
    lab.sql("new", "DELETE FROM task_instance WHERE dag_id = 'inc' AND run_id = 'seeded_78'")
    lab.sql("new", "DELETE FROM dag_run WHERE dag_id = 'inc' AND run_id = 'seeded_200'")
    assert lab.cli("verify", "inc", "--json", expect=3).json["content"]["inc"]["differences"] == [
        "run seeded_200 is missing on the new side",
        "run seeded_78 differs in its task instances",
        "run seeded_77 differs in its task instances",
    ]

    logs, now = boto3.client("logs"), int(time.time() * 1000)
    old_group, new_group = (f"airflow-{side.name}-Task" for side in (lab.config.old, lab.config.new))
    stream = "dag_id=inc/run_id=seeded_2/task_id=act/attempt=1.log"
    events = [{"timestamp": now - (30 if n < 5 else 0) * 3600_000, "message": f"line {n}"} for n in range(10_050)]
    for group, batches in {old_group: [events[:5], events[5:9000], events[9000:]], new_group: [events[:3]]}.items():
        logs.create_log_stream(logGroupName=group, logStreamName=stream)
        for batch in batches:
            logs.put_log_events(logGroupName=group, logStreamName=stream, logEvents=batch)
    assert sync("--afresh", "--logs")["logs"]["events"] == 10_047
    copy = logs.get_log_events(logGroupName=new_group, logStreamName=stream, startFromHead=True)["events"]
    assert [event["message"] for event in copy] == [event["message"] for event in events[:10_000]]
    content = lab.cli("verify", "inc", "--json").json["content"]["inc"]
    assert (content["compared"], content["checksums"]["old"]) == (200, content["checksums"]["new"])

    lab.sql(
        "new", "ALTER TABLE task_map ADD shard int NOT NULL DEFAULT 0; ALTER TABLE task_map ALTER shard DROP DEFAULT"
    )
    try:
        assert "task_map.shard needs a value" in lab.cli("sync", "inc", "--execute", expect=1).err
    finally:
        lab.sql("new", "ALTER TABLE task_map DROP shard")


def test_a_first_copy_into_a_nearly_empty_database_reads_no_run_over_and_over(lab):
    runs = 3_000
    lab.deploy('a = simple("long", "@daily", START - timedelta(days=4000))', ["long"])
    lab.wave("long", ["long"])
    lab.sql("old", SEEDED_RUN, "long", None, runs)
    lab.sql("old", SEEDED_TASK, "act", None, "long")
    # Statistics as they are while each DAG has one run.
    lab.sql(
        "new",
        """INSERT INTO dag_run (dag_id, run_id, run_type, state, run_after) VALUES ('gone', 'a', 'manual', 'failed', now());
           ALTER TABLE dag_run ALTER dag_id SET (n_distinct = -1); ANALYZE dag_run;
           ALTER TABLE dag_run ALTER dag_id RESET (n_distinct); DELETE FROM dag_run WHERE dag_id = 'gone'""",
    )
    counters = "SELECT n_tup_ins, seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables WHERE relname = 'dag_run'"
    [(added, read)] = lab.sql("new", counters)
    lab.cli("sync", "long", "--execute")
    eventually(lambda: lab.sql("new", counters)[0][0] >= added + runs)
    assert lab.sql("new", counters)[0][1] - read < runs * runs / 10
    for side in ("old", "new"):
        lab.sql(side, "DELETE FROM dag_run WHERE dag_id = 'long'")
