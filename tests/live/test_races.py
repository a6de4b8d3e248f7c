"""Things that happen at the worst moment, placed there through a proxy."""

import json
import signal
import time

import pytest

from mwaa_cutover.aws.store import LOCK_KEY
from tests.live.lab import eventually, iso


def test_a_run_that_slips_in_before_the_pause_finishes_and_its_event_is_not_lost(lab, proxy):
    lab.deploy(
        """
        data = Dataset("s3://slip/data")
        with DAG("slip", schedule=None, start_date=START):
            @task(outlets=[data])
            def first():
                record()
                wait_for("slip_go")

            first() >> task(task_id="second")(lambda: record())()
        consumer = simple("slip_consumer", [data], START)
        """,
        ["slip", "slip_consumer"],
    )
    lab.unpause("slip", "slip_consumer")
    lab.wave("slip", ["slip*"])

    def slip_in(exchange):
        # Both pauses are sent at once, and only this one is held back.
        eventually(lambda: [] in map(lab.running_on, ["slip", "slip_consumer"]))
        lab.sql("old", "UPDATE dag SET is_paused = false WHERE dag_id LIKE 'slip%'")
        lab.airflow["old"].trigger("slip", "slipped", {})
        eventually(lambda: lab.lines("slip"))
        lab.sql("old", "UPDATE dag SET is_paused = true WHERE dag_id LIKE 'slip%'")
        lab.raise_flag("slip_go")
        eventually(lambda: lab.sql("old", "SELECT 1 FROM dataset_event WHERE source_dag_id = 'slip'"))

    proxy.once("pause", slip_in)
    lab.cli("run", "slip", "--execute", env=proxy.env)

    assert [(line["task"], line["side"]) for line in lab.lines("slip")] == [("first", "old"), ("second", "old")]
    assert [len(line["events"]) for line in eventually(lambda: lab.lines("slip_consumer"))] == [1]
    assert lab.running_on("slip") == lab.running_on("slip_consumer") == ["new"]


def test_a_pause_of_ours_that_arrives_late_is_not_taken_for_the_owners(lab, proxy):
    lab.deploy('a = simple("late", None, START)', ["late"])
    lab.unpause("late")
    lab.wave("late", ["late"])
    delayed = []

    def rule(exchange):
        if exchange.step == "pause" and not delayed:
            delayed.append(exchange)
            return exchange.fail("5xx")
        if exchange.step == "pause" and proxy.steps.count("pause") == 2:
            answer = exchange.forward()
            lab.airflow["old"].trigger("late", "slipped", {})
            return answer
        if exchange.step == "unpause" and proxy.steps.count("unpause") == 1:
            answer = exchange.forward()
            delayed[0].forward()
            return answer
        return None

    proxy.rule = rule
    lab.cli("run", "late", "--execute", env=proxy.env)
    assert lab.running_on("late") == ["new"]
    assert len(eventually(lambda: lab.lines("late"))) == 1


def test_a_group_stays_while_an_unpause_of_ours_may_yet_arrive(lab, proxy):
    lab.deploy('a = simple("later", None, START)', ["later"])
    lab.unpause("later")
    lab.wave("later", ["later"])
    delayed = []

    def rule(exchange):
        if exchange.step == "pause" and proxy.steps.count("pause") == 1:
            answer = exchange.forward()
            lab.airflow["old"].trigger("later", "slipped", {})
            return answer
        if exchange.step == "unpause" and not delayed:
            delayed.append(exchange)
            return exchange.fail("5xx")
        return None

    proxy.rule = rule
    result = lab.cli("run", "later", "--execute", env=proxy.env, expect=None)
    delayed[0].forward()
    assert (lab.running_on("later"), result.code) == (["old"], 4)


def test_changes_to_old_rows_reach_the_target_even_when_made_during_the_pause(lab, proxy):
    lab.deploy(
        """
        data = Dataset("s3://mark/data")
        a = simple("mark", timedelta(days=1), START - timedelta(days=3), catchup=True)
        b = simple("mark_consumer", [data], START)
        """,
        ["mark", "mark_consumer"],
    )
    lab.unpause("mark", "mark_consumer")
    eventually(lambda: len(lab.lines("mark")) == 3)
    lab.await_idle("old", "mark")
    lab.wave("mark", ["mark*"])
    lab.cli("sync", "mark", "--execute")
    oldest, second, _ = sorted(line["run_id"] for line in lab.lines("mark"))

    def mark_failed(run_id):
        lab.api(
            "old", "PATCH", f"/dags/mark/dagRuns/{run_id}/taskInstances/act", {"new_state": "failed", "dry_run": False}
        )

    def meddle(exchange):
        mark_failed(second)
        lab.api("old", "POST", "/datasets/events", {"dataset_uri": "s3://mark/data"})

    mark_failed(oldest)
    proxy.once("load delta", meddle)
    lab.cli("run", "mark", "--execute", env=proxy.env)

    states = lab.sql("new", "SELECT state FROM task_instance WHERE dag_id = 'mark' ORDER BY run_id")
    assert states == [("failed",), ("failed",), ("success",)]
    assert [len(line["events"]) for line in eventually(lambda: lab.lines("mark_consumer"))] == [1]


