"""Single stories that need a clock or a fault at an exact moment."""

from itertools import pairwise

import pytest

from mwaa_cutover.cutover.plan import planner
from mwaa_cutover.errors import Exit
from mwaa_cutover.guard.findings import ownership_findings
from mwaa_cutover.model.records import Link
from mwaa_cutover.preflight.gate import Obstacles
from mwaa_cutover.proof.status import status
from mwaa_cutover.proof.verify import make_ledger
from tests.simulation.airflow import Spec, moment
from tests.simulation.people import ACTS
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


def test_a_fenced_dag_does_not_wait_for_a_task_of_ours_that_cannot_start():
    world = world_of()
    world.command("new", Fault("kill after", "pause"))
    world.airflow["old"].can_start_tasks, killed_at = False, world.now
    world.command("new")
    assert world.running_on("a") == ["old"]
    assert world.unpaused_at["a"] - killed_at < 20


def test_a_dag_that_cannot_go_back_holds_up_only_its_own_group():
    world = world_of(Spec("a"), Spec("fed", consumes="a"), Spec("b"), Spec("removed"))
    world.command("new")
    world.airflow["old"].trigger("fed", world.now)
    del world.airflow["old"].dags["removed"]
    world.airflow["new"].deploy(Spec("only_new", consumes="b"))
    outcome = world.command("old").outcome
    assert (outcome.exit_code, list(outcome.moved)) == (Exit.PARTLY_DONE, ["b"])
    assert "fed: runs wait on the target" in outcome.stayed["a"]
    assert "it is not on the old side" in outcome.stayed["removed"]
    assert "only_new, which is only on the new side" in outcome.plan.warnings[0]


def test_a_dag_that_no_longer_loads_goes_back_even_without_the_journal():
    world = world_of()
    world.command("new")
    world.objects.clear()
    world.airflow["new"].dags["a"].is_stale = True
    assert (world.command("old").code, world.running_on("a")) == (Exit.DONE, ["old"])


def test_a_dag_that_its_owner_paused_on_the_new_side_is_not_taken_for_deleted():
    world = world_of(Spec("a", 30))
    world.command("new")
    world.set_paused("new", "a", True)
    world.pass_time(100)
    assert (world.command("old").code, world.running_on("a")) == (Exit.DONE, [])


@pytest.mark.parametrize("handover", ["idle", "between-tasks"])
def test_between_tasks_is_advised_only_if_it_is_not_allowed_yet(handover):
    world = world_of(Spec("a", tasks=(500,)), wave={"handover": handover})
    world.trigger("a")
    outcome = world.command("new").outcome
    assert outcome.stayed == {"a": "a: task `work` is running"}
    assert ("between-tasks" in str(outcome.advice)) == (handover == "idle")


def test_a_split_link_comes_with_advice_that_can_be_followed():
    world = world_of(Spec("a"), Spec("fed", consumes="a"))
    ported = world.airflow["new"].dags.pop("fed")
    assert "Port fed and move both" in world.command("new", only=("a",)).outcome.plan.problems[0]
    world.airflow["new"].dags["fed"] = ported
    world.command("new")
    assert "Add `--dag fed`" in world.command("old", only=("a",)).outcome.plan.problems[0]


def test_failed_runs_are_run_again_one_at_a_time_and_once():
    world = world_of(Spec("a", 30, catchup=True, tasks=(4,)))
    world.command("new")
    world.airflow["new"].dags["a"].fails = True
    world.pass_time(95)
    assert len(world.command("old").outcome.failed_runs) == 3
    assert [it.state for it in world.command("old", rerun_failed=True).outcome.rerun] == ["success"] * 3
    runs = [world.airflow["old"].dags["a"].runs[at] for at in (0, 30, 60)]
    assert all(earlier.ended <= later.started for earlier, later in pairwise(runs))
    assert world.command("old", rerun_failed=True).outcome.rerun == []


def test_a_group_that_always_has_a_task_working_goes_back():
    world = world_of(Spec("a", 5, catchup=True, tasks=(12,)))
    world.command("new")
    world.pass_time(30)
    assert (world.command("old").code, world.running_on("a")) == (Exit.DONE, ["old"])


@pytest.mark.parametrize("call", ["checksums", "write the journal", "pause"])
@pytest.mark.parametrize("act", ["delete an XCom", "delete the twin's runs", "edit a variable on both sides"])
@pytest.mark.parametrize("target", ["new", "old"])
def test_what_people_do_during_a_command_gives_no_task_a_wrong_input(target, act, call):
    world = world_of(Spec("b", 30))
    world.pass_time(70)
    if target == "old":
        world.command("new")
        world.pass_time(30)
    ending = world.command(target, Fault("people", call, 3 * (call == "write the journal"), ACTS.index(act)))
    world.pass_time(70)
    assert (len(ending.fired), world.people.wrong_inputs) == (1, [])
    assert (world.running_on("b") == [target]) == ("both sides" not in act)


def test_no_tick_is_skipped_however_long_late_runs_fill_max_active_runs():
    world = world_of(Spec("a", 60, tasks=(45,), max_active_runs=1), wave={"idle_timeout": "1h"})
    world.command("new", Fault("kill before", "unpause"))
    world.pass_time(300)
    assert world.command("new").code is Exit.DONE
    world.pass_time(600)
    starts = sorted(line[2] for line in world.record)
    assert starts == list(range(0, int(starts[-1]) + 1, 60))


def test_a_backlog_that_outlasts_the_command_is_reported():
    world = world_of(Spec("a", 60, tasks=(45,), max_active_runs=1))
    world.command("new", Fault("kill before", "unpause"))
    world.pass_time(900)
    outcome = world.command("new").outcome
    assert (outcome.exit_code, outcome.unsettled) == (Exit.PARTLY_DONE, ["a"])


def test_the_tick_that_was_due_at_a_move_is_not_missed_if_the_schedule_is_edited_first():
    world = world_of(Spec("a", 600))
    world.pass_time(700)
    world.command("new")
    dag = world.airflow["new"].dags["a"]
    world.pass_time(300)
    dag.spec, dag.edited = Spec("a", 20), world.now
    world.pass_time(600)
    with Process(world).migration().reading() as pair:
        assert make_ledger(pair, ["a"], pair.dags()).totals["missed"] == 0
