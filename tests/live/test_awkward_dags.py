import time
from datetime import UTC, datetime, timedelta

import pytest

from tests.live.lab import eventually, iso

# Airflow allows 250 characters, but 2.10 cannot store the permissions of an id longer than this.
LONG_ID = "odd_".ljust(242, "x")
HAZARD = """
from airflow import DAG
from airflow.operators.bash import BashOperator

with DAG("bad_schedule", schedule=None):
    BashOperator(task_id="clean", bash_command="airflow db clean --yes")
"""


@pytest.mark.long
def test_odd_ids_schedules_and_histories(lab):
    wave = [
        LONG_ID,
        "odd_a",
        "odd_once",
        "odd_unscheduled",
        "odd_never",
        "odd_custom",
        "odd_stuck",
        "odd_cleaned",
        "odd_taken",
    ]
    start = lab.deploy(
        f"""
        from lab_timetable import ShortLong

        def fail_until_mended():
            if not flag("odd_mended"):
                raise ValueError

        a = simple({LONG_ID!r}, "* * * * * */10", START)
        b = simple("odd_a", "@daily", START)
        c = simple("odd_a_b", "@daily", START)
        d = simple("odd_once", "@once", START)
        e = simple("odd_unscheduled", None, START)
        f = simple("odd_never", "@daily", START + timedelta(days=30), catchup=True)
        g = simple("odd_custom", ShortLong(), START, catchup=True)
        h = simple("odd_stuck", timedelta(seconds=45), START - timedelta(seconds=40), catchup=True,
                   work=fail_until_mended, task_options={{"depends_on_past": True}})
        i = simple("odd_cleaned", "@daily", datetime(2020, 1, 1, tzinfo=UTC), catchup=True)
        j = simple("odd_taken", timedelta(seconds=10), START + timedelta(seconds=20), catchup=True)
        """,
        [*wave, "odd_a_b"],
        start_ago=5,
    )
    # All but its last run have been cleaned away, so a target that started from `start_date` would replay years.
    today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    lab.sql(
        "old",
        """INSERT INTO dag_run (dag_id, run_id, run_type, state, execution_date, data_interval_start, data_interval_end)
           VALUES ('odd_cleaned', 'last', 'scheduled', 'success', %s, %s, %s);
           UPDATE dag SET next_dagrun_create_after = NULL WHERE dag_id = 'odd_cleaned'""",
        *(today - timedelta(days=days) for days in (1, 1, 0)),
    )
    lab.unpause(*wave, "odd_a_b")
    lab.await_more([LONG_ID, "odd_once", "odd_custom"], "old")
    # A manual run takes the date of a coming tick, with the interval before it, and is done by then.
    lab.sql(
        "old",
        """INSERT INTO dag_run (dag_id, run_id, run_type, state, execution_date, data_interval_start, data_interval_end)
           VALUES ('odd_taken', 'by_hand', 'manual', 'success', %s, %s, %s)""",
        *(iso(start + seconds) for seconds in (30, 20, 30)),
    )
    eventually(lambda: lab.sql("old", "SELECT 1 FROM dag_run WHERE dag_id = 'odd_stuck' AND state = 'failed'"))
    # On a slow machine, the next run of odd_stuck is open before the move, and can never end.
    lab.wave("odd", wave, handover="between-tasks", idle_timeout="40s")

    with lab.never_two_owners():
        lab.cli("run", "odd", "--execute")
    lab.raise_flag("odd_mended")
    lab.await_more([LONG_ID, "odd_custom"], "new", more=2)

    assert {dag_id: lab.running_on(dag_id) for dag_id in wave} == {dag_id: ["new"] for dag_id in wave}
    assert lab.running_on("odd_a_b") == ["old"]
    lab.assert_each_interval_ran_once(LONG_ID)
    lab.assert_each_interval_ran_once("odd_custom")
    assert [line["side"] for line in lab.lines("odd_once")] == ["old"]
    assert lab.lines("odd_never") == lab.lines("odd_unscheduled") == lab.lines("odd_cleaned") == []
    eventually(lambda: [line["start"] - start for line in lab.lines("odd_taken")][:2] == [20, 40])

    # The failed run still blocks the next one, until it is cleared here.
    eventually(lambda: lab.sql("new", "SELECT 1 FROM dag_run WHERE dag_id = 'odd_stuck' AND state = 'running'"))
    time.sleep(2)
    assert lab.lines("odd_stuck") == []
    lab.api("new", "POST", "/dags/odd_stuck/clearTaskInstances", {"dry_run": False, "only_failed": True})
    eventually(lambda: len(lab.lines("odd_stuck")) >= 2)
    assert [line["start"] - start for line in lab.lines("odd_stuck")][:2] == [-40, 5]
    assert "taken by a manual run" in lab.cli("verify", "odd", "--json").out


