"""Whatever both versions can push as an XCom is read on the other side as it was pushed."""

import time

import pytest

from tests.live.lab import iso

pytestmark = pytest.mark.long

VALUES = """
    import datetime as dt, decimal, random, zoneinfo
    import pendulum
    if SIDE == "old":
        from airflow.datasets import DatasetAlias as Alias
        from airflow.io.path import ObjectStoragePath
        from airflow.models.param import Param
    else:
        from airflow.sdk import AssetAlias as Alias, ObjectStoragePath, Param

    LEAVES = [
        Dataset("s3://x/y"), Dataset("s3://x/z", extra={"rows": 1e22}), Alias("named"), ObjectStoragePath("file:///tmp/x"),
        Param(3, type="integer"), 1e22, -1.5e300, 1e16, 1e-9, 1.0, 2**62, "1e+22", '{"a": 1}', "", None, True,
        decimal.Decimal("1.1"), dt.date(2027, 1, 1), timedelta(hours=1), datetime(2027, 1, 1, 1, 2, 3, 456, tzinfo=UTC),
        datetime(2027, 1, 1, tzinfo=zoneinfo.ZoneInfo("Europe/Berlin")), pendulum.datetime(2027, 1, 1, tz="Asia/Tokyo"),
        {1, 2},
    ]

    def nested(chance, depth=3):
        if not depth:
            return chance.choice(LEAVES)
        items = [nested(chance, chance.randrange(depth)) for _ in range(3)]
        return chance.choice([items, dict(zip("abc", items))])

    def plain(value):
        if isinstance(value, list):
            return [plain(it) for it in value]
        if isinstance(value, dict):
            return {key: plain(it) for key, it in value.items()}
        if isinstance(value, Dataset):
            return value.uri, plain(value.extra or {})
        if isinstance(value, Param):
            return value.value, value.schema
        return type(value), value.path if isinstance(value, ObjectStoragePath) else value

    def push_and_pull():
        ti, wrong = get_current_context()["ti"], []
        values = [*LEAVES, *(nested(random.Random(seed)) for seed in range(20))]
        for number, value in enumerate(values):
            got = ti.xcom_pull(task_ids="act", key=f"v{number}", include_prior_dates=True, map_indexes=-1)
            # Airflow 3 cannot read back a large float of its own, so the old side's is the only one that is pushed.
            if plain(got) != plain({"value": value}):
                wrong.append(f"{got!r} is not {value!r}")
            if SIDE == "old" or "e+" not in repr(value):
                ti.xcom_push(f"v{number}", {"value": value})
        return {"wrong": wrong}

    a = simple("values", None, START - timedelta(days=1), work=push_and_pull)
"""


def run_once(lab, side, dag_id, **conf):
    body = {"dag_run_id": f"manual_{time.time_ns()}", "logical_date": iso(time.time()), "conf": conf}
    lab.api(side, "POST", f"/dags/{dag_id}/dagRuns", body)
    lab.await_idle(side, dag_id)
    return lab.lines(dag_id, side)[-1]


def test_values_arrive_as_they_were(lab):
    lab.deploy(VALUES, ["values"])
    lab.wave("values", ["values"])
    lab.unpause("values")
    run_once(lab, "old", "values", rows=1e22)
    for command, target in (("run", "new"), ("rollback", "old")):
        lab.cli(command, "values", "--execute")
        assert run_once(lab, target, "values")["wrong"] == []
        lab.cli("verify", "values")
    assert len(lab.lines("values")) == 3
    (rows,) = lab.sql("new", "SELECT conf -> 'rows' FROM dag_run WHERE dag_id = 'values' AND conf ? 'rows'")[0]
    assert repr(rows) == "1e+22"


@pytest.mark.sandbox(options={"core.xcom_backend": "lab_backend.Files"})
def test_the_references_of_a_custom_backend_lead_to_the_same_values(lab):
    lab.deploy(
        """
        def pull():
            return {"got": get_current_context()["ti"].xcom_pull(task_ids="act", include_prior_dates=True, map_indexes=-1)}

        a = simple("referring", None, START - timedelta(days=1), work=pull)
        """,
        ["referring"],
    )
    lab.wave("referring", ["referring"])
    lab.unpause("referring")
    run_once(lab, "old", "referring")
    for command, source, target in (("run", "old", "new"), ("rollback", "new", "old")):
        lab.cli(command, "referring", "--execute")
        assert run_once(lab, target, "referring")["got"] == {"from": source}
    lab.cli("verify", "referring")
