"""Groups: DAGs that are linked, and so must move together."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from mwaa_cutover.model.records import Link


@dataclass(frozen=True)
class Group:
    """`turns` is the order in which its DAGs are unpaused: a consumer's is lower than its producers'."""

    turns: tuple[tuple[str, int], ...]

    @property
    def dag_ids(self) -> list[str]:
        return [dag_id for dag_id, _ in self.turns]


def form_groups(dag_ids: Collection[str], links: Iterable[Link]) -> list[Group]:
    members = {dag_id: {dag_id} for dag_id in dag_ids}
    downstream: dict[str, set[str]] = defaultdict(set)
    for link in links:
        if link.upstream in members and link.downstream in members:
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
