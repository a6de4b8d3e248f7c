"""The drill: break the new side, and see that one rollback gets every DAG running on the old side within a minute."""

import time
from collections import Counter
from contextlib import contextmanager

import pytest

from mwaa_cutover.sandbox import processes
from tests.live.lab import eventually

pytestmark = pytest.mark.long

TROUBLES = ["scheduler", "processor", "unavailable", "slots"]
SENSORS = {"poke": "", "reschedule": 'mode="reschedule"', "deferred": "deferrable=True"}
PRODUCER = """
    def work():
        assert not (flag("{p}_fails") and SIDE == "new")

    up = simple("{p}_up", "* * * * * */30", START, catchup=True, work=work)
"""
SENSOR = """
    with DAG("{p}_{kind}", schedule="* * * * * */30", start_date=START, catchup=True, max_active_runs=1) as {kind}:
        first = task(task_id="first")(lambda: record() or "handed on")()
        sense = ExternalTaskSensor(
            task_id="sense", external_dag_id="{p}_up", poke_interval={poke}, pool="sensors", retries=1,
            on_failure_callback=alert, on_retry_callback=alert, {options}
        )
        last = task(task_id="last")(lambda given: record(given=given))(first)
        first >> sense >> last
"""


def sensing_estate(lab, prefix):
    lab.sql(
        "old",
        "INSERT INTO slot_pool (pool, slots, include_deferred) VALUES ('sensors', 9, false) ON CONFLICT DO NOTHING",
    )
    sensors = [
        SENSOR.format(p=prefix, kind=kind, options=options, poke=12 if kind == "reschedule" else 1)
        for kind, options in SENSORS.items()
    ]
    return PRODUCER.format(p=prefix) + "".join(sensors), [f"{prefix}_{kind}" for kind in (*SENSORS, "up")]


def await_waiting_sensors(lab, prefix):
    """Until each waits for a run that has failed."""
    query = """SELECT t.state FROM task_instance t JOIN dag_run u ON (u.dag_id, u.run_id) = (%s, t.run_id)
               WHERE t.dag_id LIKE %s AND t.task_id = 'sense' AND u.state = 'failed' AND t.state IS NOT NULL ORDER BY 1"""
    waiting = [("deferred",), ("running",), ("up_for_reschedule",)]
    eventually(lambda: lab.sql("new", query, f"{prefix}_up", f"{prefix}_%") == waiting, 90, "the sensors to wait")


def roll_back(lab, wave, dag_ids, *options, **how):
    """The clock stops when the last DAG is unpaused on the old side."""
    started, command = time.monotonic(), lab.start("rollback", wave, "--execute", "--json", *options, **how)
    eventually(lambda: command.process.poll() is not None or all(lab.running_on(it) == ["old"] for it in dag_ids), 200)
    seconds, result = time.monotonic() - started, command.result()
    print(f"The rollback of {wave} took {seconds:.0f} s")
    assert [lab.running_on(dag_id) for dag_id in dag_ids] == [["old"]] * len(dag_ids), result
    assert seconds < 60
    return result


def assert_nothing_ran_twice_and_the_sensors_went_on(lab, prefix, dag_ids):
    lab.await_more(dag_ids, "old")
    for dag_id in dag_ids:
        assert max(Counter((line["task"], line["start"]) for line in lab.lines(dag_id)).values()) == 1, dag_id
        lab.assert_each_interval_ran_once(dag_id, "act" if dag_id.endswith("_up") else "last")
        assert {line["given"] for line in lab.lines(dag_id, task="last")} <= {"handed on"}
    assert lab.alerts(prefix) == []


@pytest.mark.parametrize("mode", ["full", "api-only"])
def test_broken_dags_go_back(lab, mode):
    break_dags_and_go_back(lab, mode, f"bad{mode[0]}")


