import json

import pytest

from mwaa_cutover.state.journal import Journal
from tests.live.lab import eventually

pytestmark = pytest.mark.long


def test_a_move_is_held_to_its_approved_plan(lab):
    def put_helper(text):
        lab.s3.put_object(Bucket=lab.bucket("new"), Key="dags/planned.sql", Body=text)
        path = lab.folder.private / "new/dags/planned.sql"
        eventually(lambda: path.exists() and path.read_text() == text)

    lab.deploy('a = simple("planned_a", "@daily", START)', ["planned_a"])
    lab.wave("planned", ["planned_*"])
    lab.unpause("planned_a")
    put_helper("SELECT 1")
    plan = str(lab.root / "plan.json")
    lab.cli("run", "planned", "--out", plan)

    put_helper("SELECT 2")
    lab.deploy('a = simple("planned_b", "@daily", START)', ["planned_b"])
    lab.settings["waves"][0]["handover"] = "between-tasks"
    refusal = lab.cli("run", "planned", "--plan", plan, "--execute", expect=3).out
    for said in ("joined the wave: planned_b.", "planned.sql", "the wave's `handover`"):
        assert said in refusal
    assert lab.running_on("planned_a") == ["old"]

    # The file of a DAG outside the wave is no drift.
    put_helper("SELECT 1")
    del lab.settings["waves"][0]["handover"]
    for side in ("old", "new"):
        lab.s3.delete_object(Bucket=lab.bucket(side), Key=lab.files[-1])
    lab.deploy('a = simple("bystander", None, START)', ["bystander"])
    eventually(lambda: not any("planned_b" in airflow.dags() for airflow in lab.airflow.values()))
    lab.cli("run", "planned", "--plan", plan, "--execute", "--ticket", "CHG-42")
    assert lab.running_on("planned_a") == ["new"]
    act = Journal(lab.account.store).entries.acts[-1]
    saved = json.loads((lab.root / "plan.json").read_text())
    assert (act.command, act.by, act.ticket, act.plan) == ("run planned", lab.account.caller, "CHG-42", saved["hash"])
    assert "nothing to move" in lab.cli("run", "planned", "--plan", plan, "--execute").out
