"""Building blocks for the tests' DAGs, on Airflow 2 and 3. Each task appends what it did to one file."""

import json
import os
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import airflow

SIDE = "old" if airflow.__version__.startswith("2.") else "new"
if SIDE == "old":
    from airflow.datasets import Dataset
    from airflow.decorators import task
    from airflow.hooks.base import BaseHook
    from airflow.models import DAG, BaseOperator, Variable
    from airflow.operators.python import get_current_context
    from airflow.operators.trigger_dagrun import TriggerDagRunOperator
    from airflow.sensors.external_task import ExternalTaskSensor
    from airflow.sensors.python import PythonSensor
    from airflow.triggers.temporal import TimeDeltaTrigger

    get_connection = BaseHook.get_connection
else:
    from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
    from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
    from airflow.providers.standard.sensors.python import PythonSensor
    from airflow.providers.standard.triggers.temporal import TimeDeltaTrigger
    from airflow.sdk import DAG, BaseOperator, Connection, Variable, get_current_context, task
    from airflow.sdk import Asset as Dataset

    get_connection = Connection.get

__all__ = [
    "DAG",
    "SIDE",
    "UTC",
    "Dataset",
    "ExternalTaskSensor",
    "Job",
    "PythonSensor",
    "TriggerDagRunOperator",
    "Variable",
    "alert",
    "datetime",
    "flag",
    "get_connection",
    "get_current_context",
    "record",
    "simple",
    "task",
    "timedelta",
    "wait_for",
]
_FOLDER = Path(os.environ.get("LAB_FOLDER", "."))  # `check` passes no variable on


def record(**details):
    context = get_current_context()
    run, events = (
        context["dag_run"],
        context.get("triggering_asset_events" if SIDE == "new" else "triggering_dataset_events"),
    )
    line = {
        "dag": run.dag_id,
        "task": context["ti"].task_id,
        "side": SIDE,
        "start": run.data_interval_start and run.data_interval_start.timestamp(),
        "end": run.data_interval_end and run.data_interval_end.timestamp(),
        "run_id": run.run_id,
        "events": [event.timestamp.timestamp() for found in (events or {}).values() for event in found],
        **details,
    }
    with (_FOLDER / "record.jsonl").open("a") as file:
        file.write(json.dumps(line) + "\n")


def alert(context):
    """A callback. No test expects one unless it says so."""
    with (_FOLDER / "alerts").open("a") as file:
        file.write(f"{context['dag_run'].dag_id} {SIDE}\n")


def flag(name):
    return (_FOLDER / name).exists()


def wait_for(name):
    while not flag(name):
        time.sleep(0.1)


def simple(dag_id, schedule, start, *, work=dict, task_options=None, **options):
    """A DAG of one task, which records what `work` returns."""
    with DAG(dag_id, schedule=schedule, start_date=start, **{"catchup": False, **options}) as dag:

        @task(**(task_options or {}))
        def act():
            record(**(work() or {}))
            return {"from": SIDE}

        act()
    return dag


class Job(BaseOperator):
    """Like a Glue job: it starts some work elsewhere, and defers until that has ended."""

    def __init__(self, seconds, **options):
        super().__init__(**options)
        self.seconds = seconds

    def execute(self, context):
        record(step="begun")
        self.defer(trigger=TimeDeltaTrigger(timedelta(seconds=self.seconds)), method_name="ended")

    def ended(self, context, event):
        record(step="ended")