def break_dags_and_go_back(lab, mode, p, spoil=lambda wave: None):
    source, sensing = sensing_estate(lab, p)
    cases = ["unloadable", "fileless", "deleted", "edited"]
    others = [f"{p}_{name}" for name in cases]
    own_files = [f'a = simple("{dag_id}", "* * * * * */30", START, catchup=True)' for dag_id in others]
    lab.deploy_many([source, *own_files], [*sensing, *others], start_ago=60)
    keys = dict(zip(cases, lab.files[1:], strict=True))
    lab.settings["mode"] = mode
    lab.wave(p, [f"{p}_*"])
    lab.unpause(*sensing, *others)
    eventually(lambda: all(map(lab.lines, [*sensing, *others])))
    with lab.never_two_owners():
        lab.cli("run", p, "--execute")
        lab.raise_flag(f"{p}_fails")
        lab.edit(keys["edited"], "new", lambda text: text.replace("*/30", "*/10"))
        only_new = f'with DAG("{p}_only_new", schedule=None, start_date=START): ExternalTaskSensor(task_id="s", external_dag_id="{p}_up")'
        lab.deploy(only_new, [f"{p}_only_new"], sides=["new"])
        lab.await_more(others, "new")
        lab.edit(keys["unloadable"], "new", lambda text: text + "\nimport no_such_module")
        lab.s3.delete_object(Bucket=lab.bucket("new"), Key=keys["fileless"])
        lab.airflow["new"].set_paused(f"{p}_deleted", True)
        lab.await_idle("new", f"{p}_deleted")
        lab.api("new", "DELETE", f"/dags/{p}_deleted")
        eventually(lambda: not {f"{p}_unloadable", f"{p}_fileless"} & lab.airflow["new"].dags().keys())
        eventually(lambda: any(line["end"] - line["start"] == 10 for line in lab.lines(f"{p}_edited")))
        await_waiting_sensors(lab, p)
        failing = [
            it["dag_id"] for it in lab.cli("watch", "--json", expect=3).json["findings"] if it["kind"] == "failing"
        ]
        assert f"{p}_up" in failing

        spoil(p)
        # What the deleted DAG ran cannot be known, so it alone waits for consent.
        result = roll_back(lab, p, [it for it in (*sensing, *others) if it != f"{p}_deleted"])
        assert result.code == 4, result
        assert list(result.json["stayed"]) == [f"{p}_deleted"]
        assert "--ok-to-run-twice" in result.json["stayed"][f"{p}_deleted"]
        warned = any(it.startswith(f"{p}_edited: its schedule is") for it in result.json["plan"]["warnings"])
        assert warned or f"{p}_edited" in result.json["plan"]["already_there"]
        failed = [run["logical_date"] for run in result.json["failed_runs"] if run["dag_id"] == f"{p}_up"]
        assert failed
        again = roll_back(lab, p, [f"{p}_deleted"], "--ok-to-run-twice", "--rerun-failed").json
    assert [(it["run"]["logical_date"], it["state"]) for it in again["rerun"]] == [(at, "success") for at in failed]
    assert lab.cli("rollback", p, "--execute", "--rerun-failed", "--json").json["rerun"] == []

    assert_nothing_ran_twice_and_the_sensors_went_on(lab, p, sensing)
    eventually(lambda: all(lab.lines(dag_id)[-1]["side"] == "old" for dag_id in others))
    for dag_id in others[:2]:
        lab.assert_each_interval_ran_once(dag_id)
    # From the rollback on, the edited DAG covers no time again, and leaves less than an interval out.
    edited = lab.lines(f"{p}_edited")
    ran_until = max(line["end"] for line in edited if line["side"] == "new")
    resumed = min(line["start"] for line in edited if line["side"] == "old" and line["end"] > ran_until)
    assert 0 <= resumed - ran_until < 30


@contextmanager
def frozen(lab, server):
    """Only the server itself. On MWAA, the workers outlive it."""
    process = min(processes.find(lab.folder, server), key=lambda it: it.create_time())
    process.suspend()
    try:
        yield
    finally:
        process.resume()


@contextmanager
def unavailable(lab, proxy):
    def rule(exchange):
        answer = exchange.forward()
        if exchange.url.endswith(f"/environments/{lab.config.new.name}"):
            answer.data = answer.data.replace(b"AVAILABLE", b"UNAVAILABLE")
        return answer

    proxy.rule = rule
    yield
    proxy.rule = None


@contextmanager
def slots_taken(lab, p):
    hog = f'a = simple("hog_{p}", None, START, work=lambda: record() or wait_for("{p}_free"), task_options=dict(pool_slots=128, priority_weight=9))'
    lab.deploy(hog, [f"hog_{p}"], sides=["new"])
    lab.unpause(f"hog_{p}", side="new")
    lab.airflow["new"].trigger(f"hog_{p}", "hog", {})
    eventually(lambda: lab.lines(f"hog_{p}"))
    # On MWAA a task that finds no worker has been queued already.
    queue = "UPDATE task_instance SET state = 'queued', queued_dttm = now() WHERE dag_id = %s AND state = 'scheduled'"
    eventually(lambda: lab.sql("new", queue, f"{p}_up"))
    try:
        yield
    finally:
        lab.raise_flag(f"{p}_free")


@pytest.mark.parametrize("mode", ["full", "api-only"])
@pytest.mark.parametrize("trouble", TROUBLES)
def test_a_broken_environment_does_not_stand_in_the_way(lab, proxy, trouble, mode):
    break_the_environment_and_go_back(lab, proxy, trouble, mode, f"{trouble}{mode[0]}")


def break_the_environment_and_go_back(lab, proxy, trouble, mode, p, spoil=lambda wave: None):
    source, sensing = sensing_estate(lab, p)
    events = f"""
    data = Dataset("s3://{p}/data")
    feeder = simple("{p}_feeder", "* * * * * */30", START, catchup=True, task_options=dict(outlets=[data]))
    fed = simple("{p}_fed", [data], START)
    """
    lab.deploy(source + events, dag_ids := [f"{p}_fed", f"{p}_feeder", *sensing], start_ago=60)
    lab.settings["mode"] = mode
    lab.wave(p, [f"{p}_*"])
    lab.unpause(*dag_ids)
    eventually(lambda: all(map(lab.lines, dag_ids)))
    breakage = {
        "scheduler": frozen(lab, "new-scheduler"),
        "processor": frozen(lab, "new-dag-processor"),
        "unavailable": unavailable(lab, proxy),
        "slots": slots_taken(lab, p),
    }[trouble]
    with lab.never_two_owners():
        lab.cli("run", p, "--execute")
        lab.raise_flag(f"{p}_fails")
        await_waiting_sensors(lab, p)
        eventually(lambda: lab.lines(f"{p}_fed", "new"))
        lab.await_idle("new", f"{p}_fed")
        with breakage:
            spoil(p)
            result = roll_back(lab, p, dag_ids, "--rerun-failed", env=proxy.env)
    assert result.code == 0, result
    assert ("through its API instead" in result.err) == (mode == "full" and trouble in ("scheduler", "slots"))
    assert_nothing_ran_twice_and_the_sensors_went_on(lab, p, sensing)
    lab.assert_each_event_ran_once(f"{p}_feeder", f"{p}_fed")
    lab.cli("verify", p)
