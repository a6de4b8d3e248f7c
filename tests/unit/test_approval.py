import json

import pytest

from mwaa_cutover.cutover.plan.approval import Terms, differences, load_plan
from mwaa_cutover.errors import UsageError

# As the first release writes it. Every later release must read this.
PLAN_1 = """{"format": 1, "hash": "5ff273cd8af43b42699d1d17f9a13cb6618249f50e14c438179468f948c7b3dd",
"summary": "", "made_at": "2027-02-04T10:00:00Z", "made_by": "arn", "plan": {},
"terms": {"wave": "w", "schedules": {"a": "1", "b": "2"}, "code": {"old": {"a.py": "3"}, "new": {"a.py": "4"}}, "settings": {"`mode`": "5"}}}"""
TERMS = json.loads(PLAN_1)["terms"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_plan_opens_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "plan").write_text(PLAN_1, encoding, newline="\r\n")
    assert load_plan(tmp_path / "plan", "w").terms.schedules == {"a": "1", "b": "2"}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (PLAN_1.replace('"b": "2"', '"c": "2"'), "was edited"),
        (PLAN_1.replace('"format": 1', '"format": 2'), "later release"),
        (PLAN_1, 'of wave "w", not of "other"'),
        (PLAN_1[:-9], "is not a plan"),
        ("[]", "is not a plan"),
        ("[" * 100_000, "is not a plan"),
    ],
    ids=range(6),
)
def test_a_file_that_is_not_this_waves_plan_is_refused(tmp_path, text, said):
    (tmp_path / "plan").write_text(text)
    with pytest.raises(UsageError, match=said):
        load_plan(tmp_path / "plan", "other")


@pytest.mark.parametrize(
    ("change", "moved", "said"),
    [
        ({}, [], None),
        ({"schedules": {"b": "2"}}, ["a"], None),
        ({"schedules": {"b": "2"}}, [], "left the wave: a."),
        ({"schedules": {"a": "1", "b": "2", "c": "0"}}, [], "joined the wave: c."),
        ({"schedules": {"a": "1", "b": "0"}}, [], "schedules have changed: b."),
        ({"code": {"old": {"a.py": "3"}, "new": {"lib.py": "4"}}}, [], "on the new side: a.py, lib.py."),
        ({"settings": {"`mode`": "0"}}, [], "settings have changed: `mode`."),
    ],
)
def test_drift_is_named(change, moved, said):
    found = differences(Terms(**TERMS), Terms(**TERMS | change), moved)
    assert (len(found) == 1 and found[0].endswith(said)) if said else not found
