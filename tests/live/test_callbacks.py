"""A callback runs after its task or run has ended, and may write what the next run reads."""

import pytest

from tests.live.lab import eventually

pytestmark = pytest.mark.long

DAGS = """
    import time

    def load():
        return {{"batch": int(Variable.get(get_current_context()["dag_run"].dag_id)) + 1}}

    def commit(context):
        time.sleep(10)
        Variable.set(key := context["dag"].dag_id, str(int(Variable.get(key)) + 1))

    a = simple("{p}_dag", None, START, work=load, on_success_callback=commit)
    b = simple("{p}_task", None, START, work=load, task_options={{"on_success_callback": commit}})
"""


@pytest.mark.parametrize("mode", ["full", "api-only"])
def test_a_move_waits_for_the_callbacks_of_runs_and_tasks(lab, proxy, mode):
    prefix = f"calls{mode[0]}"
    names = [f"{prefix}_dag", f"{prefix}_task"]
    for name in names:
        lab.api("old", "POST", "/variables", {"key": name, "value": "0"})
    lab.deploy(DAGS.format(p=prefix), names)
    lab.settings["mode"] = mode
    lab.wave(prefix, names)
    lab.unpause(*names)

    def run_both(side, run_id):
        # The task's goes first. Airflow 2 ends that run only after its callback, and the other's would end meanwhile.
        for name in reversed(names):
            lab.airflow[side].trigger(name, run_id, {})
            if side == "old":
                lab.await_idle(side, name)
        lab.await_idle(side, *names)

    for source, command in (("old", "run"), ("new", "rollback")):
        # The runs end just as the command is ready to move them.
        proxy.once("load" if (mode, source) != ("api-only", "old") else "erase", lambda _, it=source: run_both(it, it))
        lab.cli(command, prefix, "--execute", env=proxy.env)
        assert proxy.has_fired
    run_both("old", "last")
    for name in names:
        assert [(line["side"], line["batch"]) for line in lab.lines(name)] == [("old", 1), ("new", 2), ("old", 3)]
        eventually(lambda name=name: lab.api("old", "GET", f"/variables/{name}")["value"] == "3")


def test_a_dag_with_callbacks_that_runs_every_minute_moves_there_and_back(lab):
    lab.deploy(
        """
        quiet = lambda context: None
        a = simple("minutely", "* * * * *", START, on_success_callback=quiet, task_options={"on_success_callback": quiet})
        """,
        ["minutely"],
        start_ago=120,
    )
    lab.wave("minutely", ["minutely"], idle_timeout="90s")
    lab.unpause("minutely")
    for side, command in (("old", "run"), ("new", "rollback")):
        eventually(lambda side=side: lab.lines("minutely", side), 90)
        lab.cli(command, "minutely", "--execute")
    lab.assert_each_interval_ran_once("minutely")
