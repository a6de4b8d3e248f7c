"""A sandbox, and the means to put DAGs in it, run the CLI against it, and see for ourselves what happened."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import textwrap
import threading
import time
from collections import Counter
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count, pairwise
from pathlib import Path

import boto3
import psycopg2
import yaml

from mwaa_cutover import programs
from mwaa_cutover.airflow_api.client import Airflow
from mwaa_cutover.airflow_api.transports import Call
from mwaa_cutover.aws.account import Account
from mwaa_cutover.config import load_config
from mwaa_cutover.config.overrides import config_with
from mwaa_cutover.sandbox import control
from mwaa_cutover.sandbox.folder import SIDES, SandboxFolder, Switches

HERE = Path(__file__).parent
CLI = [sys.executable, "-m", "mwaa_cutover"]


def iso(timestamp):
    return datetime.fromtimestamp(timestamp, UTC).isoformat().replace("+00:00", "Z")


def eventually(check, seconds=60, what=None):
    deadline = time.monotonic() + seconds
    while not (found := check()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what or check}"
        time.sleep(0.2)
    return found


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    def __repr__(self):
        return f"exit {self.code}\n{self.err}\n{self.out[:1000]}\n...\n{self.out[-4000:]}"


class Command:
    def __init__(self, arguments, env=None, cwd=None):
        self._files = [tempfile.TemporaryFile("w+") for _ in range(2)]  # noqa: SIM115
        out, err = self._files
        self.process = subprocess.Popen(
            [*CLI, *arguments], env=os.environ | (env or {}), cwd=cwd, stdin=subprocess.DEVNULL, stdout=out, stderr=err
        )

    def printed(self, number=1):
        return os.pread(self._files[number].fileno(), 1 << 28, 0).decode()

    def result(self, seconds=240):
        try:
            self.process.wait(seconds)
        finally:
            self.process.kill()
            print("$", *self.process.args[len(CLI) :], "\n" + self.printed())
        return Result(self.process.returncode, self.printed(0), self.printed(1))


class Lab:
    HEAD = "# airflow DAG\nfrom lab_kit import *\n"

    def __init__(self, root, *, old="2.10.3", new="3.3.1", options=None, **switches):
        self.root, self.folder = root, SandboxFolder(root / "sandbox")
        self.dag_ids, self.settings, self.files, self._commands, self._numbers = [], {}, [], [], count()
        self._environ = dict(os.environ)
        os.environ["LAB_FOLDER"] = str(root)
        shared = {"dags_folder": shutil.copytree(HERE / "dags", root / "dags"), "plugins": HERE / "plugins"}
        quick = {"scheduler.dag_dir_list_interval": "2", **(options or {})}
        config = config_with(
            None,
            old={**shared, "airflow_version": old, "airflow_options": quick},
            new={**shared, "airflow_version": new},
        )
        self.running = control.up(
            self.folder,
            config,
            Switches(**{"sync_interval": 0.5, "worst_case_api": True} | switches),
            print,
            ends_with_caller=True,
        )
        control.use_variables(self.running.variables)
        self.config = load_config(self.folder.config)
        self.account, self.s3 = Account(self.config), boto3.client("s3")
        # Through the web login, so that watching uses none of the CLI's ten requests a second.
        self.airflow = {
            side: Airflow(self.account, self.config.side(side).name, is_airflow_3=side == "new", transport="web-login")
            for side in SIDES
        }

    def close(self):
        control.down(self.folder)
        os.environ.clear()
        os.environ.update(self._environ)

    def deploy(self, source, dag_ids, **options):
        """Upload a DAG file, in which START is about now, and wait until its DAGs are parsed. Returns START."""
        return self.deploy_many([source], dag_ids, **options)

    def deploy_many(self, sources, dag_ids, *, start_ago=0, sides=SIDES, checked=False):
        """With `checked`, the files are in the DAG folder on this machine too, so `run` knows their code."""
        start = datetime.fromtimestamp(int(time.time()) - start_ago, UTC).isoformat()
        head = f"{self.HEAD}START = datetime.fromisoformat({start!r})\n"
        for source in sources:
            self.files.append(key := f"dags/case_{next(self._numbers)}.py")
            for side in sides:
                self.s3.put_object(Bucket=self.bucket(side), Key=key, Body=head + textwrap.dedent(source))
            if checked:
                (self.root / key).write_text(head + textwrap.dedent(source))
        self.dag_ids += dag_ids
        for side in sides:
            eventually(lambda side=side: self._has_parsed(side, dag_ids), 60 + len(dag_ids), f"{dag_ids} on {side}")
        return datetime.fromisoformat(start).timestamp()

    def settle_databases(self):
        """Do what autovacuum would have done to rows that came over months, so that it does not run in a measurement."""
        for side in SIDES:
            url = self.running.variables[f"SANDBOX_{side.upper()}_DB_URL"]
            subprocess.run(
                [programs.postgres_folder() / "psql", url, "-c", "VACUUM ANALYZE"], capture_output=True, check=True
            )

    def clean_database(self, side, before):
        url = self.running.variables[f"SANDBOX_{side.upper()}_DB_URL"].replace("postgresql:", "postgresql+psycopg2:")
        env = os.environ | {"AIRFLOW_HOME": str(self.root / side), "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": url}
        airflow = programs.airflow_python(self.config.side(side).airflow_version).with_name("airflow")
        options = ["--clean-before-timestamp", iso(before), "--tables", "dag_run,task_instance,xcom,log"]
        done = subprocess.run([airflow, "db", "clean", *options, "--skip-archive", "-y"], env=env, capture_output=True)
        assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]

    def tidy(self):
        """Leave the sandbox quiet for the next test."""
        for command in self._commands:
            command.process.kill()
        for side in SIDES:
            self.sql(side, "UPDATE dag SET is_paused = true WHERE dag_id = ANY(%s)", self.dag_ids)
            for key in self.files:
                self.s3.delete_object(Bucket=self.bucket(side), Key=key)
                (self.root / key).unlink(missing_ok=True)
        self.dag_ids, self.settings, self.files, self._commands = [], {}, [], []

    def bucket(self, side):
        return f"{self.config.name}-{side}-dags"

    def api(self, side, method, path, body=None, **query):
        return self.airflow[side].call(Call(method, path, query, body))

    def unpause(self, *dag_ids, side="old"):
        for dag_id in dag_ids:
            self.airflow[side].set_paused(dag_id, False)

    def sql(self, side, query, *values):
        with (
            closing(psycopg2.connect(self.running.variables[f"SANDBOX_{side.upper()}_DB_URL"])) as db,
            db,
            db.cursor() as c,
        ):
            c.execute(query, values or None)
            return c.fetchall() if c.description else c.rowcount

    def running_on(self, dag_id):
        return [
            side for side in SIDES if self.sql(side, "SELECT 1 FROM dag WHERE dag_id = %s AND NOT is_paused", dag_id)
        ]

    def wave(self, name, dags, **options):
        self.settings.setdefault("waves", []).append({"name": name, "dags": dags, **options})

    def start(self, *arguments, env=None, cwd=None):
        path = self.root / "cutover.yaml"
        path.write_text(self.folder.config.read_text() + (yaml.safe_dump(self.settings) if self.settings else ""))
        self._commands.append(Command([*arguments, "-c", str(path)], env, cwd))
        self.last_command = self._commands[-1]
        return self.last_command

    def cli(self, *arguments, expect=0, seconds=240, **options):
        result = self.start(*arguments, **options).result(seconds)
        assert expect is None or result.code == expect, result
        return result

    def raise_flag(self, name):
        (self.root / name).touch()

    def lines(self, dag_id, side=None, task=None):
        """What the DAG's tasks wrote to their own file."""
        path = self.root / "record.jsonl"
        lines = map(json.loads, path.read_text().splitlines()) if path.exists() else ()
        return [x for x in lines if x["dag"] == dag_id and side in (None, x["side"]) and task in (None, x["task"])]

    def alerts(self, prefix):
        path = self.root / "alerts"
        return [line for line in (path.read_text().splitlines() if path.exists() else ()) if line.startswith(prefix)]

    def edit(self, key, side, change):
        text = self.s3.get_object(Bucket=self.bucket(side), Key=key)["Body"].read().decode()
        self.s3.put_object(Bucket=self.bucket(side), Key=key, Body=change(text))

    def await_more(self, dag_ids, side, more=1, seconds=90):
        before = {dag_id: len(self.lines(dag_id, side)) for dag_id in dag_ids}
        for dag_id, known in before.items():
            eventually(
                lambda d=dag_id, n=known: len(self.lines(d, side)) >= n + more, seconds, f"{dag_id} to run on {side}"
            )

    def await_idle(self, side, *dag_ids):
        query = "SELECT 1 FROM dag_run WHERE dag_id = ANY(%s) AND state IN ('queued', 'running')"
        eventually(lambda: not self.sql(side, query, list(dag_ids)), what=f"{dag_ids} to be idle on {side}")

    def doubled(self, dag_id, task=None):
        return [
            start for start, times in Counter(x["start"] for x in self.lines(dag_id, task=task)).items() if times > 1
        ]

    def holes(self, dag_id, task=None):
        """Where one recorded interval does not begin as the one before it ends."""
        intervals = sorted({(line["start"], line["end"]) for line in self.lines(dag_id, task=task)})
        return [(end, start) for (_, end), (start, _) in pairwise(intervals) if end != start]

    def assert_each_interval_ran_once(self, dag_id, task=None):
        # Runs that are side by side may end out of order.
        eventually(
            lambda: not self.holes(dag_id, task), 20, f"the holes of {dag_id} to close: {self.holes(dag_id, task)}"
        )
        assert self.lines(dag_id, task=task)
        assert not self.doubled(dag_id, task), dag_id

    def assert_each_event_ran_once(self, producer, consumer):
        """The producer records before its event exists, so its lines give the number of events."""
        produced = len(self.lines(producer))
        eventually(lambda: sum(len(line["events"]) for line in self.lines(consumer)) >= produced, 45, "every event")
        events = [event for line in self.lines(consumer) for event in line["events"]]
        assert produced
        assert len(events) == len(set(events)) <= len(self.lines(producer))

    @contextmanager
    def never_two_owners(self):
        """Samples both sides' pause flags about fifty times a second."""
        seen, stop = set(), threading.Event()

        def sample():
            urls = (self.running.variables[f"SANDBOX_{side.upper()}_DB_URL"] for side in SIDES)
            with closing(psycopg2.connect(next(urls))) as old, closing(psycopg2.connect(next(urls))) as new:
                old.autocommit = new.autocommit = True
                while not stop.wait(0.02):
                    found = []
                    for db in (old, new, old):
                        with db.cursor() as cursor:
                            cursor.execute(
                                "SELECT dag_id FROM dag WHERE NOT is_paused AND dag_id = ANY(%s)", [self.dag_ids]
                            )
                            found.append({dag_id for (dag_id,) in cursor})
                    seen.update(set.intersection(*found))

        thread = threading.Thread(target=sample)
        thread.start()
        try:
            yield
            assert thread.is_alive()
        finally:
            stop.set()
            thread.join()
        assert not seen, f"unpaused on both sides: {seen}"

    def bundle_parts(self):
        """A task that an earlier test killed may have left some for the bucket to expire."""
        listing = self.s3.get_paginator("list_object_versions").paginate(
            Bucket=self.account.store.bucket, Prefix="bundles/"
        )
        return {item["Key"] for page in listing for item in page.get("Versions", []) if "/data/" in item["Key"]}

    def stored_objects(self):
        """Every version of every object in the transfer bucket."""
        bucket = self.account.store.bucket
        for page in self.s3.get_paginator("list_object_versions").paginate(Bucket=bucket):
            for item in page.get("Versions", []):
                found = self.s3.get_object(Bucket=bucket, Key=item["Key"], VersionId=item["VersionId"])
                yield item["Key"], found["Body"].read()

    def _has_parsed(self, side, dag_ids):
        errors = self.sql(
            side, "SELECT stacktrace FROM import_error WHERE filename ~ %s", re.escape(self.files[-1][5:])
        )
        assert not errors, errors[0][0]
        parsed = self.sql(
            side, "SELECT DISTINCT dag_id FROM serialized_dag JOIN dag USING (dag_id) WHERE dag_id = ANY(%s)", dag_ids
        )
        return len(parsed) == len(dag_ids)
