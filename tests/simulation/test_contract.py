import pytest

from tests.contract import SCENARIOS
from tests.simulation.world import Process, World


class SimulatedStage:
    def __init__(self, world):
        self._world, self.sleep = world, world.pass_time

    def deploy(self, *specs):
        for airflow in self._world.airflow.values():
            for spec in specs:
                airflow.deploy(spec)

    def trigger(self, side, dag_id):
        self._world.airflow[side].trigger(dag_id, self._world.now)

    def until(self, check):
        assert any(check() or self.sleep(0.2) for _ in range(300))

    def started(self, dag_id):
        return [(task, side) for dag, _, _, task, side, _ in self._world.record if dag == dag_id]


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_the_simulated_side_keeps_the_contract(scenario):
    world = World([])
    with Process(world).migration().changing("contract", "new") as pair:
        scenario(SimulatedStage(world), pair)
