from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from mwaa_cutover.config import Config, Wave, Window
from mwaa_cutover.cutover.plan.windows import timing_problems
from mwaa_cutover.model.records import Dag, Link, PastRun
from mwaa_cutover.planning.model import Estate, History, Wishes
from mwaa_cutover.planning.propose import propose
from mwaa_cutover.preflight.findings import Finding

NOW = datetime(2027, 2, 1, 12, tzinfo=UTC)  # a Monday


def config(**keys):
    old, new = ({"name": f"v{v[0]}", "airflow_version": v, "existing": True} for v in ("2.10.3", "3.3.1"))
    return Config.model_validate({"name": "shop", "region": "eu-west-1", "old": old, "new": new, **keys})


def estate(dag_ids, histories=None, owners=None, **facts):
    dags = {dag_id: Dag(dag_id, False, owners=((owners or {}).get(dag_id, "ana"),)) for dag_id in dag_ids}
    return Estate(NOW, dags, histories={dag_id: History() for dag_id in dags} | (histories or {}), **facts)


def runs(every, lasting, count, state="success", run_type="scheduled", last=NOW, is_cut=False):
    starts = [last - every * number for number in range(1, count + 1)]
    return History([PastRun(start, start + lasting, state, run_type) for start in starts], is_cut)


def daily(**options):
    return runs(timedelta(days=1), timedelta(minutes=5), 13, **options)


def waves(proposal):
    return [wave.dags for wave in proposal.waves]


def finding(severity, dag_id):
    return Finding("sla", severity, (dag_id,), "f.py", 1, "", "")


@settings(max_examples=40)
@given(
    st.lists(st.tuples(st.sampled_from("abcdefghij"), st.sampled_from("abcdefghij")), max_size=8),
    st.dictionaries(st.sampled_from("abcdefghij"), st.text(max_size=70)),
    st.integers(1, 5),
)
def test_each_dag_is_in_one_valid_wave_with_all_it_is_linked_to(pairs, owners, limit):
    links = [Link(*pair, "sensor") for pair in pairs]
    proposal = propose(config(), estate("abcdefghij", owners=owners, links=links), Wishes(limit))
    wave_of = {dag_id: wave.name for wave in proposal.waves for dag_id in wave.dags}
    assert sorted(dag_id for dags in waves(proposal) for dag_id in dags) == list("abcdefghij")
    assert all(wave_of[one] == wave_of[other] for one, other in pairs)
    assert all(len(wave.dags) <= limit or "never split" in str(wave.reasons) for wave in proposal.waves)
    parsed = config(
        waves=[{"name": wave.name, "dags": wave.dags, "window": vars(wave.window)} for wave in proposal.waves]
    )
    assert all(one.window.closes < other.window.opens for one, other in pairwise(parsed.waves))


def test_the_order_is_class_then_findings_then_failures_and_blocked_dags_come_last():
    classes = {
        "read_only": {"dags": ["r*", "blocked"]},
        "side_effects": {"dags": "pay"},
        "regulatory": {"dags": "r_audit"},
    }
    facts = estate(
        ["blocked", "other", "pay", "r_audit", "r_calm", "r_failing", "r_idle", "r_warned"],
        {"r_calm": daily(), "r_failing": daily(state="failed")},
        findings=[finding("blocker", "blocked"), finding("warning", "r_warned")],
    )
    proposal = propose(config(risk=classes), facts, Wishes(1))
    order = ["r_calm", "r_idle", "r_failing", "r_warned", "other", "pay", "r_audit", "blocked"]
    assert waves(proposal) == [[dag_id] for dag_id in order]
    assert proposal.waves[0].name == "canary"
    assert "100% of recent runs failed" in proposal.waves[2].reasons[0]


