import time
from types import SimpleNamespace

import pytest

from mwaa_cutover.sides.migration import Migration
from tests.contract import SCENARIOS
from tests.live.lab import eventually

CHAIN = """
    import time

    def chain(dag_id, period, catchup, tasks, consumes, max_active_runs, senses):
        schedule = f"* * * * * */{{period}}" if period else [Dataset(f"s3://contract/{{consumes}}")] if consumes else None
        with DAG(dag_id, schedule=schedule, start_date=START, catchup=catchup, max_active_runs=max_active_runs) as dag:
            steps = []
            for number, seconds in enumerate(tasks):
                outlets = [Dataset(f"s3://contract/{{dag_id}}")] * (number == len(tasks) - 1)
                steps.append(task(task_id=f"t{{number}}", outlets=outlets)(lambda s=seconds: record() or time.sleep(s - 1))())
            for earlier, later in zip(steps, steps[1:]):
                earlier >> later
        return dag

    for fields in {specs}:
        globals()[fields["dag_id"]] = chain(**fields)
"""


class LiveStage:
    until, sleep = staticmethod(eventually), staticmethod(time.sleep)

    def __init__(self, lab):
        self._lab = lab

    def deploy(self, *specs):
        self._lab.deploy(CHAIN.format(specs=list(map(vars, specs))), [spec.dag_id for spec in specs], start_ago=10)

    def trigger(self, side, dag_id):
        self._lab.airflow[side].trigger(dag_id, f"manual_{time.time_ns()}", {})

    def started(self, dag_id):
        return [(int(line["task"][1:]), line["side"]) for line in self._lab.lines(dag_id)]


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_the_live_sides_keep_the_contract(lab, scenario):
    migration = Migration.on_aws(lab.config, SimpleNamespace(say=print, status=print))
    with migration.changing("contract", "new") as pair:
        scenario(LiveStage(lab), pair)
