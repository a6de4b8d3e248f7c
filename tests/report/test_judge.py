import json
from dataclasses import replace
from datetime import date, timedelta

import pytest
from pydantic_core import to_json

from mwaa_cutover.bundle.messages import encode
from mwaa_cutover.model.moves import Stage
from mwaa_cutover.model.proven import real_runs
from mwaa_cutover.model.records import History, Note
from mwaa_cutover.preflight.findings import Waived
from mwaa_cutover.preflight.subject import Subject, Tree
from mwaa_cutover.proof.ledger import Line
from mwaa_cutover.report.concerns import KINDS, PARTS
from mwaa_cutover.report.judge import judge
from mwaa_cutover.report.page import page
from mwaa_cutover.report.receipts import changes, read_receipts
from tests.report.estate import DAY, HOUR, NOW, Estate
from tests.unit.conftest import client, store  # noqa: F401


def two_waves(trouble=None, **options):
    return Estate(["first", "second"]).add("fine").add("odd", "second", trouble=trouble, **options)


def tones(evidence):
    return [evidence.standing.tone, *(wave.standing.tone for wave in evidence.waves)]


def test_a_migration_that_is_done_and_proven_is_green():
    evidence = judge(two_waves().add("asleep", trouble="paused").reading)
    assert (tones(evidence), evidence.concerns, evidence.exit_code) == (["good"] * 3, [], 0)
    assert [dag.place for dag in evidence.dags] == ["paused", "proven", "proven"]
    assert evidence.dags[1].ran_once == {"old": 20, "new": 20}


def moved_again(estate, **how):
    moves = estate.reading.journal.moves["odd"]
    moves.append(
        moves[0].model_copy(update={"source": "new", "paused_at": NOW - HOUR, "unpaused_at": NOW - HOUR} | how)
    )
    return now_is(estate, owner=moves[-1].home)


def now_is(estate, **state):
    dags = estate.reading.status.dags
    dags[-1] = replace(dags[-1], **state)
    return estate


def after(change):
    def make():
        change((estate := two_waves()).reading)
        return estate

    return make


TROUBLES = {
    "dark": (lambda: two_waves("dark"), 5),
    "both": (lambda: now_is(two_waves(), owner="both"), 3),
    "doubled": (lambda: two_waves("doubled"), 3),
    "missed": (lambda: two_waves("missed"), 3),
    "stray": (after(lambda it: it.ledger.dags[1].lines.append(Line("run", NOW, "stray", ("old",)))), 3),
    "gone": (after(lambda it: it.listings["new"].pop("odd")), 3),
    "differs": (after(lambda it: it.ledger.content["odd"].differences.append("run x differs")), 3),
    "broken": (lambda: two_waves().find("blocker", "odd"), 3),
    "unfinished": (after(lambda it: setattr(it.journal.moves["odd"][0], "stage", Stage.RELEASED)), 0),
    "stopped": (lambda: now_is(two_waves(), state="paused"), 0),
    "failing": (lambda: two_waves("failing"), 3),
    "failed": (lambda: two_waves("failed"), 0),
    "returned": (lambda: moved_again(two_waves(), home="old"), 0),
    "stayed": (lambda: moved_again(two_waves(), home="new"), 0),
    "by-hand": (after(lambda it: it.journal.moves.pop("odd")), 0),
    "split": (lambda: two_waves().add("late", "second", moved=None).link("odd", "late"), 0),
    "no-schedule": (after(lambda it: it.surveys["new"].unreadable.update(odd="no such timetable")), 0),
    "blocked": (lambda: two_waves(moved=None).find("blocker", "odd"), 0),
    "unchecked": (after(lambda it: it.check.dags.pop()), 0),
    "warning": (lambda: two_waves().find("warning", "odd"), 0),
}


@pytest.mark.parametrize("kind", sorted(KINDS.keys() - {"unread", "locked"}))
def test_each_trouble_takes_the_green_from_its_wave_and_the_whole_but_from_no_other_wave(kind):
    make, exit_code = TROUBLES[kind]
    evidence = judge(make().reading)
    assert (evidence.concerns[0].kind, evidence.exit_code) == (kind, exit_code)
    assert tones(evidence) == [KINDS[kind].tone, "good", KINDS[kind].tone]


def test_a_forced_rollback_is_dark_though_the_old_side_runs():
    assert (
        judge(now_is(moved_again(two_waves(), home="old", stage=Stage.FORCED), state="unknown").reading).exit_code == 5
    )


@pytest.mark.parametrize("part", PARTS)
def test_nothing_is_green_if_a_part_was_not_read(part):
    lost = {
        "dags": {"status": None, "ledger": None, "histories": None, "surveys": {}, "listings": {}},
        "ledger": {"ledger": None, "histories": None, "surveys": {}},
        "runs": {"histories": None},
        "survey": {"surveys": {}},
        "check": {"check": None},
        "receipts": {},
    }
    evidence = judge(replace(two_waves().reading, unread={part: "It did not answer."}, **lost[part]))
    assert evidence.exit_code == (5 if part == "dags" else 3)
    assert (tones(evidence), [dag.dag_id for dag in evidence.dags]) == (["caution"] * 3, ["fine", "odd"])
    body = page(evidence).partition("<body>")[2]
    assert "good" not in body
    assert "It did not answer." in body


def test_what_concerns_every_dag_takes_the_green_from_every_wave():
    locked = two_waves().reading
    locked.status = replace(locked.status, lock="run second")
    assert tones(judge(locked)) == ["caution"] * 3
    assert tones(judge(two_waves().find("blocker", rule="requirements").reading)) == ["fault", "caution", "caution"]


