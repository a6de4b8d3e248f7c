"""The main job, judged from the file that the tasks themselves write."""

import hashlib
import secrets
from pathlib import Path
from subprocess import run

import pytest

from mwaa_cutover import programs
from tests.live.lab import eventually, iso

SHOP = """
    import hashlib

    def pay():
        password = get_connection("{p}_payments").password
        return {{"signature": hashlib.sha256(password.encode()).hexdigest(), "currency": Variable.get("{p}_currency")}}

    orders = Dataset("s3://{p}/orders")
    a = simple("{p}_cron_catchup", "* * * * * */12", START, catchup=True, work=pay)
    b = simple("{p}_cron_latest", "* * * * * */15", START, task_options={{"outlets": [orders]}})
    c = simple("{p}_delta_past", timedelta(seconds=14), START, catchup=True, task_options={{"depends_on_past": True}})
    d = simple("{p}_delta_latest", timedelta(seconds=15), START)
    e = simple("{p}_consumer", [orders], START)
    f = simple("{p}_paused", "* * * * * */12", START, is_paused_upon_creation=SIDE == "old")
"""
TIMED = ["cron_catchup", "cron_latest", "delta_past", "delta_latest"]


def open_shop(lab, prefix):
    """Returns the DAGs that run by the clock, and the password that one of them uses."""
    password, timed = secrets.token_hex(12), [f"{prefix}_{name}" for name in TIMED]
    lab.api(
        "old",
        "POST",
        "/connections",
        {"connection_id": f"{prefix}_payments", "conn_type": "http", "password": password},
    )
    lab.api("old", "POST", "/variables", {"key": f"{prefix}_currency", "value": "EUR"})
    lab.deploy(SHOP.format(p=prefix), [*timed, f"{prefix}_consumer", f"{prefix}_paused"], start_ago=10)
    lab.wave(prefix, [f"{prefix}_*"])
    lab.unpause(f"{prefix}_consumer", *timed)
    lab.await_more([*timed, f"{prefix}_consumer"], "old")
    return timed, password


def test_a_wave_moves_while_it_runs_and_each_interval_runs_once(lab):
    timed, password = open_shop(lab, "shop")
    earlier_parts = lab.bundle_parts()
    lab.api("old", "POST", "/pools", {"name": "shop_pool", "slots": 3})
    assert lab.running_on("shop_paused") == [], "the hold policy overrules is_paused_upon_creation=False"

    journal = lab.account.store.get("journal.json")
    assert "dry run" in lab.cli("sync").out
    plan = lab.cli("run", "shop", "--json").json["plan"]
    groups = {dag["dag_id"]: dag["group"] for dag in plan["dags"]}
    assert groups["shop_consumer"] == groups["shop_cron_latest"] != groups["shop_cron_catchup"]
    assert (
        lab.sql(
            "new",
            "SELECT 1 FROM dag_run WHERE dag_id LIKE 'shop%' UNION SELECT 1 FROM variable WHERE key = 'shop_currency'",
        )
        == []
    )
    assert lab.running_on("shop_cron_latest") == ["old"]
    assert getattr(lab.account.store.get("journal.json"), "etag", None) == getattr(journal, "etag", None)

    with lab.never_two_owners():
        synced = lab.cli("sync", "shop", "--execute", "--json")
        moved = lab.cli("run", "shop", "--execute", "--json")
    mover = lab.last_command.process.pid
    assert synced.json["copied"]["rows"]["dag_run"] >= 5
    assert moved.json["moved"].keys() == groups.keys()
    lab.await_more([*timed, "shop_consumer"], "new", more=2)

    for dag_id in timed:
        lab.assert_each_interval_ran_once(dag_id)
        assert lab.running_on(dag_id) == ["new"]
    lab.assert_each_event_ran_once("shop_cron_latest", "shop_consumer")
    assert lab.lines("shop_paused") == []
    assert lab.running_on("shop_paused") == []

    used = lab.lines("shop_cron_catchup", "new")[0]
    assert (used["signature"], used["currency"]) == (hashlib.sha256(password.encode()).hexdigest(), "EUR")
    assert lab.api("new", "GET", "/pools/shop_pool")["slots"] == 3
    for dag_id in (*timed, "shop_consumer"):
        run_path = f"/dags/{dag_id}/dagRuns/{lab.lines(dag_id, 'old')[0]['run_id']}"
        assert lab.api("new", "GET", run_path)["state"] == "success"
        tasks = lab.api("new", "GET", f"{run_path}/taskInstances")["task_instances"]
        assert [(task["task_id"], task["state"]) for task in tasks] == [("act", "success")]
        assert lab.api("new", "GET", f"{run_path}/taskInstances/act/xcomEntries/return_value")["value"] == {
            "from": "old"
        }

    totals = lab.cli("verify", "shop", "--json").json["totals"]
    assert (totals["doubled"], totals["missed"], totals["skipped"]) == (0, 0, 0)
    assert totals["once"] >= 15
    states = {dag["dag_id"]: (dag["owner"], dag["state"]) for dag in lab.cli("status", "shop", "--json").json["dags"]}
    assert states == dict.fromkeys(groups, ("new", "running")) | {"shop_paused": ("new", "paused")}

    script = Path(__file__).parents[2] / "scripts/cutover-wave"
    again = run([script, "shop", "-c", lab.root / "cutover.yaml"], capture_output=True, text=True, check=True)
    assert "nothing to move" in again.stdout

    debug_log = max((programs.cache_folder() / "logs").glob(f"*-run-{mover}.log"))
    assert "PATCH /dags/shop_consumer" in debug_log.read_text()
    logs = [path.read_bytes() for path in (debug_log, *lab.folder.private.rglob("*.log"))]
    everything = [body for _, body in lab.stored_objects()] + logs + [repr((synced, moved)).encode()]
    assert not any(password.encode() in content for content in everything)
    eventually(lambda: lab.bundle_parts() <= earlier_parts, 10, "the bundles to be erased")


