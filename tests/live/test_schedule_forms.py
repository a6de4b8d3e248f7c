"""The same file on both sides means the same schedule, however each version serializes it."""

import pytest

from tests.live.lab import eventually

HEAD = """
    import pendulum
    from dateutil.relativedelta import relativedelta
    from airflow.timetables.events import EventsTimetable
    from airflow.timetables.interval import CronDataIntervalTimetable
    from airflow.timetables.trigger import CronTriggerTimetable
    from lab_timetable import ShortLong
    if SIDE == "old":
        from airflow.datasets import DatasetAlias as Alias
        from airflow.timetables.datasets import DatasetOrTimeSchedule
        or_time = lambda timetable, datasets: DatasetOrTimeSchedule(timetable=timetable, datasets=datasets)
    else:
        from airflow.sdk import AssetAlias as Alias
        from airflow.timetables.assets import AssetOrTimeSchedule
        or_time = lambda timetable, datasets: AssetOrTimeSchedule(timetable=timetable, assets=datasets)

    a, b, c, alias = Dataset("s3://forms/a"), Dataset("s3://forms/b", extra={"x": 1}), Dataset("plain"), Alias("forms")
    dates = [pendulum.datetime(2099, 1, day, 8, tz="Europe/Berlin") for day in (9, 2)]
    later = pendulum.datetime(2098, 1, 1, tz="Europe/Berlin")

    def produce():
        get_current_context()["outlet_events"][alias].add(Dataset("s3://forms/resolved"))

    producer = simple("form_producer", None, START, work=produce, task_options={"outlets": [alias]})
"""
FORMS = {
    "none": "None",
    "once": '"@once"',
    "continuous": '"@continuous"',
    "preset": '"@monthly"',
    "cron": '"30 2 * * MON-FRI"',
    "delta": "timedelta(hours=7)",
    "relative": "relativedelta(months=1)",
    "interval": 'CronDataIntervalTimetable("0 1 * * *", "America/New_York")',
    "trigger": 'CronTriggerTimetable("0 1 * * *", timezone="Europe/Berlin", interval=timedelta(days=1))',
    "events": 'EventsTimetable(dates, description="Two days")',
    "only_events": "EventsTimetable(dates, restrict_to_events=True)",
    "custom": "ShortLong()",
    "list": "[b, a, c]",
    "nested": "(a | b) & c",
    "alias": "[alias]",
    "bare_alias": "alias",
    "mixed": "a | Alias('unused')",
    "or_time": 'or_time(CronTriggerTimetable("0 1 * * 3", timezone="UTC"), a | b)',
    "or_events": "or_time(EventsTimetable(dates), [a])",
}
DIFFERENT = {
    "events": "EventsTimetable(dates[:1] if SIDE == 'old' else dates[1:])",
    "alias": "[Alias(SIDE)]",
    "condition": "a & b if SIDE == 'old' else a | b",
    "or_time": "or_time(CronTriggerTimetable('0 1 * * 3' if SIDE == 'old' else '0 2 * * 3', timezone='UTC'), [c])",
}


def source_of(prefix, forms):
    def start(name):
        return "START" if "alias" in name else "later"

    return "".join(
        f'    {prefix}_{name} = simple("{prefix}_{name}", {form}, {start(name)}, max_active_runs=1)\n'
        for name, form in forms.items()
    )


@pytest.mark.long
@pytest.mark.parametrize("mode", ["full", "api-only"])
def test_every_form_of_schedule_goes_there_and_back(lab, mode):
    p = f"form{mode[0]}"
    dag_ids = [f"{p}_{name}" for name in (*FORMS, "producer")]
    different = [f"differs{mode[0]}_{name}" for name in DIFFERENT]
    head = HEAD.replace("form_producer", f"{p}_producer").replace("forms", p)
    lab.deploy(head + source_of(p, FORMS) + source_of(f"differs{mode[0]}", DIFFERENT), dag_ids + different)
    lab.settings["mode"] = mode
    lab.wave(p, dag_ids)
    lab.wave("different", different)
    lab.unpause(*dag_ids)

    def produce(side, number):
        lab.airflow[side].trigger(f"{p}_producer", f"on_{side}_{number}", {})
        eventually(lambda: len(lab.lines(f"{p}_alias")) == number, what=f"the alias to start its consumer on {side}")

    produce("old", 1)
    plan = lab.cli("run", p, "--execute", "--json").json["plan"]
    groups = {dag["dag_id"]: dag["group"] for dag in plan["dags"]}
    assert groups[f"{p}_alias"] == groups[f"{p}_producer"]
    produce("new", 2)
    back = lab.cli("rollback", p, "--execute", "--json").json
    assert (sorted(back["moved"]), back["plan"]["warnings"]) == (sorted(dag_ids), [])
    produce("old", 3)
    assert [(line["side"], len(set(line["events"]))) for line in lab.lines(f"{p}_alias")] == [
        ("old", 1),
        ("new", 1),
        ("old", 1),
    ]

    problems = lab.cli("run", "different", "--json", expect=3).json["plan"]["problems"]
    # The API does not show event dates. Only the next run is compared then, behind the fence.
    told_apart = different if mode == "full" else different[1:]
    assert sorted(it.partition(":")[0] for it in problems if "its schedule is" in it) == sorted(told_apart)
