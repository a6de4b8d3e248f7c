from hypothesis import given
from hypothesis import strategies as st

from mwaa_cutover.model.shards import DAGS_PER_SHARD, RUNS_PER_SHARD, shards


@given(st.lists(st.sampled_from([0, 1, 90, 5_000, 30_000]), max_size=500))
def test_each_dag_is_in_one_shard_and_only_a_single_dag_makes_one_too_large(counts):
    runs = {f"dag_{number}": count for number, count in enumerate(counts)}
    found = shards(runs)
    assert found
    assert sorted(dag_id for shard in found for dag_id in shard) == sorted(runs)
    for sizes in ([runs[dag_id] for dag_id in shard] for shard in found):
        assert len(sizes) <= DAGS_PER_SHARD
        assert sum(sizes) <= RUNS_PER_SHARD or sum(map(bool, sizes)) == 1
