import time

import pytest

from tests.live.lab import eventually


def test_there_and_back_twice_with_a_cursor_and_half_filled_queues(lab):
    """Airflow 3.3 names a run as Airflow 2 names the next, and a stale queue row would fire an event again."""
    lab.api("old", "POST", "/variables", {"key": "back_cursor", "value": "0"})
    timed = ["back_cursor", "back_latest"]
    lab.deploy(
        """
        def advance():
            Variable.set("back_cursor", str(cursor := int(Variable.get("back_cursor")) + 1))
            return {"cursor": cursor}

        left, right, feed = Dataset("s3://back/left"), Dataset("s3://back/right"), Dataset("s3://back/feed")
        a = simple("back_cursor", "* * * * * */6", START, catchup=True, max_active_runs=1, work=advance,
                   task_options={"depends_on_past": True})
        b = simple("back_latest", timedelta(seconds=10), START, task_options={"outlets": [feed]})
        c = simple("back_left", None, START, task_options={"outlets": [left]})
        d = simple("back_right", None, START, task_options={"outlets": [right]})
        e = simple("back_and", left & right, START)
        f = simple("back_or", left | right, START)
        g = simple("back_fed", [feed], START)
        """,
        everything := ["back_and", "back_or", "back_fed", "back_left", "back_right", *timed],
        start_ago=10,
    )
    lab.wave("back", ["back_*"])
    lab.unpause(*everything)
    lab.await_more(timed, "old")

    def produce(side, dag_id):
        seen = len(lab.lines("back_or"))
        lab.airflow[side].trigger(dag_id, f"manual_{time.time_ns()}", {"side": side})
        eventually(lambda: len(lab.lines("back_or")) > seen)

    with lab.never_two_owners():
        produce("old", "back_left")
        lab.cli("run", "back", "--execute")
        produce("new", "back_right")
        lab.await_more(timed, "new")
        lab.cli("rollback", "back", "--execute")
        produce("old", "back_right")
        lab.await_more(timed, "old")
        lab.cli("run", "back", "--execute")
        lab.await_more(timed, "new")
        assert "would be split" in lab.cli("rollback", "back", "--dag", "back_and", "--execute", expect=3).out
        lab.cli("rollback", "back", "--dag", "back_cursor", "--execute")
        assert (lab.running_on("back_cursor"), lab.running_on("back_latest")) == (["old"], ["new"])
        lab.cli("rollback", "back", "--execute")
        produce("old", "back_left")
    lab.await_more(timed, "old")

    for dag_id in timed:
        lab.assert_each_interval_ran_once(dag_id)
    cursors = [line["cursor"] for line in lab.lines("back_cursor")]
    assert cursors == list(range(1, len(cursors) + 1))
    eventually(lambda: len(lab.lines("back_and")) == 2)
    assert [(line["side"], len(line["events"])) for line in lab.lines("back_and")] == [("new", 2), ("old", 2)]
    assert [len(line["events"]) for line in lab.lines("back_or")] == [1, 1, 1, 1]
    lab.assert_each_event_ran_once("back_latest", "back_fed")
    confs = [run["conf"] for run in lab.api("old", "GET", "/dags/back_right/dagRuns")["dag_runs"]]
    assert sorted(conf["side"] for conf in confs) == ["new", "old"]
    assert "UniqueViolation" not in lab.folder.log("old-scheduler").read_text()
    assert lab.cli("verify", "back", "--json").json["totals"]["skipped"] == 0


def test_a_trigger_sent_to_the_old_side_is_reported_and_not_released_unasked(lab):
    lab.deploy('a = simple("stray", None, START)', ["stray"])
    lab.wave("stray", ["stray"])
    lab.unpause("stray")
    lab.cli("run", "stray", "--execute")
    lab.airflow["old"].trigger("stray", "late_caller", {})

    assert "stray: stray" in lab.cli("verify", "stray", expect=3).out
    assert "late_caller" in lab.cli("rollback", "stray", "--execute", expect=3).out
    assert (lab.running_on("stray"), lab.lines("stray")) == (["new"], [])
    lab.cli("rollback", "stray", "--execute", "--ok-to-release-strays")
    assert eventually(lambda: lab.lines("stray"))[0]["run_id"] == "late_caller"


def test_the_old_side_starts_without_the_new_only_with_consent(lab, proxy):
    lab.deploy('a = simple("forced", "@daily", START)', ["forced"])
    lab.wave("forced", ["forced"])
    lab.unpause("forced")
    lab.cli("run", "forced", "--execute")

    proxy.rule = lambda exchange: exchange.fail("denied") if lab.config.new.name in exchange.url else None
    refusal = lab.cli("rollback", "forced", "--execute", "--yes", env=proxy.env, expect=3).out
    assert "unknown since" in refusal
    assert "--ok-to-run-twice" in refusal
    assert lab.running_on("forced") == ["new"]

    lab.cli("rollback", "forced", "--execute", "--ok-to-run-twice", env=proxy.env, expect=5)
    assert lab.running_on("forced") == ["old", "new"]
    # Every command says the same of it, also once someone has paused it on the new side by hand.
    assert lab.cli("status", "forced", "--json", expect=5).json["dags"][0]["state"] == "unknown"
    lab.airflow["new"].set_paused("forced", True)
    for command in (["status"], ["watch"], ["verify", "forced"]):
        lab.cli(*command, expect=5)
    lab.cli("rollback", "forced", "--execute")
    assert lab.running_on("forced") == ["old"]


@pytest.mark.long
def test_an_update_holds_up_a_cutover_but_neither_a_bake_nor_the_way_back(lab, proxy):
    def report_status(status):
        def rule(exchange):
            if exchange.url.endswith(f"/environments/{lab.config.new.name}"):
                answer = exchange.forward()
                answer.data = answer.data.replace(b"AVAILABLE", status)
                return answer
            return None

        proxy.rule = rule

    lab.deploy('a = simple("updated", "@daily", START)', ["updated"])
    lab.wave("updated", ["updated"])
    report_status(b"UPDATING")
    assert "UPDATING" in lab.cli("run", "updated", "--execute", env=proxy.env, expect=3).err
    lab.cli("run", "updated", "--execute")
    report_status(b"UNAVAILABLE")
    assert "no verdict" in lab.cli("verify", "updated", "--bake", "1s", env=proxy.env, expect=1).err
    assert list(lab.cli("rollback", "updated", "--execute", "--json", env=proxy.env).json["moved"]) == ["updated"]