@pytest.mark.long
def test_busy_dags_stay_or_are_handed_over_between_tasks_and_hold_up_no_other(lab):
    busy = ["busy_mapped", "busy_deferred", "busy_rescheduled"]
    lab.deploy(
        """
        with DAG("busy_mapped", schedule="@once", start_date=START):
            @task
            def first():
                record()
                wait_for("busy_go")
                return [1, 2]

            @task
            def second(number):
                record(number=number)

            second.expand(number=first())

        with DAG("busy_deferred", schedule="@once", start_date=START):
            Job(task_id="sleep", seconds=3600)

        with DAG("busy_rescheduled", schedule="@once", start_date=START):
            poke = PythonSensor(
                task_id="poke", python_callable=lambda: flag("busy_poked"), mode="reschedule", poke_interval=12
            )
            poke >> task(task_id="after")(lambda: record())()

        idle = simple("busy_not", "@daily", START)
        """,
        [*busy, "busy_not"],
    )
    lab.unpause(*busy, "busy_not")
    states = "SELECT state FROM task_instance WHERE dag_id LIKE 'busy%' AND state IS NOT NULL"
    eventually(lambda: sorted(lab.sql("old", states)) == [("deferred",), ("running",), ("up_for_reschedule",)])

    lab.wave("busy", ["busy_*"], idle_timeout="2s", exclude=["busy_rescheduled"])
    outcome = lab.cli("run", "busy", "--execute", "--json", expect=4).json
    assert list(outcome["moved"]) == ["busy_not"]
    assert "task `first` is running" in outcome["stayed"]["busy_mapped"]
    assert [lab.running_on(dag_id) for dag_id in busy] == [["old"]] * 3

    lab.settings["waves"][0] |= {"handover": "between-tasks", "idle_timeout": "6s", "exclude": []}
    with lab.never_two_owners():
        command = lab.start("run", "busy", "--execute", "--json")
        eventually(lambda: lab.running_on("busy_mapped") == [])
        lab.raise_flag("busy_go")
        result = command.result()
    assert result.code == 4, result
    assert "task `sleep` is deferred" in result.json["stayed"].pop("busy_deferred")
    assert list(result.json["stayed"]) in ([], ["busy_deferred"])
    lab.raise_flag("busy_poked")
    eventually(lambda: len(lab.lines("busy_mapped")) == 3 and lab.lines("busy_rescheduled"))
    ran = sorted((line["task"], line["side"], line.get("number")) for line in lab.lines("busy_mapped"))
    assert ran == [("first", "old", None), ("second", "new", 1), ("second", "new", 2)]
    assert [line["side"] for line in lab.lines("busy_rescheduled")] == ["new"]

    # The old side's halves of those runs must not start again with a rollback.
    lab.await_idle("new", "busy_mapped", "busy_rescheduled")
    lab.cli("rollback", "busy", "--execute")
    assert (
        lab.sql("old", "SELECT state FROM dag_run WHERE dag_id IN ('busy_mapped', 'busy_rescheduled')")
        == [("success",)] * 2
    )
    lab.cli("verify", "busy")
    assert len(lab.lines("busy_mapped")) == 3


def test_gates_name_split_links_and_dags_that_would_run_differently(lab):
    lab.deploy(
        """
        from airflow.timetables.trigger import CronTriggerTimetable

        data = Dataset("s3://gate/data")
        a = simple("gate_up", "* * * * * */20", START, task_options={"outlets": [data]})
        b = simple("gate_consumer", [data], START)
        with DAG("gate_sensor", schedule="* * * * * */20", start_date=START, catchup=False):
            sense = ExternalTaskSensor(task_id="sense", external_dag_id="gate_up", poke_interval=0.5, timeout=20)
            sense >> task(task_id="after")(lambda: record())()
        with DAG("gate_trigger", schedule=None, start_date=START):
            TriggerDagRunOperator(task_id="trigger", trigger_dag_id="gate_up")
        c = simple("gate_declared", None, START)
        as_in_airflow_3 = CronTriggerTimetable("0 0 * * *", timezone="UTC")
        d = simple("bad_schedule", "@daily" if SIDE == "old" else as_in_airflow_3, START)
        e = simple("bad_catchup", "@daily", START, catchup=SIDE == "old")
        """,
        [
            *(linked := ["gate_consumer", "gate_sensor", "gate_trigger", "gate_declared", "gate_up"]),
            "bad_schedule",
            "bad_catchup",
        ],
    )
    lab.deploy('a = simple("bad_unported", None, START)', ["bad_unported"], sides=["old"])
    lab.unpause(*linked, "bad_schedule")
    lab.settings["links"] = [{"upstream": "gate_up", "downstream": "gate_declared"}]
    # `check` reads the folders on this machine, which hold none of the DAGs that were uploaded above.
    (hazard := lab.root / "dags/hazard.py").write_text(HAZARD)
    lab.wave("split", ["gate_up", "bad_*"], allow_split=[{"upstream": "gate_trigger", "downstream": "gate_up"}])
    lab.wave("whole", ["gate_*"])
    lab.wave("typo", ["gate_upp"])

    plan = lab.cli("run", "split", "--execute", "--json", expect=3).json["plan"]
    hazard.unlink()
    assert "Not checked" in plan["warnings"][0]
    problems = "\n".join(plan["problems"])
    for expected in (
        "dataset link from gate_up to gate_consumer",
        "sensor link from gate_up to gate_sensor",
        "declared link from gate_up to gate_declared",
        "bad_schedule: its schedule is CronDataIntervalTimetable",
        "bad_catchup: its catchup is True on the source but False",
        "bad_unported: it is not on",
        "bad_schedule: hazard.py:",
    ):
        assert expected in problems
    assert "gate_trigger" not in problems
    assert lab.running_on("gate_up") == lab.running_on("bad_schedule") == ["old"]
    assert 'Did you mean "gate_up"?' in lab.cli("run", "typo", expect=2).err

    lab.await_more(["gate_sensor"], "old")
    outcome = lab.cli("run", "whole", "--execute", "--json").json
    assert {dag["group"] for dag in outcome["plan"]["dags"]} == {1}
    assert {link["kind"] for link in outcome["plan"]["links"]} == {"dataset", "sensor", "trigger", "declared"}
    lab.await_more(["gate_sensor"], "new")
    lab.assert_each_interval_ran_once("gate_sensor")