def test_a_dag_that_has_not_run_since_its_move_is_not_yet_proven():
    evidence = judge(two_waves(every=30 * DAY, moved=NOW - HOUR).reading)
    assert (tones(evidence), evidence.exit_code) == (["plain", "good", "plain"], 0)


def test_what_has_been_accepted_is_shown_and_is_no_concern():
    estate = Estate(retirement={"written_off": [{"dags": "legacy_*", "reason": "replaced by dbt"}]})
    estate.add("fine").add("legacy_load", moved=None).find("blocker", "legacy_load", rule="missing-dag")
    evidence = judge(estate.find("info", "fine", waived=Waived("blocker", "known", "data", date(2028, 1, 1))).reading)
    assert tones(evidence) == ["good", "good"]
    assert evidence.standing.label.startswith("1 of 2 DAGs moved and 1 written off")
    assert all(text in page(evidence) for text in ("replaced by dbt", "A blocker, waived by data until 2028-01-01"))


def test_dags_of_no_wave_and_of_a_wave_that_left_the_config_stay_in_the_report():
    evidence = judge(Estate().add("new", None, moved=None).add("fine", "removed").reading)
    assert [(wave.name, wave.dags) for wave in evidence.waves] == [("first", 0), ("removed", 1), (None, 1)]
    assert evidence.standing.tone == "plain"
    assert "No DAGs" in page(judge(Estate().reading))


def test_each_move_is_put_down_to_the_command_that_made_it():
    estate = Estate().add("a", moved=NOW - 2 * DAY).add("b").add("c", trouble="dark")
    estate.act(NOW - 3 * DAY, "run first").act(NOW - 1.5 * DAY, "sync").act(NOW - DAY - HOUR, "run first", ticket="T-1")
    acts = judge(estate.reading).acts
    assert [(act.moved, act.unfinished, act.ticket) for act in acts] == [(1, 0, None), (0, 0, None), (1, 1, "T-1")]


def test_a_run_is_drawn_once_on_the_side_that_ran_it():
    plain, cleaned, cleared, handed_over, marked = two_waves().reading.histories["old"]["fine"].runs[:5]
    copies = [replace(run, is_copy=True) for run in (plain, cleaned, cleared, handed_over, marked)]
    copies[2], copies[4] = replace(copies[2], started_at=NOW), replace(copies[4], started_at=None)
    originals = [plain, cleared, replace(handed_over, state="running", ended_at=None), marked]
    runs = real_runs({"old": History(originals), "new": History(copies)})
    assert [(run.side, run.state) for run in runs] == [("old", "success")] * 5 + [("new", "success")]


def test_a_timeline_reaches_every_pause_and_fault():
    estate = moved_again(two_waves(moved=NOW - 20 * DAY), home="old")
    estate.reading.ledger.dags[1].lines.append(Line("interval", NOW - 45 * DAY, "missed"))
    timeline = judge(estate.reading).dags[1].timeline
    assert timeline.start < NOW - 45 * DAY
    assert timeline.start + (timeline.end - timeline.start) / 2 == NOW - HOUR
    assert judge(estate.reading).dags[0].timeline.end == NOW - DAY + timedelta(hours=12)


def test_no_secret_in_free_text_reaches_either_file():
    waiver = {"rule": "sla", "reason": "see https://wiki/x?token=hunter2-a", "owner": "data", "expires": "2028-01-01"}
    estate = Estate(waivers=[waiver]).add("a", description="Reads postgres://etl:hunter2-b@db with hunter2-known")
    estate.note(Note("3 events of sftp://u:hunter2-c@host/x", "not carried")).act(
        NOW, "sync", ticket="?secret=hunter2-d"
    )
    reading = estate.reading
    reading.ledger.dags[0].lines.append(Line("event", NOW, "stray", ("old",), "s3://b/k?access_key=hunter2-e"))
    reading.unread["survey"] = "could not connect: password=hunter2-f"
    reading.subject = Subject(Tree("2", None), Tree("3", None), "", {"api": "hunter2-known"})
    evidence = judge(reading)
    for text in (page(evidence), to_json(evidence).decode()):
        assert "hunter2" not in text
        assert "Reads postgres://***@db with ***" in text


def test_receipts_are_merged_and_a_damaged_one_is_named(store):  # noqa: F811
    for bundle in ("b1", "b2"):
        notes = [Note("XCom x of a", f"NaN became text; the original is in bundle {bundle}")]
        receipt = {"format": 1, "source": "new", "notes": notes, "renamed": [("a", "r2", "r1")]}
        store.put(f"receipts/{bundle}.json", encode(receipt))
    store.put("receipts/cut.json", b'{"format": 1, "sou')
    store.put("receipts/later.json", json.dumps(json.loads(encode(receipt)) | {"format": 2}).encode())
    receipts, damaged = read_receipts(store)
    assert damaged == ["receipts/cut.json", "receipts/later.json"]
    assert [(change.reason, change.items) for change in changes(receipts)] == [
        ("NaN became text", ["XCom x of a (original in bundle b2)"]),
        ("renamed by the old side's rule for run ids", ["run a r2 is r1"]),
    ]


def test_a_wave_that_was_rolled_back_keeps_its_dates_and_its_failures():
    evidence = judge(moved_again(two_waves("failing"), home="old").reading)
    wave = evidence.waves[1]
    assert (wave.standing.label, wave.rolled_back, wave.rolled_back_at) == ("Rolled back", 1, NOW - HOUR)
    assert wave.moved_at < wave.rolled_back_at
    assert [(it.kind, it.detail[:8]) for it in evidence.concerns[1:]] == [("failed", "20 of 20")]
