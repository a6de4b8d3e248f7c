"""People act on a DAG between interrupted moves. Its task must read what it would read in one Airflow that never moved."""

import random
import re
import signal
import time
from collections import Counter

from mwaa_cutover.airflow_api.transports import Call
from tests.live.chaos import STEPS
from tests.live.lab import eventually, iso

DAG = """
    def read():
        context = get_current_context()
        got = context["ti"].xcom_pull(task_ids="act", key="mark", include_prior_dates=True, map_indexes=-1)
        context["ti"].xcom_push("mark", context["dag_run"].conf["n"])
        return {"mark": got, "rate": Variable.get("people_rate", None), "host": get_connection("people").host}

    with simple("people", None, START - timedelta(days=1), work=read, task_options={"pool": "people"}) as dag:
        task(task_id="renamed_0")(lambda: None)()
"""
ACTS = [
    "delete_a_run",
    "delete_an_xcom",
    "clear_a_run",
    "mark_a_task",
    "delete_a_run_on_the_twin",
    "edit_the_variable",
    "edit_the_variable_on_both_sides",
    "delete_the_variable",
    "edit_the_connection",
    "edit_the_pool",
    "clean_the_database",
    "rename_a_task",
]


class People:
    def __init__(self, lab, proxy, seed):
        self.lab, self.proxy, self.random = lab, proxy, random.Random(seed)
        self.owner, self.twin, self.number, self.done = "old", "new", 0, Counter()
        # The Airflow that never moved. Each run has its XCom, and the state of its task.
        self.runs, self.rate, self.host, self.slots, self.cleaned = {}, None, "host", 1, set()

    def run(self, moves):
        lab = self.lab
        lab.api("old", "POST", "/connections", {"connection_id": "people", "conn_type": "http", "host": self.host})
        lab.api("old", "POST", "/pools", {"name": "people", "slots": self.slots})
        lab.deploy(DAG, ["people"])
        lab.wave("people", ["people"])
        lab.unpause("people")
        # Each act comes once in each direction.
        to_do = {side: self.random.sample(ACTS, len(ACTS)) for side in ("old", "new")}
        for left in range(moves, 0, -1):
            for _ in range(3):
                self._run_and_judge()
            if self.owner == "old":
                lab.cli("sync", "people", "--execute")
            for _ in range(len(to_do[self.owner]) // ((left + 1) // 2)):
                print("---", act := to_do[self.owner].pop(), "on", self.owner)
                self.number += 1
                getattr(self, act)()
                self.done[act] += 1
            self._move()
        self._run_and_judge()

    def _move(self):
        def interrupt(exchange):
            command.process.send_signal(signal.SIGTERM)

        arguments = ["run" if self.owner == "old" else "rollback", "people", "--execute"]
        step, after = STEPS[self.random.choice(["copy ahead", "pause", "import the delta", "check the source"])]
        self.proxy.once(step, interrupt, after=after)
        command = self.lab.start(*arguments, env=self.proxy.env)
        if command.result().code == 3:
            assert self.done["edit_the_variable_on_both_sides"]
            self.lab.cli("resolve", "variable", "people_rate", "--use", self.owner, "--execute")
        self.lab.cli(*arguments)
        self.owner, self.twin = self.twin, self.owner
        assert self.lab.running_on("people") == [self.owner]

    def _run_and_judge(self):
        lab, self.number = self.lab, self.number + 1
        body = {"dag_run_id": f"run_{self.number:03}", "conf": {"n": self.number}, "logical_date": iso(time.time())}
        lab.api(self.owner, "POST", "/dags/people/dagRuns", body)
        lab.await_idle(self.owner, "people")
        line, marks = lab.lines("people")[-1], [mark for mark, _ in self.runs.values() if mark]
        expected = (body["dag_run_id"], marks[-1] if marks else None, self.rate, self.host)
        assert (line["run_id"], line["mark"], line["rate"], line["host"]) == expected
        self.runs[body["dag_run_id"]] = [self.number, "success"]
        query = "SELECT run_id, state FROM task_instance WHERE dag_id = 'people' AND task_id = 'act'"
        states = {side: dict(lab.sql(side, query)) for side in (self.owner, self.twin)}
        assert self.cleaned <= states[self.owner].keys() | states[self.twin].keys()
        assert {run_id: state for run_id, state in states[self.owner].items() if run_id not in self.cleaned} == {
            run_id: state for run_id, (_, state) in self.runs.items() if run_id not in self.cleaned
        }
        assert lab.api(self.owner, "GET", "/pools/people")["slots"] == self.slots

    def _last_run(self):
        return list(self.runs)[-1]

    def _put_variable(self, side, value):
        self.lab.airflow[side].call_unless(404, Call("DELETE", "/variables/people_rate"))
        if value:
            self.lab.api(side, "POST", "/variables", {"key": "people_rate", "value": value})

    def delete_a_run(self):
        self.lab.api(self.owner, "DELETE", f"/dags/people/dagRuns/{self.runs.popitem()[0]}")

    def delete_an_xcom(self):
        self.lab.sql(self.owner, "DELETE FROM xcom WHERE dag_id = 'people' AND run_id = %s", self._last_run())
        self.runs[self._last_run()][0] = None

    def clear_a_run(self):
        body = {"dry_run": False, "only_failed": False, "reset_dag_runs": True, "dag_run_id": self._last_run()}
        self.lab.api(self.owner, "POST", "/dags/people/clearTaskInstances", body)
        self.lab.await_idle(self.owner, "people")
        self.runs[self._last_run()] = [int(self._last_run()[4:]), "success"]

    def mark_a_task(self):
        body = {"new_state": "failed"} | ({"dry_run": False} if self.owner == "old" else {})
        self.lab.api(self.owner, "PATCH", f"/dags/people/dagRuns/{self._last_run()}/taskInstances/act", body)
        self.runs[self._last_run()][1] = "failed"

    def delete_a_run_on_the_twin(self):
        shared = [it for (it,) in self.lab.sql(self.twin, "SELECT run_id FROM dag_run WHERE dag_id = 'people'")]
        self.lab.api(self.twin, "DELETE", f"/dags/people/dagRuns/{max(set(shared) - self.cleaned)}")

    def edit_the_variable(self):
        self.rate = str(self.number)
        self._put_variable(self.owner, self.rate)

    def edit_the_variable_on_both_sides(self):
        self.edit_the_variable()
        self._put_variable(self.twin, "wrong")

    def delete_the_variable(self):
        # Otherwise the twin's edit might be the only change left, and would rightly stand.
        twins = self.lab.airflow[self.twin].call_unless(404, Call("GET", "/variables/people_rate")) or {}
        for side in (self.owner, self.twin) if twins.get("value") == "wrong" else (self.owner,):
            self._put_variable(side, None)
        self.rate = None

    def edit_the_connection(self):
        self.host = f"host{self.number}"
        body = {"connection_id": "people", "conn_type": "http", "host": self.host}
        self.lab.api(self.owner, "PATCH", "/connections/people", body)

    def edit_the_pool(self):
        self.slots = self.number
        self.lab.sql(self.owner, "UPDATE slot_pool SET slots = %s WHERE pool = 'people'", self.slots)

    def clean_the_database(self):
        """Only the oldest run, which the twin has too."""
        query = "SELECT run_id, end_date FROM dag_run WHERE dag_id = 'people' ORDER BY start_date LIMIT 1"
        [(run_id, ended_at)] = self.lab.sql(self.owner, query)
        self.lab.clean_database(self.owner, before=ended_at.timestamp())
        self.cleaned.add(run_id)

    def rename_a_task(self):
        name = f"renamed_{self.number}"
        for side in ("old", "new"):
            self.lab.edit(self.lab.files[-1], side, lambda text: re.sub(r"renamed_\d+", name, text))
        for side in ("old", "new"):
            eventually(lambda side=side: name in str(self.lab.api(side, "GET", "/dags/people/tasks")))
