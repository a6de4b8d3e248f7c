import json
import subprocess
import sys

import pytest


def cli(*arguments, cwd, python=()):
    return subprocess.run(
        [sys.executable, *python, "-m", "mwaa_cutover", *arguments], capture_output=True, text=True, cwd=cwd
    )


@pytest.mark.parametrize(
    "command", [["status"], ["sync"], ["verify"], ["run", "w"], ["rollback", "w"], ["sandbox", "up"]]
)
def test_a_missing_config_is_exit_2_and_json_stays_json(command, tmp_path):
    done = cli(*command, "--json", cwd=tmp_path)
    assert done.returncode == 2
    assert "Cannot read cutover.yaml" in json.loads(done.stdout)["error"]
    assert "Traceback" not in done.stderr


def test_help_loads_nothing_heavy(tmp_path):
    imported = {
        line.split("|")[-1].strip() for line in cli("--help", cwd=tmp_path, python=["-Ximporttime"]).stderr.splitlines()
    }
    assert "click" in imported
    assert not imported & {"aws_cdk", "airflow", "boto3", "pydantic", "rich"}


BUGGY = """
from mwaa_cutover.cli import main, waves
from mwaa_cutover.errors import DarkError
secret = "hunter" + "2"
def connect(*_):
    try:
        return dict()[secret]
    except KeyError as error:
        raise {}
waves.connect = connect
main.main()
"""


@pytest.mark.parametrize(("raised", "code"), [("", 1), ('DarkError("DARK: orders") from error', 5)])
def test_a_bug_shows_where_it_is_and_no_value(raised, code, tmp_path, monkeypatch):
    monkeypatch.setenv("MWAA_CUTOVER_CACHE", str(tmp_path))
    done = subprocess.run(
        [sys.executable, "-c", BUGGY.format(raised), "status", "--json"], capture_output=True, text=True
    )
    (log,) = (tmp_path / "logs").iterdir()
    assert done.returncode == json.loads(done.stdout)["exit_code"] == code
    for said in ("KeyError at:", "in connect", "a bug in mwaa-cutover", log.name):
        assert said in done.stderr
    assert "KeyError at:" in log.read_text()
    assert "hunter2" not in done.stdout + done.stderr + log.read_text()


def test_a_command_works_where_no_log_can_be_written(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("MWAA_CUTOVER_CACHE", str(tmp_path / "file"))
    assert cli("status", cwd=tmp_path).stderr.startswith("Cannot read cutover.yaml")
