"""Single stories that need a clock or a fault at an exact moment."""

import pytest

from mwaa_cutover.cutover.plan import planner
from mwaa_cutover.errors import Exit
from mwaa_cutover.guard.findings import ownership_findings
from mwaa_cutover.model.records import Link
from mwaa_cutover.preflight.gate import Obstacles
from mwaa_cutover.proof.status import status
from mwaa_cutover.proof.verify import make_ledger
from tests.simulation.airflow import Spec, moment
from tests.simulation.world import Fault, PlantedBugError, Process, World, config_with


def world_of(*specs, wave=(), **settings):
    world = World(specs or [Spec("a", 3600)], config_with(wave, **settings))
    for dag_id in world.airflow["old"].dags:
        world.set_paused("old", dag_id, False)
    return world


def test_nothing_is_paused_in_a_blackout_that_began_after_the_gate():
    world = world_of(blackout="2027-02-07..2027-02-09")
    world.pass_time(23 * 3600 + 50 * 60)
    ending = world.command("new", Fault("slow", "load", seconds=13 * 60))
    assert (ending.outcome.stayed, world.running_on("a")) == ({"a": "the window is closing"}, ["old"])


@pytest.mark.parametrize("joins", [False, True])
def test_after_waiting_for_the_window_only_what_was_agreed_is_done(joins):
    def approve(plan):
        asked.append(list(plan.facts()))
        for airflow in world.airflow.values() if joins else ():
            airflow.deploy(Spec("b"))

    asked, world = [], world_of(wave={"window": {"start": moment(600).isoformat(), "duration": "1h"}})
    ending = world.command("new", approve=approve, wait=True)
    assert asked == [["a"]]
    if joins:
        assert (ending.code, world.running_on("a")) == (Exit.REFUSED, ["old"])
        assert "joined the wave: b." in ending.outcome.plan.problems[0]
    else:
        assert (ending.code, world.running_on("a")) == (Exit.DONE, ["new"])


def test_a_bug_surfaces_once_the_groups_are_put_back_and_is_not_retried():
    world = world_of()
    ending = world.command("new", Fault("bug", "fingerprints"))
    assert isinstance(ending.error, PlantedBugError)
    assert world.running_on("a") == ["old"]
    assert len(Process(world).migration().journal.entries.moves["a"]) == 1


def test_a_pause_that_arrives_after_the_group_was_put_back_is_undone():
    world = world_of()
    ending = world.command("new", Fault("sent twice", "pause"), Fault("interrupt", "fingerprints"))
    assert (ending.code, world.running_on("a")) == (Exit.PARTLY_DONE, ["old"])


def test_a_link_that_only_the_code_shows_is_split_neither_there_nor_back(monkeypatch):
    found = Obstacles(links=[Link("a", "b", "variable", "cursor", "a.py", 3, True)])
    monkeypatch.setattr(planner, "obstacles", lambda config, dag_ids, progress: found if dag_ids else Obstacles())
    world = world_of(Spec("a"), Spec("b"))
    assert "variable link from a to b would be split" in world.command("new", only=("a",)).outcome.plan.problems[0]
    assert world.command("new").code is Exit.DONE
    assert world.command("old", only=("a",)).code is Exit.REFUSED


@pytest.mark.parametrize("call", ["pause", "load", "fingerprints", "unpause"])
@pytest.mark.parametrize("kill", ["kill before", "kill after"])
def test_status_watch_and_verify_agree_on_what_is_dark(call, kill):
    world = world_of()
    world.command("new", Fault(kill, call, nth=2 * (call == "load")))
    with Process(world).migration().reading() as pair:
        dags = pair.dags()
        said = [
            status(pair, None).exit_code is Exit.DARK,
            make_ledger(pair, ["a"], dags).exit_code is Exit.DARK,
            any(it.kind == "dark" for it in ownership_findings(pair.config, dags, pair.journal.entries)),
        ]
    assert said == [not world.running_on("a")] * 3
