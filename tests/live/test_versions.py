"""`make matrix`: each supported version at least once. The other live tests cover 2.10.3 and 3.3.1."""

import time

import pytest

from tests.live.lab import eventually
from tests.live.schema_check import assert_the_translation_knows_the_schemas
from tests.live.varied import make_varied_history

PICKLING = {"core.enable_xcom_pickling": "True"}
PAIRS = [
    ("2.7.2", "3.2.1", {}),
    ("2.8.1", "3.3.1", PICKLING),
    ("2.9.2", "3.0.6", {}),
    ("2.10.1", "3.2.1", {}),
    ("2.11.0", "3.3.1", {}),
    ("2.11.2", "3.0.6", {}),
]


@pytest.mark.long
@pytest.mark.parametrize(
    "versions",
    [
        pytest.param(f"{old}-{new}", marks=pytest.mark.sandbox(old=old, new=new, options=options))
        for old, new, options in PAIRS
    ],
)
def test_a_cutover_and_a_rollback_with_varied_history(lab, proxy, versions):
    lab.deploy('a = simple("all_ticking", "* * * * * */10", START)', ["all_ticking"])
    lab.unpause("all_ticking")
    make_varied_history(lab, "all")

    with lab.never_two_owners():
        for command, side in (("run", "new"), ("rollback", "old")):
            # Long enough in the dark for a tick to fall in the pause.
            proxy.once("fingerprints", lambda _: time.sleep(10))
            lab.settings["links"] = [
                {"upstream": "all_ticking", "downstream": f"all_{n}"} for n in ("rich", "manual", "failing")
            ]
            assert not lab.cli(command, "all", "--execute", "--json", env=proxy.env).json["copied"]["notes"]
            lab.airflow[side].trigger("all_manual", f"on_{side}", {"on": side})
            eventually(
                lambda side=side: lab.lines("all_manual")[-1]["side"] == side == lab.lines("all_ticking")[-1]["side"]
            )
            lab.await_idle(side, "all_manual")

    lab.assert_each_interval_ran_once("all_ticking")
    assert lab.api("old", "GET", "/dags/all_manual/dagRuns/on_new")["conf"] == {"on": "new"}
    assert (
        lab.sql(
            "new",
            "SELECT value ->> 1 FROM xcom WHERE dag_id = 'all_rich' AND task_id = 'make' AND key = 'return_value'",
        )
        == [("1.5",)] * 2
    )
    content = lab.cli("verify", "all", "--json").json["content"]
    assert all(dag["compared"] and not dag["changed_since"] for dag in content.values())
    assert_the_translation_knows_the_schemas(lab)
