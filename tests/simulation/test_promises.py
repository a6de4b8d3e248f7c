import os
from collections import Counter
from itertools import count

import pytest

from mwaa_cutover.cutover.batch import BatchMover
from mwaa_cutover.cutover.proving import Prover
from mwaa_cutover.cutover.scheduler import Phase
from mwaa_cutover.model.links import dags_of
from tests.simulation.machine import TROUBLES, simulate
from tests.simulation.people import ACTS
from tests.simulation.world import CALLS, FAULTS


def test_the_promises_hold_over_a_slice_of_schedules():
    tally = simulate(200)
    assert all(tally[kind] for kind in FAULTS + TROUBLES)


@pytest.mark.long
def test_the_promises_hold_over_ten_thousand_schedules_with_crashes():
    tally, seeds = Counter(), count(int(os.environ.get("SEED", "1")) * 1000)
    while tally["schedules with crashes"] < 10_000:
        tally += simulate(1000, next(seeds))
    print(", ".join(f"{what}: {number:,}" for what, number in tally.most_common()))
    assert all(tally[what] for what in [*ACTS, "conflicts"])
    # `code` is only for approved plans, and failed runs are run again here without faults.
    assert [call for call in CALLS if not tally[f"at {call}"]] == ["code", "rerun_failed_tasks"]


def test_the_simulation_fails_without_the_second_look(monkeypatch):
    def trust_the_first_look(self, groups):
        fenced = self._scheduler.groups(Phase.FENCED, among=groups)
        return self._view.look(dags_of(fenced)), fenced

    monkeypatch.setattr(BatchMover, "_look_again", trust_the_first_look)
    with pytest.raises(AssertionError, match="ran twice"):
        simulate(2000, shrink=False)


def test_the_simulation_fails_without_the_proof_that_the_copy_is_equal(monkeypatch):
    monkeypatch.setattr(Prover, "_find_repairs", lambda self, dag_ids: {})
    with pytest.raises(AssertionError, match="side saw"):
        simulate(2000, shrink=False)


def test_the_simulation_fails_without_the_journal_entry_before_the_pause(monkeypatch):
    def only_remember(self, moves):
        for dag_id, move in moves.items():
            self._pair.journal.entries.moves.setdefault(dag_id, []).append(move)

    monkeypatch.setattr(BatchMover, "_journal_the_fence", only_remember)
    with pytest.raises(AssertionError, match="stranded"):
        simulate(2000, shrink=False)