@pytest.mark.long
def test_ticks_of_a_long_pause_are_run_in_order_and_in_phase_after_a_kill(lab, proxy):
    """Catchup is off, so Airflow alone would skip all but one, and move the off-grid schedule for good."""
    timed = ["gap_cron", "gap_offgrid"]
    lab.deploy(
        """
        a = simple("gap_cron", "* * * * * */6", START, max_active_runs=1, task_options={"depends_on_past": True})
        b = simple("gap_offgrid", timedelta(seconds=10), START + timedelta(seconds=(3 - START.second) % 10 - 10))
        c = simple("gap_failing", None, START, max_consecutive_failed_dag_runs=1, work=lambda: 1 / 0)
        """,
        [*timed, "gap_failing"],
    )
    lab.settings["links"] = [{"upstream": up, "downstream": "gap_failing"} for up in timed]
    lab.wave("gap", ["gap_*"])
    lab.unpause(*timed, "gap_failing")
    lab.await_more(timed, "old")

    def kill_after(exchange):
        exchange.forward()
        command.process.kill()
        return exchange.fail("5xx")

    proxy.once("unpause", kill_after, after="load delta")
    with lab.never_two_owners():
        command = lab.start("run", "gap", "--execute", env=proxy.env)
        assert command.result().code == -signal.SIGKILL
        # The one DAG that was unpaused fails, and Airflow pauses it for that.
        lab.airflow["new"].trigger("gap_failing", "fails", {})
        eventually(lambda: lab.running_on("gap_failing") == [])
        time.sleep(18)
        assert "missed: gap_cron" in lab.cli("verify", "gap", expect=5).out
        lab.cli("run", "gap", "--execute", cwd="/")
    lab.await_more(timed, "new", more=3)

    for dag_id in timed:
        lab.assert_each_interval_ran_once(dag_id)
    starts = [line["start"] for line in lab.lines("gap_cron")]
    assert starts == sorted(starts)
    assert {line["start"] % 10 for line in lab.lines("gap_offgrid")} == {3}
    assert lab.running_on("gap_failing") == []
    assert lab.cli("verify", "gap", "--json").json["totals"]["skipped"] == 0


def test_a_second_command_is_refused_and_a_holder_that_lost_its_lease_changes_nothing(lab, proxy):
    lab.deploy('a = simple("locked", "@daily", START)', ["locked"])
    lab.wave("locked", ["locked"])
    lab.unpause("locked")
    refusals = []

    def compete_then_steal(exchange):
        refusals.append(lab.cli("rollback", "locked", "--execute", expect=3).err)
        first.process.send_signal(signal.SIGSTOP)
        # What another machine does on finding the lease run out: take the lock, and claim the journal.
        store = lab.account.store
        store.put(LOCK_KEY, json.dumps({"token": "other", "seconds": 1, "description": "another"}).encode())
        journal = json.loads(store.get("journal.json").body)
        store.put("journal.json", json.dumps(journal | {"revision": journal["revision"] + 1}).encode())
        first.process.send_signal(signal.SIGCONT)

    proxy.once("load delta", compete_then_steal)
    first = lab.start("run", "locked", "--execute", env=proxy.env)
    result = first.result()

    assert "The lock is held by `run locked`" in refusals[0]
    assert f"process {first.process.pid}" in refusals[0]
    assert result.code == 5
    assert "DARK, or in an unknown state: locked" in result.out
    assert "unpause" not in proxy.steps
    assert lab.running_on("locked") == []
    eventually(lambda: lab.cli("status", expect=None).code == 5, 10, "the other's lease to run out")

    # Someone on call unpauses it by hand before the command is run again.
    lab.unpause("locked", side="new")
    with lab.never_two_owners():
        lab.cli("run", "locked", "--execute")
    assert lab.running_on("locked") == ["new"]


def test_hooks_and_windows(lab):
    lab.deploy('a = simple("timed", "@daily", START)', ["timed"])
    lab.unpause("timed")
    hooks = {
        "before": "test -e allowed",
        "after": 'echo "$MWAA_CUTOVER_WAVE $MWAA_CUTOVER_EXIT_CODE $(cat "$MWAA_CUTOVER_DAGS_FILE")" | tee after',
    }
    lab.wave("timed", ["timed"], hooks=hooks, window={"start": iso(time.time() - 7200), "duration": "1h"})
    (wave,) = lab.settings["waves"]
    assert "The window closed" in lab.cli("run", "timed", "--execute", expect=3).out
    assert (
        "`test -e allowed` exited with 1" in lab.cli("run", "timed", "--execute", "--ok-to-ignore-window", expect=3).out
    )
    assert lab.running_on("timed") == ["old"]

    lab.raise_flag("allowed")
    wave["window"]["start"] = iso(opens := int(time.time()) + 10)
    assert lab.cli("run", "timed", "--execute", "--wait", "--json").json["moved"].keys() == {"timed"}
    assert json.loads(lab.account.store.get("journal.json").body)["moves"]["timed"][-1]["paused_at"] >= iso(opens - 1)
    assert (lab.root / "after").read_text() == "timed 0 timed\n"
