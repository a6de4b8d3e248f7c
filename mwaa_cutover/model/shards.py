"""Cut a set of DAGs into shards, each of which is copied or compared in one request."""

from collections.abc import Mapping

RUNS_PER_SHARD = 10_000
_FEWEST_RUNS = 2_500
DAGS_PER_SHARD = 200
SHARDS_AT_ONCE = 4


def shards(runs: Mapping[str, int]) -> list[list[str]]:
    """They get smaller towards the end, so that the last one does not run alone for long."""
    found: list[list[str]] = []
    left, room = sum(runs.values()), 0
    for dag_id in sorted(runs, key=runs.__getitem__, reverse=True):
        if not found or runs[dag_id] > room or len(found[-1]) == DAGS_PER_SHARD:
            found.append([])
            room = min(RUNS_PER_SHARD, max(left // SHARDS_AT_ONCE, _FEWEST_RUNS))
        found[-1].append(dag_id)
        left, room = left - runs[dag_id], max(room - runs[dag_id], 0)
    return found or [[]]
