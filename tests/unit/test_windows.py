from datetime import UTC, datetime, timedelta

import pytest

from mwaa_cutover.config import Config
from mwaa_cutover.cutover.plan.windows import closing_time, timing_problems

CONFIG = Config.model_validate(
    {
        "name": "shop",
        "region": "eu-west-1",
        "old": {"name": "a2", "airflow_version": "2.10.3", "dags_folder": "."},
        "new": {"name": "a3", "airflow_version": "3.3.1", "dags_folder": "."},
        "blackout": ["2027-02-07..2027-02-09"],
        "waves": [
            {
                "name": "w",
                "dags": "x",
                "window": {"start": "2027-02-06 22:00", "duration": "3h", "timezone": "Europe/Berlin"},
            }
        ],
    }
)


@pytest.mark.parametrize(
    ("utc", "maintenance", "expected"),
    [
        ("20:30", None, "opens on Sat 2027-02-06 22:00 CET, in 30m"),
        ("21:00", None, None),
        ("21:00", "SAT:22:00", None),
        ("21:58", "SAT:22:00", "MWAA may restart a2"),
        ("21:00", "SAT:19:30", "MWAA may restart a2"),
        ("23:01", None, "2027-02-07 is in the blackout"),
        ("23:58", None, "to go back"),
    ],
)
def test_when_a_wave_may_move(utc, maintenance, expected):
    now = datetime.fromisoformat(f"2027-02-06T{utc}Z")
    problems = "\n".join(timing_problems(CONFIG, CONFIG.waves[0], {"a2": maintenance}, 20, now))
    assert expected in problems if expected else not problems


def test_maintenance_or_a_blackout_closes_the_window_early():
    now = datetime(2027, 2, 6, 21, tzinfo=UTC)
    assert closing_time(CONFIG, CONFIG.waves[0], {"a2": "SAT:22:00"}, now) == now.replace(hour=22)
    assert closing_time(CONFIG, CONFIG.waves[0], {"a2": "TUE:03:30"}, now) == now.replace(hour=23)


def test_a_blackout_counts_whether_it_begins_before_or_after_the_gate():
    wave = CONFIG.waves[0].model_copy(update={"window": None})
    midnight = datetime(2027, 2, 7, tzinfo=UTC)
    assert "to go back" in timing_problems(CONFIG, wave, {}, 20, midnight - timedelta(minutes=2))[0]
    assert closing_time(CONFIG, wave, {}, midnight + timedelta(minutes=3)) == midnight
    assert closing_time(CONFIG, wave, {}, midnight + timedelta(days=3)) > midnight + timedelta(days=3)
