from dataclasses import replace

import pytest

from mwaa_cutover.bundle.merge import judge_deletion, judge_edit
from mwaa_cutover.bundle.parses import Parses
from mwaa_cutover.cutover.plan.gates import Seen, backend_problems, going_forward
from mwaa_cutover.model.copies import RUN, XCOMS, Repair, RunSum
from mwaa_cutover.model.records import GONE, DagFacts, History, Survey
from mwaa_cutover.model.settings import SettingUsers
from mwaa_cutover.proof.repair import NOTHING_CLEANED, Reach, find_repair
from tests.unit.test_ledger import at

NOTHING = Repair({}, [])


def run(hour, **changes):
    plain = RunSum(
        f"r{hour}", at(hour), False, True, True, None, {RUN: 1, XCOMS: 1}, "scheduled", at(hour), at(hour + 0.5)
    )
    return replace(plain, **changes)


def copies(*hours):
    return [run(hour, is_copy=True, is_carried=False) for hour in hours]


def repair(source, target, reach=None, **retention):
    return find_repair(source, target, replace(NOTHING_CLEANED, **retention), reach or Reach())


def test_a_deleted_run_goes_but_a_cleaned_one_stays_unless_the_audit_log_names_it():
    assert repair([run(2)], copies(0, 1, 2, 3), runs=at(2)) == Repair({}, ["r3"])
    assert repair([run(2)], copies(0, 1, 2), runs=at(2), named_runs={"r1": at(9)}) == Repair({}, ["r1"])


def test_an_original_goes_only_if_the_source_once_had_its_copy():
    assert repair([], [run(0), run(1, is_carried=False)]) == Repair({}, ["r0"])
    assert repair([], [run(0), run(5)], Reach(carried_since=at(3))) == Repair({}, ["r5"])


def test_a_missing_run_is_sent_again_if_the_history_setting_or_the_next_run_wants_it():
    source = [run(0, run_type="asset_triggered"), run(1), run(2), run(3, run_type="manual")]
    assert list(repair(source, []).resend) == ["r0", "r1", "r2", "r3"]
    assert list(repair(source, [], Reach(wanted_since=at(9))).resend) == ["r0", "r2", "r3"]


def test_deleted_xcoms_are_replaced_but_cleaned_ones_are_not():
    source = [run(0, parts={RUN: 1})]
    assert repair(source, copies(0)) == Repair({"r0": [XCOMS]}, [])
    assert repair(source, copies(0), xcoms=at(1)) == NOTHING


def test_a_run_that_both_sides_made_is_replaced_only_if_its_copy_was_deleted_first():
    source = [run(0, started_at=at(5), parts={RUN: 2})]
    assert repair(source, [run(0)]) == NOTHING
    assert repair(source, [run(0)], named_runs={"r0": at(4)}) == Repair({"r0": []}, ["r0"])


X, ANY = ["variable x"], ["variable"]


@pytest.mark.parametrize(
    ("moving", "written", "staying", "edit_back", "deletion_back", "deletion_forward"),
    [
        (X, X, X, "TAKE", "TAKE", "TAKE"),
        (X, [], [], "TAKE", "TAKE", "TAKE"),
        ([], [], [], "TAKE", "PROTECT", "TAKE"),
        (X, [], X, "PROTECT", "PROTECT", "CONFLICT"),
        ([], [], ANY, "PROTECT", "PROTECT", "PROTECT"),
        (ANY, ANY, ANY, "TAKE", "CONFLICT", "CONFLICT"),
        (ANY, ANY, X, "CONFLICT", "CONFLICT", "CONFLICT"),
    ],
)
def test_who_uses_a_variable_decides_whether_a_change_travels(
    moving, written, staying, edit_back, deletion_back, deletion_forward
):
    users = SettingUsers(moving, written, staying)
    assert judge_edit(X[0], users, is_going_back=False, is_new=False).name == "TAKE"
    assert judge_edit(X[0], users, is_going_back=True, is_new=False).name == edit_back
    assert judge_deletion(X[0], users, is_going_back=True).name == deletion_back
    assert judge_deletion(X[0], users, is_going_back=False).name == deletion_forward


def test_a_callback_has_ended_only_after_the_second_parse_since_its_request_was_taken():
    def second(number):
        return at(number / 3600)

    parses = Parses()
    parses.record_waiting_request("a", second(6))
    answers = [parses.may_be_calling_back("a", second(0), second(it), second(it + 1)) for it in (-9, 4, 7, 7, 9)]
    assert answers == [True, True, True, True, False]


def test_the_sides_must_have_the_same_xcom_backend():
    def problems(*names):
        return backend_problems(*(Survey({}, {}, [], xcom_backend=name) for name in names))

    assert "S3Backend on the old side but Airflow's own on the new" in problems("S3Backend", "")[0]
    assert problems("S3Backend", "S3Backend") == problems("S3Backend", None) == []


@pytest.mark.parametrize("side", ["old", "new"])
def test_a_dag_that_would_start_by_itself_on_either_side_is_refused(side):
    facts = [DagFacts("", "", "UTC", False, None, None, 0, starts_unpaused=it == side) for it in ("old", "new")]
    (problem,) = going_forward(Seen("a", GONE, *facts, History(), History()), release_strays=False)
    assert f"deleted it on the {side} side" in problem
