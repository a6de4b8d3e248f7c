"""The link graph: which DAGs depend on each other, and so must be on the same side."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass

from mwaa_cutover.config import Config, DeclaredLink, SideName
from mwaa_cutover.model.moves import Entries
from mwaa_cutover.model.records import Link, Survey

# DAGs that share one of these belong together, but it does not matter which of them is unpaused first.
_UNORDERED = ("pool", "variable")


@dataclass(frozen=True)
class Group:
    """Linked DAGs. `turns` is the order in which they are unpaused: a consumer's is lower than its producers'."""

    turns: tuple[tuple[str, int], ...]

    @property
    def dag_ids(self) -> list[str]:
        return [dag_id for dag_id, _ in self.turns]


def dags_of(groups: Iterable[Group]) -> list[str]:
    return [dag_id for group in groups for dag_id in group.dag_ids]


class LinkGraph:
    """Merges the links that `check` finds in the code, those that Airflow knows, and those in the config."""

    def __init__(
        self, config: Config, *, in_code: Iterable[Link], in_airflow: Iterable[Link], pool_slots: Mapping[str, int]
    ) -> None:
        def is_limit(pool: Link) -> bool:
            """Each side has all of a pool's slots, so a split doubles them. That matters if its DAGs can fill it."""
            slots = pool_slots.get(pool.via, 1)  # -1 means no limit
            return pool.via not in config.split_pools and (slots == 1 or 0 <= slots < pool.demand)

        links = [link for link in in_code if link.kind != "pool" or is_limit(link)]
        # Of two records of one link, the code's says more: it has the file and the line.
        known = {(link.upstream, link.downstream, link.kind) for link in links}
        links += [link for link in in_airflow if (link.upstream, link.downstream, link.kind) not in known]
        ends = {(link.upstream, link.downstream) for link in links}
        links += [Link(*pair, "declared") for it in config.links if (pair := (it.upstream, it.downstream)) not in ends]
        self.links = sorted(set(links))

    def touching(self, dag_ids: Collection[str]) -> list[Link]:
        return [link for link in self.links if link.upstream in dag_ids or link.downstream in dag_ids]

    def split(self, place_of: Callable[[str], object], allowed: Iterable[DeclaredLink] = ()) -> list[Link]:
        """The links whose ends are in different places. `place_of` gives None for a DAG that has no place."""
        waived = {(link.upstream, link.downstream) for link in allowed}

        def is_waived(link: Link) -> bool:
            ends = (link.upstream, link.downstream)
            return ends in waived or (link.kind == "pool" and ends[::-1] in waived)

        return [
            link
            for link in self.links
            if len({place_of(link.upstream), place_of(link.downstream)} - {None}) == 2 and not is_waived(link)
        ]


def link_graph(
    config: Config, journal: Entries, in_code: Iterable[Link] | None, surveys: Mapping[SideName, Survey]
) -> LinkGraph:
    """`in_code` is None where the code was not checked. The journal then gives what the last `run` found in it."""
    return LinkGraph(
        config,
        in_code=journal.code_links if in_code is None else in_code,
        in_airflow=[link for survey in surveys.values() for link in survey.links],
        # The new side's pools are copies of the old side's, unless the old side has none of that name.
        pool_slots={name: slots for _, survey in sorted(surveys.items()) for name, slots in survey.pool_slots.items()},
    )


def allowed_splits(config: Config) -> list[DeclaredLink]:
    return [link for wave in config.waves for link in wave.allow_split]


def form_groups(dag_ids: Collection[str], links: Iterable[Link]) -> list[Group]:
    members = {dag_id: {dag_id} for dag_id in dag_ids}
    downstream: dict[str, set[str]] = defaultdict(set)
    for link in links:
        if link.upstream in members and link.downstream in members:
            if link.kind not in _UNORDERED:
                downstream[link.upstream].add(link.downstream)
            smaller, larger = sorted((members[link.upstream], members[link.downstream]), key=len)
            if smaller is not larger:
                larger |= smaller
                members |= dict.fromkeys(smaller, larger)
    distinct = {id(group): group for group in members.values()}
    return sorted((_in_turns(group, downstream) for group in distinct.values()), key=lambda group: min(group.dag_ids))


def _in_turns(dag_ids: set[str], downstream: dict[str, set[str]]) -> Group:
    turns: list[tuple[str, int]] = []
    left, turn = set(dag_ids), 0
    while left:
        # In a cycle no DAG comes first, and all go together.
        ready = {dag_id for dag_id in left if not downstream[dag_id] & left} or left
        turns += [(dag_id, turn) for dag_id in sorted(ready)]
        left, turn = left - ready, turn + 1
    return Group(tuple(turns))
