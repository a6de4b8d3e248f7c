"""The rollout's branches, with builds that exit as they are told. tests/live/test_rollout.py runs the real ones."""

import json
import os
import re
import subprocess
from datetime import UTC, datetime

import pytest

from mwaa_cutover import programs
from tests.infra.conftest import ROLLOUT, ROOT, VENDORED
from tests.infra.state_machine import NODE, Execution, TaskError, definition

START = "doctor sync"
CALM = "plan:{0} run:{0} verify:{0}"
NOW = datetime(2027, 2, 1, tzinfo=UTC)
WINDOW = {"start": "2027-02-06 22:00", "duration": "2h", "timezone": "Europe/Berlin"}


@pytest.fixture(scope="module")
def two_waves(synth):
    waves = [{"name": "a", "dags": "x"}, {"name": "b", "dags": "y", "window": WINDOW}]
    return synth(edit=VENDORED, rollout=ROLLOUT, waves=waves)


def roll(assembly, codes=(), moved=(), **options):
    """`codes` gives a step's exit codes in turn, of which the last is kept. None is a build that is lost."""
    builds, left = [], {step: list(found) for step, found in dict(codes).items()}

    def build(project, variables):
        step = re.fullmatch(r"RolloutWavesSteps([A-Z][a-z]+)\w{8}", project)[1].lower()
        builds.append(step := ":".join(filter(None, [step, variables.get("WAVE")])))
        execution.started[step] = (execution.now, variables)
        code = left[step].pop(0) if len(left.get(step, ())) > 1 else left.get(step, [0])[0]
        if code is None:
            raise TaskError("States.TaskFailed")
        planned = {"hash": "abc", "summary": "43 DAGs", "dags": 0 if variables.get("WAVE") in moved else 43}
        exported = {"EXIT_CODE": str(code), "SAID": json.dumps('it said "so"')}
        return exported | ({"PLANNED": json.dumps(planned) if code == 0 else ""} if "plan" in step else {})

    execution = Execution(assembly, build, **{"now": NOW, **options})
    execution.started = {}
    return execution.run(), " ".join(builds), execution


def test_each_wave_is_planned_approved_held_to_its_window_and_baked(two_waves):
    end, builds, execution = roll(two_waves)
    assert (end, builds) == ("Succeed", f"{START} {CALM.format('a')} {CALM.format('b')}")
    (moved_at, given), (verified_at, _) = execution.started["run:b"], execution.started["verify:b"]
    assert (f"{moved_at:%d %H:%M}", f"{verified_at:%d %H:%M}") == ("06 21:00", "06 22:00")
    assert (given["PLAN"], given["TICKET"]) == (execution.started["plan:b"][1]["PLAN"], "CHG-1 (rollout run-1)")
    approval = execution.messages[0]["Message"]
    assert all(part in approval for part in ("43 DAGs", "Hash: abc", 'it said "so"', "send-task-success"))
    assert sorted(execution.records) == ["done/a.json", "done/b.json"]


@pytest.mark.parametrize(
    ("codes", "builds", "last_word"),
    [
        ({"doctor": [3]}, "doctor " * 3 + "doctor", "the rollout could not start"),
        ({"sync": [2]}, START, "the rollout could not start"),
        ({"plan:a": [3]}, f"{START} plan:a", "the dry run did not pass"),
        ({"plan:a": [5]}, f"{START} plan:a", "ACT NOW"),
        ({"run:a": [1]}, f"{START} plan:a run:a", "`run` exited 1"),
        ({"run:a": [2]}, f"{START} plan:a run:a", "`run` exited 2"),
        ({"run:a": [3]}, START + " plan:a run:a" * 3, "`run` exited 3"),
        ({"run:a": [4]}, f"{START} plan:a" + " run:a" * 3, "`run` moved only part"),
        ({"run:a": [5]}, f"{START} plan:a" + " run:a" * 6, "ACT NOW"),
        ({"run:a": [None]}, f"{START} plan:a" + " run:a" * 6, "ACT NOW"),
        ({"run:a": [5, 1]}, f"{START} plan:a" + " run:a" * 6, "`run` exited 1"),
        ({"verify:a": [3]}, f"{START} {CALM.format('a')} rollback:a", "rolled back wave a"),
        ({"verify:a": [3], "rollback:a": [5, 0]}, f"{START} {CALM.format('a')} rollback:a rollback:a", "rolled back"),
        ({"verify:a": [1]}, f"{START} {CALM.format('a')} verify:a verify:a", "no verdict"),
        ({"verify:a": [5]}, f"{START} {CALM.format('a')}", "ACT NOW"),
    ],
)
def test_each_exit_code_has_its_branch_and_no_later_wave_starts(two_waves, codes, builds, last_word):
    end, ran, execution = roll(two_waves, codes)
    assert (end, ran, execution.records) == ("Fail", builds, {})
    assert execution.subjects[-1].startswith(last_word)


