"""The synthesized buildspecs, run in the state machine's own order against the sandbox."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

import pytest
import yaml

from mwaa_cutover import programs
from mwaa_cutover.state.journal import Journal
from tests.infra.conftest import ROOT, synthesize
from tests.infra.deployment import aws_cli
from tests.infra.state_machine import BUCKET, Execution, TaskError

pytestmark = [pytest.mark.long, pytest.mark.sandbox(options={"lab.alone": "rollout"})]

TICKET = """CHG-1 "$(touch hacked)" 'x'"""


class Builds:
    """As CodeBuild does: a fresh folder for each build, one shell, and an end at the first command that fails."""

    def __init__(self, assembly, folder):
        self._projects, self._folder, self._numbers = assembly.resources("rollout"), folder, count()
        self._path = os.pathsep.join(
            [
                str(aws_cli(folder / "aws").parent),
                str(Path(sys.executable).parent),
                f"{sys.base_prefix}/bin",
                os.defpath,
            ]
        )
        self.ran = []

    def run(self, name, source, **given):
        (project,) = (
            it for key, it in self._projects.items() if key.startswith(name) and it["Type"].endswith("Project")
        )
        spec, home = (
            json.loads(project["Properties"]["Source"]["BuildSpec"]),
            self._folder / f"build{next(self._numbers)}",
        )
        variables = {it["Name"]: it["Value"] for it in project["Properties"]["Environment"]["EnvironmentVariables"]}
        own = {
            "CODEBUILD_SRC_DIR": str(shutil.copytree(source, home / "src")),
            "MWAA_CUTOVER_CACHE": str(home / "cache"),
            "UV_PYTHON_DOWNLOADS": "never",  # it finds ours on the path
        }
        env = os.environ | variables | own | {"PATH": self._path, "TMPDIR": str(home), "PYTHONPATH": ""} | given
        commands = [command for phase in spec["phases"].values() for command in phase["commands"]]
        script = "".join(f"{command}\n[ $? = 0 ] || exit 1\n" for command in commands) + f"env -0 > {home}/exported"
        done = subprocess.run(
            ["bash", "-c", script], cwd=home / "src", env=env, input="", text=True, timeout=400, capture_output=True
        )
        self.printed = done.stdout + done.stderr
        print(name, self.printed)
        if done.returncode:
            raise TaskError("States.TaskFailed")
        assert not list(home.glob("cache/airflow-*")) + list(home.glob("src/hacked"))
        exported = dict(line.split("=", 1) for line in (home / "exported").read_text().split("\0") if line)
        self.ran.append(
            f"{name.removeprefix('RolloutWavesSteps')[:3]} {given.get('WAVE', '')} {exported.get('EXIT_CODE')}"
        )
        return home / "src", {name: exported.get(name, "") for name in spec["env"].get("exported-variables", [])}


def roll_out(lab, folder, prefix, work):
    """Two waves of one DAG each, from the pipeline's Check stage on."""
    first, second = dag_ids = [f"{prefix}_first", f"{prefix}_second"]
    lab.deploy(
        f"""
        a = simple("{first}", timedelta(seconds=20), START, catchup=True, work={work})
        b = simple("{second}", timedelta(seconds=20), START, catchup=True)
        """,
        dag_ids,
        start_ago=20,
    )
    lab.unpause(*dag_ids)
    source = folder / "source"
    shutil.copytree(lab.root / "dags", source / "dags")
    (source / "dags/case.py").write_bytes(lab.s3.get_object(Bucket=lab.bucket("old"), Key=lab.files[-1])["Body"].read())
    subprocess.run(
        [Path(sys.executable).with_name("uv"), "build", "--quiet", "--wheel", "-o", source, ROOT], check=True
    )
    config = yaml.safe_load(lab.folder.config.read_text())
    for side in ("old", "new"):
        config[side] |= {"dags_folder": "dags", "plugins": None}
    config["waves"] = [{"name": "one", "dags": first}, {"name": "two", "dags": second}]
    config["rollout"] = {
        "source": {"repository": "dags"},
        "install": f"./{next(source.glob('*.whl')).name}",
        "bake": "25s",
        "environment": {"PIP_COMPILE": "false"},
    }
    (source / "cutover.yaml").write_text(yaml.safe_dump(config))
    assembly = synthesize(source / "cutover.yaml", folder / "cdk.out")
    with suppress(lab.s3.exceptions.BucketAlreadyOwnedByYou):
        lab.s3.create_bucket(Bucket=BUCKET, CreateBucketConfiguration={"LocationConstraint": lab.config.region})

    builds = Builds(assembly, folder)
    release, _ = builds.run("RolloutCheck", source, MWAA_CUTOVER_CACHE=str(programs.cache_folder()))
    execution = Execution(
        assembly, lambda name, given: builds.run(name, release, **given)[1], lambda subject: {"ticket": TICKET}
    )

    def wait(until):
        time.sleep(max(0, (until - datetime.now(UTC)).total_seconds()))
        execution.now = datetime.now(UTC)

    execution.wait = wait
    with lab.never_two_owners():
        end = execution.run()
    return end, builds, execution, assembly


def test_two_waves_move_and_the_scheduled_watch_finds_nothing(lab, tmp_path):
    end, builds, execution, assembly = roll_out(lab, tmp_path, "calm", "dict")
    waves = [f"{step} {wave} 0" for wave in ("one", "two") for step in ("Pla", "Run", "Ver")]
    assert (end, builds.ran[1:]) == ("Succeed", ["Doc  0", "Syn  0", *waves])
    assert "calm_first" in execution.messages[0]["Message"]
    for dag_id in lab.dag_ids:
        assert {line["side"] for line in lab.lines(dag_id)} == {"old", "new"}
        lab.assert_each_interval_ran_once(dag_id)
    act = Journal(lab.account.store).entries.acts[-1]
    assert (act.command, act.ticket, len(act.plan)) == ("run two", f"{TICKET} (rollout run-1)", 64)

    (uploaded,) = (path.parent for path in assembly.folder.glob("asset.*/cutover.yaml"))
    builds.run("GuardWatch", uploaded)
    assert '{"watch_findings": 0, "watch_dark": 0}' in builds.printed


def test_a_failed_bake_rolls_its_wave_back_and_leaves_the_next_alone(lab, tmp_path):
    fails_on_new = 'lambda: record() or 1 / 0 if SIDE == "new" else {}'
    end, builds, execution, _ = roll_out(lab, tmp_path, "rough", fails_on_new)
    assert (end, builds.ran[3:]) == ("Fail", ["Pla one 0", "Run one 0", "Ver one 3", "Rol one 0"])
    assert execution.subjects[-1] == "rolled back wave one"
    assert [lab.running_on(dag_id) for dag_id in lab.dag_ids] == [["old"], ["old"]]
    lab.await_more(lab.dag_ids, "old")
    assert (bool(lab.lines("rough_first", "new")), lab.lines("rough_second", "new")) == (True, [])
    for dag_id in lab.dag_ids:
        lab.assert_each_interval_ran_once(dag_id)
