"""Variables, connections and pools that people and tasks change on both sides while waves move."""

import json
import time

import pytest

from mwaa_cutover.airflow_api.transports import Call
from tests.live.lab import eventually

pytestmark = pytest.mark.long

DAGS = """
    import json

    def advance(name):
        marks = json.loads(Variable.get("watermarks"))
        Variable.set("watermarks", json.dumps(marks | {name: marks[name] + 1}))
        return {"batch": marks[name] + 1}

    def reading(dag_id, **options):
        with DAG(dag_id, schedule=None, start_date=START) as dag:
            @task(**options)
            def act():
                record(lock=Variable.get("job_lock", None), rate=Variable.get("tax_rate"))
            act()
        return dag

    with DAG("cur_a", schedule=None, start_date=START):
        @task
        def first():
            record(rate=Variable.get("tax_rate"), **advance("a"))
        first()
    with DAG("cur_b", schedule=None, start_date=START):
        @task
        def second():
            record(**advance("b"))
        second()
    c, d = reading("pooled_a", pool="narrow"), reading("pooled_b", pool="narrow")
"""
NAMES = ["cur_a", "cur_b", "pooled_a", "pooled_b"]


def put(lab, side, key, value):
    lab.airflow[side].call_unless(404, Call("DELETE", f"/variables/{key}"))
    lab.api(side, "POST", "/variables", {"key": key, "value": value})


def get(lab, side, key):
    return lab.api(side, "GET", f"/variables/{key}")["value"]


def run_once(lab, side, dag_id):
    lab.airflow[side].trigger(dag_id, f"manual_{time.time_ns()}", {})
    lab.await_idle(side, dag_id)
    return lab.lines(dag_id, side)[-1]


def test_settings_follow_their_dags_and_harm_no_other(lab):
    for key, value in {"watermarks": '{"a": 0, "b": 0}', "job_lock": "held", "tax_rate": "19"}.items():
        put(lab, "old", key, value)
    warehouse = {"connection_id": "warehouse", "conn_type": "http", "host": "production"}
    lab.api("old", "POST", "/connections", warehouse)
    lab.api("old", "POST", "/pools", {"name": "narrow", "slots": 2})
    lab.deploy(DAGS, NAMES, checked=True)
    waiver = {"reason": "a test", "owner": "tests", "expires": "2999-01-01"}
    lab.settings["waivers"] = [
        waiver | {"rule": rule} for rule in ("no-logical-date", "removed-import", "import-error")
    ]
    for name in NAMES:
        lab.wave(name.replace("_", "-"), [name])
    lab.unpause(*NAMES)

    # Links that only the code shows need no entry in the config.
    assert "variable link" in lab.cli("run", "cur-a", expect=3).out
    assert "pool link" in lab.cli("run", "pooled-a", expect=3).out
    lab.settings["split_pools"] = ["narrow"]
    both_ways = [{"upstream": one, "downstream": other} for one, other in (NAMES[:2], NAMES[1::-1])]
    for wave in lab.settings["waves"]:
        wave["allow_split"] = both_ways

    dry = lab.cli("run", "cur-a").out
    assert "connection warehouse" in dry and "production" not in dry
    assert not lab.sql("new", "SELECT 1 FROM connection WHERE conn_id = 'warehouse'")
    lab.cli("run", "cur-a", "--execute")
    assert [run_once(lab, *it)["batch"] for it in (("new", "cur_a"), ("old", "cur_b"))] == [1, 1]

    # Both sides have now written the one variable.
    for command in (
        ["run", "cur-b"],
        ["run", "cur-b", "--execute"],
        ["verify", "cur-b"],
        ["rollback", "cur-a", "--execute"],
    ):
        assert "resolve variable watermarks" in " ".join(lab.cli(*command, expect=3).out.split())
    assert (lab.running_on("cur_a"), lab.running_on("cur_b")) == (["new"], ["old"])

    # A DAG that does not use it moves. Its lock was released on the old side, after a wave had moved.
    lab.api("old", "DELETE", "/variables/job_lock")
    assert lab.cli("run", "pooled-a", "--execute", "--json").json["copied"]["settings"] == {
        "variable job_lock": "deleted"
    }
    assert run_once(lab, "new", "pooled_a")["lock"] is None

    put(lab, "old", "watermarks", merged := json.dumps({"a": 1, "b": 1}))
    lab.cli("resolve", "variable", "watermarks", "--use", "old")
    assert get(lab, "new", "watermarks") != merged
    lab.cli("resolve", "variable", "watermarks", "--use", "old", "--execute")
    lab.cli("run", "cur-b", "--execute")
    assert run_once(lab, "new", "cur_b")["batch"] == 2

    # Edits made by hand on the new side stay there while `pooled_b` depends on the old values. A task's go back.
    lab.api("new", "PATCH", "/connections/warehouse", warehouse | {"host": "staging"})
    lab.sql("new", "UPDATE slot_pool SET slots = 50 WHERE pool = 'narrow'")
    put(lab, "new", "tax_rate", "0")
    for wave in ("cur-a", "cur-b", "pooled-a"):
        lab.cli("rollback", wave, "--execute")
    assert lab.api("old", "GET", "/connections/warehouse")["host"] == "production"
    assert (lab.api("old", "GET", "/pools/narrow")["slots"], get(lab, "old", "tax_rate")) == (2, "19")
    assert run_once(lab, "old", "cur_b")["batch"] == 3

    put(lab, "old", "tax_rate", "20")
    lab.cli("verify", "cur-a", expect=3)
    lab.cli("resolve", "variable", "tax_rate", "--use", "both", "--execute")
    lab.cli("verify", "cur-a")
    assert "Neither side has" in lab.cli("resolve", "pool", "none", "--use", "new", expect=2).err
    assert [get(lab, side, "tax_rate") for side in ("old", "new")] == ["20", "0"]


