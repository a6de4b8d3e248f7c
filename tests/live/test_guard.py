import boto3
import pytest

from mwaa_cutover.model.moves import Stage
from mwaa_cutover.state.journal import Journal
from tests.live.lab import eventually

pytestmark = pytest.mark.long


def alone(name):
    """`watch` and `can-retire` judge the whole pair, so their tests share no sandbox."""
    return pytest.mark.sandbox(options={"lab.alone": name})


def test_the_bake_passes_fails_or_says_that_it_does_not_know(lab):
    lab.deploy(
        """
        a = simple("bake_good", timedelta(seconds=20), START - timedelta(seconds=20))
        b = simple("bake_bad", timedelta(seconds=20), START - timedelta(seconds=20), work=lambda: {"x": 1 / (SIDE == "old")})
        c = simple("bake_monthly", "@monthly", START - timedelta(days=70))
        d = simple("bake_paused", "@daily", START)
        """,
        ["bake_good", "bake_bad", "bake_monthly", "bake_paused"],
    )
    lab.wave("all", ["bake_*"])
    lab.wave("good", ["bake_good", "bake_paused"])
    lab.wave("slow", ["bake_good", "bake_monthly"])
    lab.wave("bad", ["bake_bad", "bake_monthly"])
    lab.unpause("bake_good", "bake_bad", "bake_monthly")
    eventually(lambda: all(map(lab.lines, ["bake_good", "bake_bad", "bake_monthly"])))
    lab.cli("run", "all", "--execute")

    def bake(wave, period, expect):
        found = lab.cli("verify", wave, "--bake", period, "--json", expect=expect, seconds=100).json["bake"]
        return {dag_id.removeprefix("bake_"): it["verdict"] for dag_id, it in found.items()}

    assert bake("bad", "1h", 3) == {"bad": "failed", "monthly": "not yet proven"}
    assert bake("good", "1h", 0) == {"good": "passed", "paused": "paused"}
    assert bake("slow", "1s", 4) == {"good": "passed", "monthly": "not yet proven"}
    print(lab.cli("verify", "all", "--bake", "1s", expect=3).out)


@alone("watch")
def test_watch_finds_each_fault_in_one_pass_and_forwards_a_trigger_once(lab):
    lab.deploy(
        """
        a = simple("both", timedelta(hours=1), START - timedelta(hours=1))
        b = simple("neither", "@daily", START)
        c = simple("holed", timedelta(seconds=10), START - timedelta(seconds=10), catchup=True)
        d = simple("twice", timedelta(seconds=10), START - timedelta(seconds=10), catchup=True)
        e = simple("called", None, START, work=lambda: {"conf": get_current_context()["dag_run"].conf})
        f = simple("fed", [Dataset("s3://watched/feed")], START)
        g = simple("dark", "@daily", START)
        h = simple("later", "@daily", START)
        """,
        [*(moving := ["both", "neither", "holed", "twice", "called", "fed", "dark"]), "later"],
    )
    lab.wave("first", moving)
    lab.unpause(*moving)
    eventually(lambda: lab.lines("both") and lab.lines("holed"))
    lab.cli("run", "first", "--execute")
    lab.await_more(["holed", "twice"], "new", 2)
    assert lab.cli("watch", "--json").json["findings"] == []

    lab.unpause("both", "twice")
    lab.await_more(["twice"], "old")
    lab.airflow["old"].set_paused("twice", True)
    lab.airflow["new"].set_paused("neither", True)
    lab.sql("new", "DELETE FROM dag_run WHERE dag_id = 'holed' AND run_id = %s", lab.lines("holed", "new")[0]["run_id"])
    lab.airflow["old"].trigger("called", "late_caller", {"token": "s3cr3t-in-conf", "until": None})
    lab.api("old", "POST", "/datasets/events", {"dataset_uri": "s3://watched/feed"})
    lab.deploy('a = simple("surprise", None, START)', ["surprise"], sides=["old"])
    found = lab.cli("watch", "--json", expect=3)
    kinds = {(it["kind"], it["dag_id"]) for it in found.json["findings"]} - {("stray", "twice")}
    assert kinds == {
        ("both", "both"),
        ("neither", "neither"),
        ("missed", "holed"),
        ("doubled", "twice"),
        ("stray", "called"),
        ("stray", "fed"),
        ("unplanned", "surprise"),
    }
    assert "s3cr3t" not in found.out + found.err

    assert "passes 1 trigger" in lab.cli("watch", "--forward", expect=3).out
    assert not lab.lines("called")
    assert "Forwarded called late_caller" in lab.cli("watch", "--forward", "--execute", expect=3).out
    assert eventually(lambda: lab.lines("called"))[0]["conf"] == {"token": "s3cr3t-in-conf", "until": None}
    left = lab.cli("watch", "--accept", "--execute", "--json", expect=3).json
    assert [it["kind"] for it in left["findings"]] == ["both"]
    lab.cli("rollback", "first", "--dag", "called", "--execute")
    assert lab.sql("old", "SELECT state FROM dag_run WHERE dag_id = 'called'") == [("success",)]
    assert [(line["side"], line["run_id"]) for line in lab.lines("called")] == [("new", "late_caller")]

    # What a command leaves that is killed behind the fence.
    lab.airflow["new"].set_paused("dark", True)
    with Journal(lab.account.store).change() as journal:
        journal.moves["dark"][-1].stage = Stage.RELEASING
    assert "dark: dark" in lab.cli("watch", expect=5).out