def test_the_canary_is_small_and_owners_are_kept_apart_unless_told_otherwise():
    facts = estate("abcdefg", owners=dict.fromkeys("fg", "bo"))
    assert waves(propose(config(), facts, Wishes())) == [["a", "b", "c"], ["d", "e"], ["f", "g"]]
    assert waves(propose(config(), facts, Wishes(by="none"))) == [["a", "b", "c"], ["d", "e", "f", "g"]]


def test_a_pool_that_its_dags_cannot_fill_does_not_tie_them():
    links = [Link("a", "b", "pool", "lock"), Link("c", "d", "pool", "wide")]
    proposal = propose(config(), estate("abcd", links=links, pool_slots={"lock": 1, "wide": 8}), Wishes(1))
    assert sorted(waves(proposal)) == [["a", "b"], ["c"], ["d"]]


def test_the_window_is_the_quiet_one_and_clear_of_blackouts_and_maintenance():
    # Busy from 05:00 to 03:00 each day.
    history = runs(timedelta(days=1), timedelta(hours=22), 14, last=NOW.replace(hour=5))
    settings = config(blackout=["2027-02-02..2027-02-04"])
    facts = estate("a", {"a": history}, maintenance=("FRI:03:30",))
    (wave,) = propose(settings, facts, Wishes(timezone="Europe/Berlin")).waves
    assert vars(wave.window) == {"start": "2027-02-06 04:00", "duration": "2h", "timezone": "Europe/Berlin"}
    parsed = Wave(name="w", dags=("a",), window=Window(**vars(wave.window)))
    assert timing_problems(settings, parsed, {"old": "FRI:03:30"}, 1, parsed.window.opens) == []


def test_never_idle_dags_and_groups_are_named_and_are_no_canary():
    minute = timedelta(minutes=1)
    histories = {
        "overlapping": runs(minute, 2 * minute, 100, is_cut=True),
        "often": runs(minute, minute / 2, 100, is_cut=True),
        "day_shift": runs(2 * minute, minute, 100, is_cut=True),
        "night_shift": runs(2 * minute, minute, 100, last=NOW + minute, is_cut=True),
    }
    facts = estate([*histories, "loop"], histories, links=[Link("day_shift", "night_shift", "sensor")])
    proposal = propose(config(), replace(facts, continuous=frozenset({"loop"})), Wishes())
    assert [named.dag_id for named in proposal.never_idle] == ["overlapping", "loop", "day_shift"]
    assert proposal.waves[0].dags == ["often"]
    assert proposal.in_place is None


def test_manual_runs_that_no_dag_explains_come_from_outside():
    histories = {"by_api": daily(run_type="manual"), "by_dag": daily(run_type="manual"), "timed": daily()}
    proposal = propose(config(), estate(histories, histories, links=[Link("timed", "by_dag", "trigger")]), Wishes())
    assert [named.dag_id for named in proposal.outside_triggered] == ["by_api"]


def test_the_configs_waves_stay_and_a_link_across_their_edge_is_named():
    settings = config(waves=[{"name": "mine", "dags": "a"}], links=[{"upstream": "c", "downstream": "d"}])
    proposal = propose(settings, estate("abcd", links=[Link("a", "b", "xcom")]), Wishes(1))
    assert (proposal.kept_waves, waves(proposal)) == ({"mine": ["a"]}, [["b"], ["c", "d"]])
    assert 'from a to b crosses the edge of wave "mine"' in proposal.notes[0]


def test_the_in_place_upgrade_is_advised_only_where_waves_buy_little():
    many = [f"d{number}" for number in range(40)]
    chain = [Link(one, other, "dataset") for one, other in pairwise(many)]
    assert "only 2 DAGs" in propose(config(), estate("ab", {"a": daily()}), Wishes()).in_place
    assert "40 of your 40 DAGs are linked" in propose(config(), estate(many, links=chain), Wishes()).in_place
    assert propose(config(), estate(many), Wishes()).in_place is None
    assert propose(config(risk={"regulatory": {"dags": "a"}}), estate("ab"), Wishes()).in_place is None
