import pytest

from mwaa_cutover.config import DeclaredLink
from mwaa_cutover.model.links import form_groups, link_graph
from mwaa_cutover.model.moves import Entries
from mwaa_cutover.model.records import Link, Survey
from tests.simulation.world import config_with

IN_CODE = [
    Link("a", "b", "variable", "cursor", "a.py", 3, True),
    Link("a", "c", "dataset", "s3://x", "c.py", 5),
    *(
        Link(*ends, "pool", pool, "", 0, True)
        for pool, pair in {"lock": "de", "wide": "ef"}.items()
        for ends in (pair, pair[::-1])
    ),
]
SURVEYS = {"old": Survey({}, {}, [Link("a", "c", "dataset"), Link("c", "g", "sensor")], {"lock": 1, "wide": 8})}
CONFIG = config_with(links=[{"upstream": "a", "downstream": "b"}, {"upstream": "e", "downstream": "h"}])


def test_each_link_is_known_once():
    graph = link_graph(CONFIG, Entries(), IN_CODE, SURVEYS)
    assert [f"{it.upstream}{it.downstream} {it.kind} {it.file}".strip() for it in graph.links] == [
        "ab variable a.py",
        "ac dataset c.py",
        "cg sensor",
        "de pool",
        "ed pool",
        "eh declared",
    ]
    groups = form_groups("abcdefgh", graph.links)
    assert ["".join(group.dag_ids) for group in groups] == ["bgca", "dhe", "f"]


def test_a_split_may_be_allowed_and_a_pool_needs_naming_in_one_direction_only():
    graph = link_graph(CONFIG, Entries(), IN_CODE, SURVEYS)
    assert [it.kind for it in graph.split(lambda dag_id: dag_id in "bd")] == ["variable", "pool", "pool"]
    allowed = [DeclaredLink(upstream="d", downstream="e"), DeclaredLink(upstream="b", downstream="a")]
    assert [it.kind for it in graph.split(lambda dag_id: dag_id in "bd", allowed)] == ["variable"]


def test_where_the_code_is_not_read_the_journal_gives_its_links():
    journal = Entries(code_links=IN_CODE[:1])
    assert IN_CODE[0] in link_graph(CONFIG, journal, None, SURVEYS).links
    assert IN_CODE[0] not in link_graph(CONFIG, journal, [], SURVEYS).links


@pytest.mark.parametrize(
    ("slots", "demand", "split_pools", "ties"),
    [(8, 9, [], True), (8, 8, [], False), (-1, 999, [], False), (8, 9, ["wide"], False), (1, 9, ["wide"], False)],
)
def test_a_pool_ties_its_dags_if_they_can_fill_it(slots, demand, split_pools, ties):
    link, surveys = Link("a", "b", "pool", "wide", demand=demand), {"old": Survey({}, {}, [], {"wide": slots})}
    assert bool(link_graph(config_with(split_pools=split_pools), Entries(), [link], surveys).links) == ties
