"""Waiting is not work. Sensors move; tasks that do work are waited for, unless the user names them."""

import pytest

from tests.live.lab import eventually

STATES = "SELECT dag_id, state FROM task_instance WHERE dag_id LIKE %s AND task_id = 'wait' ORDER BY 1"


def test_sensors_move_after_the_idle_timeout_with_no_failure_and_no_alert(lab):
    lab.deploy(
        """
        quiet = dict(task_id="wait", retries=1, on_failure_callback=alert, on_retry_callback=alert, on_skipped_callback=alert)
        for kind, sensor in dict(
            deferred=lambda: ExternalTaskSensor(external_dag_id="sens_up", deferrable=True, poke_interval=2, execution_timeout=timedelta(hours=1), **quiet),
            poke=lambda: PythonSensor(python_callable=lambda: flag("sens_go"), poke_interval=1, **quiet),
            timed=lambda: PythonSensor(task_id="wait", python_callable=lambda: False, mode="reschedule", poke_interval=10, timeout=50),
        ).items():
            with DAG(f"sens_{kind}", schedule="@once", start_date=START) as globals()[kind]:
                sensor() >> task(task_id="after")(lambda: record())()

        with DAG("sens_up", schedule="@once", start_date=START):
            PythonSensor(task_id="up", python_callable=lambda: flag("sens_go"), mode="reschedule", poke_interval=10)
        """.replace(", on_skipped_callback=alert", ", on_skipped_callback=alert" * (lab.config.old.version >= (2, 9))),
        dag_ids := ["sens_deferred", "sens_poke", "sens_timed", "sens_up"],
    )
    lab.unpause(*dag_ids)
    waiting = list(zip(dag_ids, ["deferred", "running", "up_for_reschedule"], strict=False))
    eventually(lambda: lab.sql("old", STATES, "sens%") == waiting)
    ((first_poke,),) = lab.sql("old", "SELECT min(start_date) FROM task_reschedule WHERE dag_id = 'sens_timed'")
    deadline = "SELECT extract(epoch FROM trigger_timeout) FROM task_instance WHERE dag_id = 'sens_deferred' AND state = 'deferred'"
    ((times_out_at,),) = lab.sql("old", deadline)
    lab.wave("sens", ["sens_*"], idle_timeout="4s")
    with lab.never_two_owners():
        lab.cli("run", "sens", "--execute")
    ((now_times_out_at,),) = lab.sql("new", deadline)
    assert times_out_at - 1 < now_times_out_at <= times_out_at
    lab.raise_flag("sens_go")
    lab.await_idle("new", *dag_ids)

    assert [[line["side"] for line in lab.lines(dag_id)] for dag_id in dag_ids[:2]] == [["new"], ["new"]]
    assert lab.alerts("sens") == []
    # Its 50 s count from the first poke on the old side.
    ((state, ended),) = lab.sql(
        "new", "SELECT state, end_date FROM task_instance WHERE (dag_id, task_id) = ('sens_timed', 'wait')"
    )
    assert state == "failed"
    assert 50 < (ended - first_poke).total_seconds() < 68
    lab.cli("verify", "sens")


@pytest.mark.long
@pytest.mark.parametrize(("command", "source", "target"), [("run", "old", "new"), ("rollback", "new", "old")])
def test_a_deferred_job_is_waited_for_while_new_runs_are_held_back(lab, command, source, target):
    name = f"held_{command}"
    schedule = f'with DAG("{name}", schedule="* * * * * */10", start_date=START, catchup=False): Job(seconds=18, task_id="wait")'
    lab.deploy(schedule, [name])
    lab.wave(name, [name], idle_timeout="7s")
    if source == "new":
        lab.cli("run", name, "--execute")
    lab.unpause(name, side=source)
    eventually(lambda: len(lab.lines(name)) >= 2)
    refused = lab.cli(command, name, "--execute", expect=4).out
    assert "task `wait` is" in refused
    assert "between-tasks" not in refused

    lab.settings["waves"][0]["idle_timeout"] = "2m"
    with lab.never_two_owners():
        lab.cli(command, name, "--execute", "--hold-new-runs")
    on_source = [line["step"] for line in lab.lines(name, source)]
    assert on_source.count("begun") == on_source.count("ended")
    lab.await_more([name], target, more=3)
    begun = sorted(line["start"] for line in lab.lines(name) if line["step"] == "begun")
    assert begun == list(range(int(begun[0]), int(begun[-1]) + 1, 10))


@pytest.mark.long
@pytest.mark.parametrize(
    ("command", "source", "target", "mode"),
    [("run", "old", "new", "full"), ("rollback", "new", "old", "full"), ("rollback", "new", "old", "api-only")],
)
def test_a_task_that_hangs_is_repeated_or_abandoned_only_by_name(lab, command, source, target, mode):
    p = f"hung_{command}_{mode[0]}"
    dag_ids = [f"{p}_abandoned", f"{p}_repeated"]
    work = f'lambda: SIDE == "{source}" and record() or SIDE == "{source}" and wait_for("never") or None'
    options = "dict(retries=1, on_failure_callback=alert, on_retry_callback=alert)"
    lab.deploy(
        "\n".join(f'{it} = simple("{it}", None, START, work={work}, task_options={options})' for it in dag_ids), dag_ids
    )
    lab.wave(p, dag_ids, idle_timeout="2s")
    lab.settings["mode"] = mode
    lab.unpause(*dag_ids)
    if source == "new":
        lab.cli("run", p, "--execute")
    for dag_id in dag_ids:
        lab.airflow[source].trigger(dag_id, "hangs", {})
    eventually(lambda: all(map(lab.lines, dag_ids)))
    assert "--ok-to-repeat-task" in lab.cli(command, p, "--execute", expect=4).out

    consent = ["--ok-to-abandon-task", f"{dag_ids[0]}:act", "--ok-to-repeat-task", f"{dag_ids[1]}:act"]
    lab.cli(command, p, "--execute", *consent)
    lab.await_idle(target, *dag_ids)
    assert [[line["side"] for line in lab.lines(dag_id)] for dag_id in dag_ids] == [[source], [source, target]]
    assert lab.sql(target, "SELECT state FROM dag_run WHERE dag_id = ANY(%s) ORDER BY dag_id", dag_ids) == [
        ("failed",),
        ("success",),
    ]
    assert lab.alerts(p) == []