@pytest.mark.long
def test_control_a_plain_pause_and_unpause_runs_intervals_twice_and_verify_says_so(lab):
    timed, _ = open_shop(lab, "control")
    lab.api("new", "POST", "/connections", {"connection_id": "control_payments", "conn_type": "http", "password": "x"})
    lab.api("new", "POST", "/variables", {"key": "control_currency", "value": "EUR"})
    lab.await_more(["control_cron_latest"], "old")
    for dag_id in timed:
        lab.airflow["old"].set_paused(dag_id, True)
    lab.unpause(*timed, side="new")
    lab.await_more(timed, "new", more=2)
    for dag_id in timed:
        lab.airflow["new"].set_paused(dag_id, True)

    assert lab.doubled("control_cron_catchup")
    assert lab.doubled("control_delta_past")
    ledger = lab.cli("verify", "control", "--json", expect=3).json
    for dag in ledger["dags"]:
        reported = {line["at"] for line in dag["lines"] if line["verdict"] == "doubled"}
        assert {iso(start) for start in lab.doubled(dag["dag_id"])} <= reported
    assert "doubled: control_cron_catchup" in lab.cli("verify", "control", expect=3).out

    refusal = lab.cli("run", "control", "--execute", expect=3).out
    assert "control_cron_catchup: the target's own runs clash" in refusal
    for side in ("old", "new"):
        lab.api(side, "DELETE", "/connections/control_payments")


def test_the_dags_work_by_hand_from_airflow(lab):
    lab.deploy('a = simple("by_hand", "@once", START)', ["by_hand"])
    lab.unpause("by_hand")
    lab.await_more(["by_hand"], "old")
    lab.await_idle("old", "by_hand")

    lab.airflow["old"].trigger("mwaa_cutover_export", "by_hand", {"dag_ids": ["by_hand"]})
    eventually(lambda: lab.airflow["old"].run_state("mwaa_cutover_export", "by_hand") == "success")
    (log,) = (lab.folder.private / "old/logs/dag_id=mwaa_cutover_export/run_id=by_hand").rglob("*.log")
    bundle = log.read_text().split("Exported bundle ")[1].split(".")[0]
    lab.airflow["new"].trigger("mwaa_cutover_import", "by_hand", {"bundle": bundle})
    eventually(lambda: lab.airflow["new"].run_state("mwaa_cutover_import", "by_hand") == "success")

    assert lab.sql("new", "SELECT state FROM task_instance WHERE dag_id = 'by_hand'") == [("success",)]
