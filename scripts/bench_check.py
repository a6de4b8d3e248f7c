"""Time `check` and `propose` against their targets. The Airflow environments are installed first, untimed."""

import json
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path

from mwaa_cutover.config import load_config
from mwaa_cutover.model.records import Dag, Link, PastRun
from mwaa_cutover.planning.model import Estate, History, Wishes
from mwaa_cutover.planning.propose import propose
from mwaa_cutover.planning.write import write_proposal
from mwaa_cutover.preflight.findings import Finding
from mwaa_cutover.preflight.gate import obstacles
from mwaa_cutover.programs import airflow_python

CONFIG = """
name: bench
region: eu-west-1
old: {name: old, airflow_version: "2.10.3", dags_folder: dags}
new: {name: new, airflow_version: "3.3.1", dags_folder: dags}
"""
HELPERS = """
def extract(table, ds=None, **context):
    return {"path": f"s3://lake/{table}/{ds}", "try": context["ti"].try_number}

def load(ti):
    return ti.xcom_pull(task_ids="extract")["path"]
"""
DAG = """
from datetime import datetime
from airflow import DAG
from airflow.operators.bash import BashOperator
from airflow.operators.empty import EmptyOperator
from airflow.operators.python import PythonOperator
from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
import helpers

with DAG("dag_NUMBER", schedule="MINUTE HOUR * * *", start_date=datetime(2026, 1, 1), catchup=False):
    (
        PythonOperator(task_id="extract", python_callable=helpers.extract, op_kwargs={"table": "t_NUMBER"})
        >> PythonOperator(task_id="load", python_callable=helpers.load)
        >> SQLExecuteQueryOperator(task_id="merge", conn_id="warehouse", sql="merge.sql")
        >> BashOperator(task_id="report", bash_command="report NUMBER {{ ds_nodash }}")
        >> EmptyOperator(task_id="done")
    )
"""


class Silent:
    def say(self, line: str) -> None:
        pass

    status = say


def write_dags(root: Path, count: int) -> Path:
    (root / "dags").mkdir(parents=True)
    (root / "dags" / "helpers.py").write_text(HELPERS)
    (root / "dags" / "merge.sql").write_text("SELECT '{{ data_interval_start }}', '{{ data_interval_end }}'")
    for number in range(count):
        text = DAG.replace("NUMBER", str(number)).replace("MINUTE", str(number % 60))
        (root / "dags" / f"dag_{number}.py").write_text(text.replace("HOUR", str(number // 60)))
    (root / "cutover.yaml").write_text(CONFIG)
    return root / "cutover.yaml"


def check(config: Path, count: int) -> None:
    command = [sys.executable, "-m", "mwaa_cutover", "check", "--json", "-c", str(config)]
    report = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert len(report["dags"]) == count and set(report["layers"].values()) == {"ran"}


def estate(count: int) -> Estate:
    """Each DAG has 100 runs, the most that is read of a busy one."""
    chance, now = random.Random(1), datetime.now(UTC)
    ids = [f"dag_{number}" for number in range(count)]

    def history() -> History:
        every, lasting = timedelta(minutes=chance.choice([5, 60, 180])), timedelta(minutes=chance.randint(1, 40))
        starts = [now - every * number for number in range(1, 101)]
        return History([PastRun(start, start + lasting, "success", "scheduled") for start in starts], is_cut=True)

    return Estate(
        now,
        {dag_id: Dag(dag_id, False, owners=(f"team{chance.randrange(20)}",)) for dag_id in ids},
        [Link(chance.choice(ids), chance.choice(ids), "dataset") for _ in range(count // 3)],
        findings=[Finding("sla", "warning", (dag_id,), "f.py", 1, "", "") for dag_id in ids[::5]],
        histories={dag_id: history() for dag_id in ids},
        maintenance=("TUE:03:30", "WED:03:30"),
    )


def timed(what: str, target: float, work: Callable[[], object]) -> bool:
    started = time.monotonic()
    work()
    seconds = time.monotonic() - started
    print(f"{what}: {seconds:.1f} s (target: under {target} s)", flush=True)
    return seconds < target


def main() -> int:
    for version in ("2.10.3", "3.3.1"):
        airflow_python(version)
    with tempfile.TemporaryDirectory() as scratch:
        one, many = write_dags(Path(scratch, "one"), 1), write_dags(Path(scratch, "many"), 1000)
        config, facts = load_config(many), estate(5000)
        met = [
            timed("check, one file", 15, lambda: check(one, 1)),
            timed("check, 1,000 DAGs in 1,000 files", 90, lambda: check(many, 1000)),
            timed("the same again, as `run` asks", 1, lambda: obstacles(config, ["dag_1"], Silent())),
            timed("propose --write, 5,000 DAGs", 10, lambda: write_proposal(many, propose(config, facts, Wishes()))),
        ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