def test_settings_that_have_not_changed_add_nothing_to_the_pause(lab, proxy):
    lab.sql(
        "old",
        """INSERT INTO variable (key, val, is_encrypted) SELECT 'many_' || n, md5(n::text), false FROM generate_series(1, 2000) n
           UNION ALL SELECT 'many_large', string_agg(md5(n::text), ''), false FROM generate_series(1, 1625000) n""",
    )
    lab.deploy('a = simple("among_many", None, START)', ["among_many"])
    lab.wave("many", ["among_many"])
    lab.unpause("among_many")
    sizes = []

    def rule(exchange):
        if exchange.step == "pause":
            put(lab, lab.running_on("among_many")[0], "many_7", str(len(sizes)))
        if exchange.step == "load delta":
            bundle = json.loads(exchange.request.get_data())["arguments"]["bundle_id"]
            listing = lab.s3.list_objects_v2(Bucket=lab.account.store.bucket, Prefix=f"bundles/{bundle}/")
            sizes.append(sum(it["Size"] for it in listing["Contents"]))

    proxy.rule = rule
    try:
        for number, (command, target) in enumerate((("run", "new"), ("rollback", "old"))):
            print("dark for", lab.cli(command, "many", "--execute", "--json", env=proxy.env).json["moved"])
            assert get(lab, target, "many_7") == str(number)
        assert max(sizes) < 100_000
    finally:
        for side in ("old", "new"):
            lab.sql(side, "DELETE FROM variable WHERE key LIKE 'many%'")


def test_a_dag_that_would_start_by_itself_after_a_deletion_does_not_move(lab):
    lab.deploy('a = simple("eager", None, START, is_paused_upon_creation=False)', ["eager"])
    lab.wave("eager", ["eager"])
    assert "it would start there by itself" in " ".join(lab.cli("run", "eager", "--execute", expect=3).out.split())
    lab.edit(lab.files[-1], "old", lambda text: text.replace("creation=False", "creation=True"))
    eventually(lambda: lab.api("old", "GET", "/dags/eager/details")["is_paused_upon_creation"])
    assert lab.running_on("eager") == ["old"]
    lab.cli("run", "eager", "--execute")
    lab.api("old", "DELETE", "/dags/eager")
    lab.edit(lab.files[-1], "old", lambda text: text + "\n")
    eventually(lambda: lab._has_parsed("old", ["eager"]))
    assert lab.running_on("eager") == ["new"]
