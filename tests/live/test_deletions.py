"""People delete, mark and clean up on either side between our steps. Tasks must see what they would have seen anyway."""

import time

import pytest

from tests.live.lab import eventually, iso
from tests.live.test_broken_new_side import frozen
from tests.live.test_metadata import SEEDED_RUN, SEEDED_TASK

pytestmark = pytest.mark.long

WATERMARK = """
    def watermark():
        context = get_current_context()
        got = context["ti"].xcom_pull(task_ids="act", key="mark", include_prior_dates=True, map_indexes=-1)
        if "n" in context["dag_run"].conf:
            context["ti"].xcom_push("mark", context["dag_run"].conf["n"])
        return {{"got": got[0] if isinstance(got, list) and got else got or None}}

    for name in {names}:
        globals()[name] = simple(name, None, START - timedelta(days=1), work=watermark)
"""
DIRECTIONS = [("old", "new", "run"), ("new", "old", "rollback")]


def run_once(lab, side, dag_ids, run_id, **conf):
    """Returns what each task read."""
    for dag_id in dag_ids:
        body = {"dag_run_id": run_id, "conf": conf, "logical_date": iso(time.time())}
        lab.api(side, "POST", f"/dags/{dag_id}/dagRuns", body)
    lab.await_idle(side, *dag_ids)
    return [lab.lines(dag_id, side)[-1]["got"] for dag_id in dag_ids]


def run_ids(lab, side, dag_id):
    return [it for (it,) in lab.sql(side, "SELECT run_id FROM dag_run WHERE dag_id = %s ORDER BY start_date", dag_id)]


def delete_xcom(lab, side, dag_id, run_id):
    assert lab.sql(side, "DELETE FROM xcom WHERE (dag_id, run_id, key) = (%s, %s, 'mark')", dag_id, run_id)


def test_a_deleted_run_or_xcom_does_not_come_back_as_the_watermark(lab, proxy):
    names = ["wm_run", "wm_xcom", "wm_late_run", "wm_late_xcom"]
    lab.deploy(WATERMARK.format(names=names), names)
    lab.wave("wm", ["wm_*"])
    lab.unpause(*names)
    run_once(lab, "old", names, "good", n=10)
    for run_id in ("bad_old", "bad_new"):
        run_once(lab, "old", names, run_id, n=999_999)
    lab.cli("sync", "wm", "--execute")

    for source, target, command in DIRECTIONS:
        # Each direction has a bad run of its own. Those of the way back are originals on the target.
        bad, expected = ("bad_new", 999_999) if source == "old" else ("bad_old", 10)
        if source == "old":
            for name in names:
                lab.sql(
                    "old", "UPDATE xcom SET value = '555' WHERE (dag_id, run_id, key) = (%s, %s, 'mark')", name, bad
                )
            lab.cli("sync", "wm", "--execute")
        lab.api(source, "DELETE", f"/dags/wm_run/dagRuns/{bad}")
        delete_xcom(lab, source, "wm_xcom", bad)
        content = lab.cli("verify", "wm", "--json", expect=3).json["content"]
        assert [name for name in sorted(content) if content[name]["differences"]] == ["wm_run", "wm_xcom"]

        def delete_late(exchange, source=source, bad=bad):
            lab.api(source, "DELETE", f"/dags/wm_late_run/dagRuns/{bad}")
            delete_xcom(lab, source, "wm_late_xcom", bad)

        proxy.once("journal fenced", delete_late)
        notes = lab.cli(command, "wm", "--execute", "--json", env=proxy.env).json["copied"]["notes"]
        assert run_once(lab, target, names, f"after_{command}") == [expected] * 4
        assert {f"run wm_run {bad}", f"XCom mark of wm_xcom {bad} act"} <= {note["item"] for note in notes}
        lab.cli("verify", "wm")


def test_what_is_deleted_or_edited_on_the_target_is_copied_again(lab):
    lab.deploy(
        """
        data = Dataset("s3://again/data")
        a = simple("again_feeder", "@daily", START - timedelta(days=4), catchup=True, max_active_runs=1, task_options={"outlets": [data]})
        b = simple("again_fed", [data], START)
        """,
        names := ["again_fed", "again_feeder"],
    )
    lab.wave("again", names)
    lab.unpause(*names)
    eventually(lambda: len(lab.lines("again_feeder")) == 3)
    lab.assert_each_event_ran_once("again_feeder", "again_fed")
    lab.await_idle("old", *names)
    lab.cli("sync", "again", "--execute")
    for source, target, command in DIRECTIONS:
        for name in names:
            lab.api(target, "DELETE", f"/dags/{name}")
        lab.edit(lab.files[-1], target, lambda text: text + "\n")
        eventually(lambda target=target: lab._has_parsed(target, names))
        if source == "old":
            assert lab.cli("sync", "again", "--execute", "--json").json["copied"]["rows"]["dag_run"] >= 4
            lab.sql("new", "DELETE FROM dag_run WHERE dag_id = ANY(%s)", names)
        lab.cli(command, "again", "--execute")
        assert [len(run_ids(lab, target, name)) for name in names] == [len(run_ids(lab, source, it)) for it in names]
        produced = len(lab.lines("again_feeder"))
        lab.airflow[target].trigger("again_feeder", command, {})
        eventually(lambda produced=produced: len(lab.lines("again_feeder")) == produced + 1)
        lab.assert_each_event_ran_once("again_feeder", "again_fed")
        lab.await_idle(target, *names)
    lab.sql("new", "UPDATE xcom SET value = '7' WHERE dag_id = 'again_feeder'")
    lab.cli("run", "again", "--execute")
    query = "SELECT value ->> 'from' FROM xcom WHERE dag_id = 'again_feeder' AND key = 'return_value' ORDER BY 1"
    assert [side for (side,) in lab.sql("new", query)] == ["new", "old", "old", "old", "old"]


