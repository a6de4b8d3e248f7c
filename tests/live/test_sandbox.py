import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import boto3
import psutil
import pytest
from botocore.config import Config
from botocore.exceptions import ClientError

from tests.live.lab import HERE, Command, eventually


class Outside:
    """Sees a sandbox's processes as a stranger would: by a mark in their environment, or by their folder."""

    def __init__(self, root):
        self.root, self.folder = root, root / "my sandbox"
        self.arguments = [
            "sandbox",
            "up",
            "--dir",
            self.folder,
            "--old-dags",
            HERE / "dags",
            "--new-dags",
            HERE / "dags",
        ]

    def up(self, *more):
        return Command([*self.arguments, *more], env={"LAB_FOLDER": str(self.root)})

    def processes(self):
        link = self.folder / ".sandbox/database"
        if link.is_symlink():
            self.database = str(link.readlink())
        places = (str(self.root), getattr(self, "database", str(self.root)))
        return [
            process
            for process in psutil.process_iter(["cwd", "environ", "status"])
            if process.info["status"] != psutil.STATUS_ZOMBIE
            and (
                (process.info["cwd"] or "").startswith(places)
                or (process.info["environ"] or {}).get("LAB_FOLDER") == str(self.root)
            )
        ]


@pytest.fixture
def outside(tmp_path):
    outside = Outside(tmp_path)
    yield outside
    Command(["sandbox", "down", "--dir", outside.folder]).result()


@pytest.mark.long
def test_up_and_down_from_the_command_line(outside):
    result = outside.up("--json", "--task-start-delay", "3").result()
    assert result.code == 0, result
    assert "waves" not in (outside.folder / "cutover.yaml").read_text()
    assert outside.up().result().code == 3

    started = time.monotonic()
    script = '. "$1/env" && test -n "$SANDBOX_OLD_DB_URL$SANDBOX_NEW_DB_URL" && "$2" -m mwaa_cutover sync --json -c "$1/cutover.yaml"'
    shell = subprocess.run(
        ["sh", "-c", script, "sh", outside.folder, sys.executable],
        capture_output=True,
        env=os.environ | {"AWS_PROFILE": "mine"},
    )
    assert json.loads(shell.stdout)["exit_code"] == 0
    assert time.monotonic() - started > 3

    running = outside.processes()
    listening = {
        c.laddr.ip
        for process in running
        if process.is_running()
        for c in process.net_connections()
        if c.status == "LISTEN"
    }
    assert listening == {"127.0.0.1"}
    # Even with its supervisor killed, `down` finds the rest.
    next(process for process in running if "mwaa_cutover.sandbox.supervisor" in process.cmdline()).kill()
    assert Command(["sandbox", "down", "--dir", outside.folder]).result().code == 0
    assert outside.processes() == []
    assert not os.path.exists(outside.database)  # noqa: PTH110


def test_ctrl_c_during_the_start_leaves_no_process(outside):
    command = outside.up()
    eventually((outside.folder / ".sandbox/logs/old-migrate.log").exists)
    assert len(outside.processes()) > 3
    command.process.send_signal(signal.SIGINT)
    assert command.result().code == 1
    assert outside.processes() == []


def test_a_failed_start_says_why_and_leaves_no_process(outside):
    config = outside.root / "broken.yaml"
    config.write_text(
        "name: x\nregion: us-east-1\nnew: {name: b, airflow_version: 3.3.1, dags_folder: .}\n"
        "old: {name: a, airflow_version: 2.10.3, dags_folder: ., airflow_options: {logging.logging_config_class: Nowhere.CONFIG}}\n"
    )
    result = outside.up("-c", config).result()
    assert result.code == 1
    assert "Nowhere" in result.err
    assert outside.processes() == []


def test_the_front_has_the_limits_of_the_service(lab):
    mwaa = boto3.client("mwaa", config=Config(retries={"max_attempts": 0}, max_pool_connections=30))

    def invoke(path, **query):
        try:
            return mwaa.invoke_rest_api(Name=lab.config.old.name, Path=path, Method="GET", QueryParameters=query)
        except ClientError as error:
            return error.response

    assert invoke("/dags/" + "x" * 59)["Error"]["Code"] == "ValidationException"
    missing = invoke("/dags/" + "x" * 58)
    assert (missing["Error"]["Code"], missing["RestApiStatusCode"]) == ("RestApiClientException", 404)
    assert missing["ResponseMetadata"]["HTTPStatusCode"] == 400
    assert None not in invoke("/dags/mwaa_cutover_export")["RestApiResponse"].values()
    lab.sql(
        "old",
        "INSERT INTO variable (key, val, is_encrypted) SELECT 'limit_' || n, repeat('x', CASE n WHEN 1 THEN 7000000 ELSE 1 END), false FROM generate_series(1, 150) n",
    )
    try:
        assert invoke("/variables/limit_1")["Error"]["Code"] == "RestApiServerException"
        lab.sql("old", "DELETE FROM variable WHERE key = 'limit_1'")
        assert len(invoke("/variables", limit=500)["RestApiResponse"]["variables"]) == 100
    finally:
        lab.sql("old", "DELETE FROM variable WHERE key LIKE 'limit%'")
    with ThreadPoolExecutor(25) as pool:
        answers = [answer.get("RestApiStatusCode") for answer in pool.map(invoke, ["/version"] * 25)]
    assert 0 < answers.count(200) < 25
    assert lab.sql("new", "SELECT rolsuper FROM pg_roles WHERE rolname = current_user") == [(False,)]
