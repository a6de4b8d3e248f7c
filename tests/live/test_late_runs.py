"""Ticks that a move must not lose, and ticks that it must not be blamed for."""

import time
from contextlib import ExitStack

import pytest

from tests.live.lab import eventually
from tests.live.test_broken_new_side import frozen

pytestmark = pytest.mark.long


def test_no_tick_is_skipped_while_late_runs_fill_max_active_runs(lab, proxy):
    lab.deploy('a = simple("backlog", "* * * * * */15", START, max_active_runs=1)', ["backlog"], start_ago=30)
    lab.wave("backlog", ["backlog"])
    lab.unpause("backlog")
    eventually(lambda: lab.lines("backlog"))
    with ExitStack() as held_up:

        def rule(exchange):
            # Two ticks fall in the pause, and their late runs then wait for two minutes.
            if exchange.step in ("export delta", "load delta", "fingerprints", "journal opening"):
                time.sleep(8)
            if exchange.step == "unpause":
                held_up.enter_context(frozen(lab, "new-scheduler"))

        proxy.rule = rule
        command = lab.start("run", "backlog", "--execute", env=proxy.env)
        eventually(lambda: lab.running_on("backlog") == ["new"], 120)
        time.sleep(125)
    assert command.result().code == 0
    lab.await_more(["backlog"], "new", more=2)
    lab.await_idle("new", "backlog")
    eventually(lambda: lab.lines("backlog")[-1]["end"] > time.time() - 30)
    lab.assert_each_interval_ran_once("backlog")


def test_no_tick_is_shown_as_missed_after_the_schedule_is_edited(lab):
    lab.deploy('a = simple("edited", "* * * * *", START)', ["edited"], start_ago=180)
    lab.wave("edited", ["edited"])
    lab.unpause("edited")
    eventually(lambda: lab.lines("edited") and 3 < time.time() % 60 < 20, 90)
    due_at = time.time() // 60 * 60 + 60
    lab.cli("run", "edited", "--execute")
    lab.edit(lab.files[-1], "new", lambda text: text.replace("* * * * *", "* * * * * */6"))
    eventually(lambda: lab.lines("edited", "new") and time.time() > due_at)
    assert {line["end"] - line["start"] for line in lab.lines("edited", "new")} == {6}
    assert lab.cli("verify", "edited", "--json").json["totals"]["missed"] == 0


def test_an_event_that_a_split_has_cost_is_missed_even_after_its_consumer_has_come_back(lab):
    lab.deploy(
        """
        data = Dataset("s3://cost/data")
        a = simple("cost_feeder", None, START, task_options={"outlets": [data]})
        b = simple("cost_fed", [data], START)
        """,
        ["cost_feeder", "cost_fed"],
    )
    lab.wave("fed", ["cost_fed"], allow_split=[{"upstream": "cost_feeder", "downstream": "cost_fed"}])
    lab.unpause("cost_feeder", "cost_fed")
    lab.cli("run", "fed", "--execute")
    lab.airflow["old"].trigger("cost_feeder", "while_split", {})
    lab.await_idle("old", "cost_feeder")
    time.sleep(6)  # an event from just before a pause is still queued after it
    totals = lab.cli("rollback", "fed", "--execute", "--json", expect=1).json["ledger"]["totals"]
    assert (totals["missed"], totals["skipped"], lab.lines("cost_fed")) == (1, 0, [])