def test_a_task_of_an_old_run_that_is_marked_during_the_pause_arrives_marked(lab, proxy):
    lab.deploy('a = simple("deep", None, START)', ["deep"])
    lab.wave("deep", ["deep"])
    lab.sql("old", SEEDED_RUN, "deep", None, 60)
    lab.sql("old", SEEDED_TASK, "act", None, "deep")
    lab.unpause("deep")
    for (source, target, command), run_id in zip(DIRECTIONS, ["seeded_50", "seeded_51"], strict=True):

        def mark(exchange, source=source, run_id=run_id):
            body = {"new_state": "failed"} | ({"dry_run": False} if source == "old" else {})
            lab.api(source, "PATCH", f"/dags/deep/dagRuns/{run_id}/taskInstances/act", body)

        proxy.once("load delta", mark)
        lab.cli(command, "deep", "--execute", env=proxy.env)
        query = "SELECT state FROM task_instance WHERE dag_id = 'deep' AND run_id = %s"
        assert lab.sql(target, query, run_id) == [("failed",)]


def test_db_clean_erases_no_history_on_the_other_side(lab):
    lab.deploy(WATERMARK.format(names=["kept"]), ["kept"])
    lab.wave("kept", ["kept"])
    lab.unpause("kept")
    for source, target, command in DIRECTIONS:
        if source == "old":
            run_once(lab, source, ["kept"], "cleaned", n=1)
        cutoff = time.time()
        for run_id, n in ((f"good_{source}", 2), (f"bad_{source}", 3)):
            run_once(lab, source, ["kept"], run_id, n=n)
        if source == "old":
            lab.cli("sync", "kept", "--execute")
        before = run_ids(lab, target, "kept")
        lab.clean_database(source, cutoff)
        assert run_ids(lab, source, "kept") == [f"good_{source}", f"bad_{source}"]
        lab.cli("verify", "kept")
        lab.api(source, "DELETE", f"/dags/kept/dagRuns/bad_{source}")

        lab.cli(command, "kept", "--execute")
        assert set(run_ids(lab, target, "kept")) == {*before, f"good_{source}"} - {f"bad_{source}"}
        assert lab.sql(target, "SELECT 1 FROM xcom WHERE (dag_id, run_id, key) = ('kept', %s, 'mark')", before[0])
        assert run_once(lab, target, ["kept"], f"after_{command}") == [2]


def test_deletions_go_back_even_when_our_task_cannot_run_on_the_new_side(lab):
    names = ["rest_run", "rest_xcom", "rest_twin"]
    ticking = '    a = simple("rest_tick", "@daily", START - timedelta(days=4), catchup=True)'
    lab.deploy(WATERMARK.format(names=names) + ticking, [*names, "rest_tick"])
    lab.wave("rest", ["rest_*"])
    lab.unpause(*names, "rest_tick")
    for run_id, n in (("good", 10), ("bad", 999_999)):
        run_once(lab, "old", names, run_id, n=n)
    eventually(lambda: len(lab.lines("rest_tick")) == 3)
    lab.cli("run", "rest", "--execute")
    run_once(lab, "new", ["rest_run"], "with_null", until=None)
    first, second, third = sorted(run_ids(lab, "new", "rest_tick"))
    for path in (
        "rest_run/dagRuns/bad",
        "rest_xcom/dagRuns/bad/taskInstances/act/xcomEntries/mark",
        f"rest_tick/dagRuns/{second}",
    ):
        lab.api("new", "DELETE", f"/dags/{path}")
    lab.api("old", "DELETE", "/dags/rest_twin")
    lab.edit(lab.files[-1], "old", lambda text: text + "\n")
    eventually(lambda: lab._has_parsed("old", names))
    with frozen(lab, "new-scheduler"):
        assert "through its API instead" in lab.cli("rollback", "rest", "--execute").err
    assert run_once(lab, "old", names, "after") == [10, 10, 999_999]
    assert sorted(run_ids(lab, "old", "rest_tick")) == [first, third]
    assert lab.api("old", "GET", "/dags/rest_run/dagRuns/with_null")["conf"] == {"until": None}
