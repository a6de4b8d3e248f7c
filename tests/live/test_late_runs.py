"""Ticks that a move must not lose, and ticks that it must not be blamed for."""

import time

import pytest

from tests.live.lab import eventually

pytestmark = pytest.mark.long


def test_no_tick_is_skipped_while_late_runs_fill_max_active_runs(lab, proxy):
    lab.deploy(
        """
        import time
        a = simple("backlog", "* * * * * */15", START, max_active_runs=1, work=lambda: time.sleep(SIDE == "new" and 7))
        """,
        ["backlog"],
        start_ago=30,
    )
    lab.wave("backlog", ["backlog"])
    lab.unpause("backlog")
    eventually(lambda: lab.lines("backlog"))

    def kill(exchange):
        command.process.kill()
        return exchange.fail("5xx")

    proxy.once("unpause", kill, after="fingerprints")
    command = lab.start("run", "backlog", "--execute", env=proxy.env)
    command.result()
    time.sleep(75)
    began = time.monotonic()
    lab.cli("run", "backlog", "--execute", seconds=600)
    print(f"The backlog lasted {time.monotonic() - began:.0f} s")
    lab.await_more(["backlog"], "new", more=2)
    lab.assert_each_interval_ran_once("backlog")


def test_no_tick_is_shown_as_missed_after_the_schedule_is_edited(lab):
    lab.deploy('a = simple("edited", "0 * * * *", START)', ["edited"], start_ago=3 * 3600)
    lab.wave("edited", ["edited"])
    lab.unpause("edited")
    eventually(lambda: lab.lines("edited"))
    lab.cli("run", "edited", "--execute")
    lab.edit(lab.files[-1], "new", lambda text: text.replace("0 * * * *", "* * * * * */6"))
    lab.await_more(["edited"], "new", more=2)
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