@alone("retire")
def test_the_old_side_may_go_only_when_every_condition_is_met(lab):
    def unmet():
        found = lab.cli("can-retire", "--json", expect=3).json
        assert found["steps"] == []
        return {number: " ".join(it["obstacles"]) for number, it in enumerate(found["conditions"]) if it["obstacles"]}

    lab.deploy(
        'a = simple("kept", None, START); b = simple("dropped", None, START)',
        ["kept", "dropped"],
    )
    lab.deploy('a = simple("dropped_too", None, START)', ["dropped_too"], sides=["new"])
    lab.wave("all", ["kept"])
    lab.unpause("kept")
    lab.airflow["old"].trigger("kept", "caller", {})
    lab.cli("run", "all", "--execute")
    group = f"airflow-{lab.config.old.name}-Task"
    boto3.client("logs").put_retention_policy(logGroupName=group, retentionInDays=7)
    lab.settings["history"] = "90d"
    found = unmet()
    assert sorted(found) == [0, 1, 3, 4, 5, 6]
    for number, said in {0: "dropped_too", 1: "kept", 3: "kept: 1 trigger", 5: "history: 90d", 6: "7 days"}.items():
        assert said in found[number]

    del lab.settings["history"]
    written_off = [{"dags": "dropped*", "reason": "unused"}]
    lab.settings["retirement"] = {"rollback_period": "1s", "quiet_period": "1s", "written_off": written_off}
    boto3.client("logs").delete_retention_policy(logGroupName=group)
    lab.airflow["new"].trigger("kept", "proof", {})
    lab.await_idle("new", "kept")
    said = lab.cli("can-retire").out
    print(said)
    assert "$23.52 a day" in said
    assert f"aws mwaa delete-environment --name {lab.config.old.name}" in said

    # The release file ends the hold, with no restart.
    eager = 'a = simple("{}", None, START, is_paused_upon_creation=False)'
    lab.deploy(eager.format("held"), ["held"], sides=["new"])
    lab.s3.put_object(Bucket=lab.bucket("new"), Key="dags/mwaa_cutover_released", Body=b"")
    eventually((lab.folder.private / "new/dags/mwaa_cutover_released").exists)
    lab.deploy(eager.format("free"), ["free"], sides=["new"])
    assert (lab.running_on("held"), lab.running_on("free")) == ([], ["new"])
