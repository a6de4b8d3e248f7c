"""Airflow 3's tasks have no way to its database here."""

import hashlib
import time

import pytest

from mwaa_cutover.sandbox import processes
from tests.live.lab import eventually

pytestmark = [pytest.mark.long, pytest.mark.sandbox(block_new_database=True)]


def test_there_and_back_by_rest_alone(lab, proxy):
    lab.api("old", "POST", "/connections", {"connection_id": "pay", "conn_type": "http", "password": "first-secret"})
    lab.api("old", "POST", "/variables", {"key": "cursor", "value": '{"at":0}'})
    timed = ["api_cursor", "api_latest"]
    lab.deploy(
        """
        import hashlib, json

        def advance():
            cursor = Variable.get("cursor", deserialize_json=True)["at"] + 1
            Variable.set("cursor", json.dumps({"at": cursor}))
            return {"cursor": cursor, "signature": hashlib.sha256(get_connection("pay").password.encode()).hexdigest()}

        data = Dataset("s3://api/data")
        a = simple("api_cursor", "* * * * * */10", START, catchup=True, max_active_runs=1, work=advance,
                   task_options={"depends_on_past": True})
        b = simple("api_latest", timedelta(seconds=10), START, task_options={"outlets": [data]})
        c = simple("api_consumer", [data], START)
        d = simple("api_once", "@once", START)
        with DAG("api_failed", schedule="@daily", start_date=START - timedelta(days=2), catchup=True):
            setup = task(task_id="setup")(lambda: record())()
            failing = task(task_id="failing")(lambda: 1 / 0)()
            teardown = task(task_id="teardown")(lambda: record())()
            setup >> failing >> task(task_id="after")(lambda: record())() >> teardown.as_teardown(setups=setup)
        """,
        everything := ["api_consumer", "api_once", "api_failed", *timed],
        start_ago=20,
    )
    lab.wave("api", ["api_*"])
    lab.unpause(*everything)
    eventually(lambda: all(map(lab.lines, everything)))
    lab.await_idle("old", "api_failed")

    assert "`mode: api-only`" in lab.cli("run", "api", "--execute", expect=1).err
    assert lab.running_on("api_cursor") == ["old"]

    lab.settings["mode"] = "api-only"
    lab.cli("sync", "--execute")
    lab.api(
        "old", "PATCH", "/connections/pay", {"connection_id": "pay", "conn_type": "http", "password": "second-secret"}
    )

    def stall(exchange):
        if (
            '"/dags/api_consumer"' not in exchange.request.get_data(as_text=True)
            or exchange.step != "unpause"
            or stalled
        ):
            return None
        stalled.append(exchange)
        command.process.kill()
        return exchange.fail("5xx")

    stalled, proxy.rule = [], stall
    with lab.never_two_owners():
        command = lab.start("run", "api", "--execute", env=proxy.env)
        assert command.result().code < 0
        time.sleep(21)
        # More ticks fall due after the unpause, before Airflow has made the run that was left to it.
        schedulers = processes.find(lab.folder, "new-scheduler")
        for process in schedulers:
            process.suspend()
        try:
            command = lab.start("run", "api", "--execute")
            time.sleep(24)
        finally:
            for process in schedulers:
                process.resume()
        assert command.result().code == 0
        lab.await_more([*timed, "api_consumer"], "new")
        placeholder = lab.sql("new", "SELECT task_id, state FROM task_instance WHERE dag_id = 'api_failed' ORDER BY 1")
        lab.cli("verify", "api")
        lab.cli("rollback", "api", "--execute")
        lab.await_more(timed, "old")
        lab.settings["transport"] = "web-login"
        proxy.rule = lambda exchange: exchange.fail("denied") if "/restapi/" in exchange.url else None
        lab.cli("run", "api", "--execute", env=proxy.env)
    lab.await_more(timed, "new")

    for dag_id in timed:
        lab.assert_each_interval_ran_once(dag_id)
    lab.assert_each_event_ran_once("api_latest", "api_consumer")
    cursors = [line["cursor"] for line in lab.lines("api_cursor")]
    assert cursors == list(range(1, len(cursors) + 1))
    assert lab.lines("api_cursor", "new")[0]["signature"] == hashlib.sha256(b"second-secret").hexdigest()
    assert lab.lines("api_once", "new") == lab.lines("api_failed", "new") == []
    assert placeholder == [("after", "failed"), ("failing", "failed"), ("setup", "success"), ("teardown", "success")]
    assert not lab.sql("new", "SELECT 1 FROM log WHERE extra LIKE '%-secret%'")

    # Where InvokeRestApi is refused, the default is to go on through the web login.
    del lab.settings["transport"]
    lab.cli("verify", "api", env=proxy.env)


@pytest.mark.parametrize(
    "version", [pytest.param(it, marks=pytest.mark.sandbox(new=it)) for it in ("3.0.6", "3.2.1", "3.3.1")]
)
def test_awkward_cases_on_each_version(lab, version):
    lab.api("old", "POST", "/variables", {"key": "release", "value": "3.10"})
    lab.sql("old", "INSERT INTO connection (conn_id, conn_type) VALUES ('odd(one)', 'http')")
    lab.deploy(
        """
        data = Dataset("s3://edge/data")
        a = simple("edge_consumer", [data], START)
        b = simple("edge_unscheduled", None, START)
        with DAG("edge_mapped", schedule="@daily", start_date=START - timedelta(days=2), catchup=False):
            task(task_id="each", outlets=[data])(lambda number: record()).expand(number=[1, 2])

        with DAG("half", schedule="@once", start_date=START):
            poke = PythonSensor(task_id="poke", python_callable=lambda: flag("half"), mode="reschedule", poke_interval=12)
            poke >> task(task_id="after")(lambda: record())()
        """,
        everything := ["edge_consumer", "edge_unscheduled", "edge_mapped", "half"],
    )
    lab.wave("edge", ["edge_*"])
    lab.wave("half", ["half"], handover="between-tasks", idle_timeout="6s")
    lab.unpause(*everything)
    lab.airflow["old"].trigger("edge_unscheduled", "from_its_scheduled_days", {})
    eventually(
        lambda: len(lab.lines("edge_mapped")) == 2 and lab.lines("edge_consumer") and lab.lines("edge_unscheduled")
    )
    lab.sql("old", "UPDATE dag_run SET run_type = 'scheduled' WHERE dag_id = 'edge_unscheduled'")

    lab.settings["mode"] = "api-only"
    assert "connection odd(one)" in str(lab.cli("run", "edge", "--execute", "--json").json["copied"]["notes"])
    lab.cli("verify", "edge")
    lab.cli("rollback", "edge", "--execute")
    assert lab.api("old", "GET", "/variables/release")["value"] == "3.10"
    assert lab.lines("edge_mapped", "new") == lab.lines("edge_consumer", "new") == []

    # Full mode hands half a run over, and the way back is by the API.
    lab.settings["mode"] = "full"
    lab.cli("run", "half", "--execute")
    lab.raise_flag("half")
    lab.await_idle("new", "half")
    lab.settings["mode"] = "api-only"
    lab.cli("rollback", "half", "--execute")
    lab.await_idle("old", "half")
    assert [line["side"] for line in lab.lines("half")] == ["new"]
