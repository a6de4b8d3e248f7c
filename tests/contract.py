"""What a `Side` must do. The simulated side and the live ones pass the same scenarios, so they cannot drift apart.

Each takes a `stage`, which deploys DAGs, triggers them, lets time pass, and says which tasks have started where.
"""

import pytest

from mwaa_cutover.cutover.copying import Copier
from mwaa_cutover.errors import CutoverError
from mwaa_cutover.model.moves import Move, Stage
from mwaa_cutover.model.settings import SettingUsers
from tests.simulation.airflow import Spec


def a_pause_freezes_a_run_between_its_tasks_and_it_goes_on_after_the_hand_over(stage, pair):
    stage.deploy(Spec(dag := "frozen", tasks=(6, 1)))
    pair.old.set_paused(dag, False)
    stage.trigger("old", dag)
    stage.until(lambda: stage.started(dag))
    pair.old.set_paused(dag, True)
    assert look(pair.old, dag).work("running")
    stage.until(lambda: not look(pair.old, dag).work("running"))
    stage.sleep(2)
    assert look(pair.old, dag).open_run

    copier = Copier(pair, SettingUsers())
    copier.catch_up([dag])
    assert pair.new.history({dag: None})[dag].runs == [], "an open run travels only behind the fence"
    assert copier.hand_over({dag: None}).imported.unconfirmed == {}
    pair.new.set_paused(dag, False)
    stage.until(lambda: not look(pair.new, dag).open_run)
    assert stage.started(dag) == [(0, "old"), (1, "new")]
    with pytest.raises(CutoverError, match="parsed and paused"):
        copier.catch_up([dag])


def the_target_goes_on_from_the_carried_run_and_makes_up_for_the_pause_once(stage, pair):
    stage.deploy(Spec(dag := "ticking", period=5))
    pair.old.set_paused(dag, False)
    stage.until(lambda: stage.started(dag))
    while True:
        stage.until(lambda: not look(pair.old, dag).open_run)
        before = pair.old.look([dag])
        pair.old.set_paused(dag, True)
        if not look(pair.old, dag).open_run:
            break
        pair.old.set_paused(dag, False)
    due, copier = before.dags[dag].due, Copier(pair, SettingUsers())
    copier.catch_up([dag])
    carried = copier.hand_over({dag: due})
    assert carried.imported.unconfirmed == {}
    assert pair.old.fingerprints(carried.since) == carried.exported.fingerprints
    originals, copies = (side.history({dag: None})[dag].runs for side in (pair.old, pair.new))
    assert [(run.moment, run.state, True) for run in originals] == [(it.moment, it.state, it.is_copy) for it in copies]
    assert pair.new.first_own_runs([dag]) == {}

    stage.sleep(10)
    ticks = [due, *pair.new.ticks({dag: [(due, pair.clock.now())]})[dag]]
    moves, until = {dag: move(before.at, due)}, {dag: ticks[1].run_after}
    settled = pair.new.settle(moves, until)[dag]
    assert (settled.late_runs, settled.coming, settled.may_skip_coming) == (2, ticks[2], True)
    assert pair.new.settle(moves, until)[dag].late_runs == 0
    assert pair.new.first_own_runs([dag]) == {dag: due.start}

    stage.trigger("old", dag)
    assert pair.old.fingerprints(carried.since) != carried.exported.fingerprints


def an_event_for_a_paused_consumer_starts_nothing_until_it_is_settled(stage, pair):
    stage.deploy(Spec("feeder"), Spec("fed", consumes="feeder"))
    assert [(it.upstream, it.kind) for it in pair.old.survey([]).links if it.downstream == "fed"] == [
        ("feeder", "dataset")
    ]
    paused_at = pair.old.look(["fed"]).at
    pair.old.set_paused("feeder", False)
    stage.trigger("old", "feeder")
    stage.until(lambda: stage.started("feeder") and not look(pair.old, "feeder").open_run)
    pair.old.set_paused("fed", False)
    stage.sleep(3)
    assert stage.started("fed") == []
    for _ in range(2):
        pair.old.settle({"fed": move(paused_at, None)}, {})
        stage.until(lambda: stage.started("fed") and not look(pair.old, "fed").open_run)
    stage.sleep(2)
    assert stage.started("fed") == [(0, "old")]
    (event,) = pair.old.history({"fed": None}, with_events=True)["fed"].events
    assert (event.is_consumed, len(event.consumed_by), event.is_queued) == (True, 1, False)


SCENARIOS = [
    a_pause_freezes_a_run_between_its_tasks_and_it_goes_on_after_the_hand_over,
    the_target_goes_on_from_the_carried_run_and_makes_up_for_the_pause_once,
    an_event_for_a_paused_consumer_starts_nothing_until_it_is_settled,
]


def look(side, dag_id):
    return side.look([dag_id]).dags[dag_id]


def move(paused_at, due):
    about = {"wave": "w", "by": "", "source": "old", "home": "new", "was_running": True, "turn": 0}
    return Move(**about, stage=Stage.RELEASING, paused_at=paused_at, due=due)
