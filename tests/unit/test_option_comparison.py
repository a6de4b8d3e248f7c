import pytest

from mwaa_cutover.config.option_comparison import option_problems


@pytest.mark.parametrize(
    ("live", "stated", "agree"),
    [
        ("False", "false", True),
        (" 60", "60", True),
        ("******", "anything", True),
        ("s3://Logs", "s3://logs", False),
        ("True", "False", False),
    ],
)
def test_values_are_equal_but_for_a_booleans_case(live, stated, agree):
    assert (not list(option_problems("shop", {"a.b": live}, {"a.b": stated}, (), ()))) == agree


def test_a_pinned_option_cannot_be_ignored():
    assert list(option_problems("shop", {"a.b": "1", "c.d": "2"}, {}, ["a.b", "c.d"], ["c.d"])) == [
        "shop sets c.d. Copy it to old.airflow_options"
    ]