def test_a_lost_build_is_resumed_and_people_hear_of_it(two_waves):
    end, _, execution = roll(two_waves, {"run:a": [None, 3, 0]})
    assert end == "Succeed"
    assert "DAGs may be DARK in wave a" in execution.subjects


@pytest.mark.parametrize(("refused", "builds"), [("approval", "plan:a"), ("not yet proven", CALM.format("a"))])
def test_nothing_goes_on_without_a_yes(two_waves, refused, builds):
    def answer(subject):
        if subject.startswith(refused):
            raise TaskError("States.Timeout")
        return {}

    assert roll(two_waves, {"verify:a": [4]}, answer=answer)[:2] == ("Fail", f"{START} {builds}")


def test_a_new_execution_passes_over_baked_waves_and_takes_back_none_that_it_did_not_move(two_waves):
    assert roll(two_waves, moved=["a"], records={"done/a.json": {}})[1] == f"{START} plan:a {CALM.format('b')}"
    assert roll(two_waves, {"verify:a": [3]}, moved=["a"])[:2] == ("Fail", f"{START} plan:a verify:a")


def test_a_closed_window_stops_it(two_waves):
    end, builds, execution = roll(two_waves, now=NOW.replace(day=7))
    assert (end, builds.split()[-1], execution.subjects[-1]) == ("Fail", "plan:b", "the window has closed for wave b")


def test_the_younger_of_two_executions_gives_way(two_waves):
    execution = Execution(two_waves, build=None)
    execution.running = ["this", "older"]
    assert (execution.run(), execution.subjects) == ("Succeed", ["a rollout is already under way"])


def test_fifty_waves_stay_inside_the_quotas_and_a_failed_bake_can_stop_without_a_rollback(synth):
    waves = [{"name": f"{number}".rjust(64, "w"), "dags": "x"} for number in range(50)]
    made = synth(edit=VENDORED, rollout=ROLLOUT | {"on_failed_bake": "stop"}, waves=waves)
    end, builds, execution = roll(made, {f"verify:{waves[-1]['name']}": [3]})
    assert (end, len(execution.records), "rollback" in builds) == ("Fail", 49, False)
    most_events_a_state = 6
    assert len(execution.visited) * most_events_a_state < 25_000 / 3
    assert len(json.dumps(execution.variables)) < 256 * 1024
    assert len(made.resources("rollout")) < 500
    assert (made.folder / "shop-cutover-rollout.template.json").stat().st_size < 1_000_000


def test_the_state_machine_passes_asl_validator(two_waves, tmp_path):
    (path := tmp_path / "machine.json").write_text(json.dumps(definition(two_waves)))
    command = [NODE, ROOT / "node_modules/.bin/asl-validator", "--json-path", path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_builds_run_in_the_vpc_and_hold_no_text_of_the_users(two_waves):
    projects = [found["Properties"] for found in two_waves.resources("rollout", "AWS::CodeBuild::Project").values()]
    assert len(projects) == 9
    assert all(len(project["VpcConfig"]["Subnets"]) == 2 for project in projects)
    assert not [spec for project in projects if "0.1.0" in (spec := project["Source"]["BuildSpec"])]
    (pipeline,) = two_waves.resources("rollout", "AWS::CodePipeline::Pipeline").values()
    assert [stage["Name"] for stage in pipeline["Properties"]["Stages"]] == ["Source", "Check", "Deploy", "Release"]


@pytest.mark.parametrize(("code", "printed"), [(0, [0, 0]), (3, [1, 0]), (5, [1, 1]), (1, None)])
def test_the_scheduled_watch_prints_what_its_alarms_count(two_waves, code, printed):
    resources = two_waves.resources("rollout")
    (project,) = (it for name, it in resources.items() if it["Type"].endswith("Project") and "Watch" in name)
    commands = json.loads(project["Properties"]["Source"]["BuildSpec"])["phases"]["build"]["commands"]
    script = "\n".join([f"python() {{ return {code}; }}", *commands])
    done = subprocess.run(["bash", "-c", script], capture_output=True, text=True)
    counted = [
        it["Properties"]["MetricTransformations"][0]["MetricValue"]
        for it in resources.values()
        if "Filter" in it["Type"]
    ]
    assert done.returncode == (printed is None)
    assert ([json.loads(done.stdout)[field[2:]] for field in counted] if done.stdout else None) == printed
    assert "rate(15 minutes)" in json.dumps(resources)


def test_the_github_workflow_passes_actionlint():
    folder = programs.from_conda_forge("actionlint", "1.*")
    path = f"{folder}{os.pathsep}{os.environ['PATH']}"
    workflows = list((ROOT / "examples/github").glob("*.yml"))
    done = subprocess.run([folder / "actionlint", *workflows], env={"PATH": path}, capture_output=True, text=True)
    assert workflows
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_pipeline_may_use_its_connection_under_both_names_of_the_service(rolling):
    policies = str(rolling.resources("rollout", "AWS::IAM::Policy"))
    assert "codeconnections:UseConnection" in policies
    assert "codestar-connections:UseConnection" in policies
