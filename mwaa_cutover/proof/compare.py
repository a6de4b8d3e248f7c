"""Whether each run's copy has the same content as its original."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from mwaa_cutover.config import SideName
from mwaa_cutover.model.records import RunSum
from mwaa_cutover.model.shards import shards
from mwaa_cutover.progress import counted
from mwaa_cutover.sides.pair import Pair
from mwaa_cutover.sides.side import database_of
from mwaa_cutover.waiting import in_parallel

# While one shard's sums travel and are compared, the databases work on the next.
_SHARDS_AT_ONCE = 2


@dataclass
class Content:
    """Of one DAG. The checksums cover the runs that were compared."""

    compared: int = 0
    checksums: dict[SideName, str] = field(default_factory=dict)
    changed_since: int = 0  # by Airflow, after the copy: cleared, marked or given a note
    differences: list[str] = field(default_factory=list)


def compare_sides(pair: Pair, dag_ids: Collection[str]) -> dict[str, Content]:
    if not (pair.old.database and pair.new.database):
        return {}
    copied = [dag_id for dag_id in dag_ids if dag_id in pair.checkpoints("old")]
    sizes = {dag_id: facts.runs for dag_id, facts in pair.old.survey(copied).dags.items()}
    # Airflow keeps earlier tries from 2.10 on.
    with_tries = tuple(map(int, pair.old.facts.airflow_version.split(".")[:2])) >= (2, 10)
    contents: dict[str, Content] = {}

    def compare_shard(shard: list[str]) -> None:
        pair.progress.status(f"Comparing content: {len(contents)} of {counted(len(sizes), 'DAG')} done")
        sums = pair.on_both(
            lambda it: database_of(it).checksums({d: pair.checkpoints(it.which).get(d) for d in shard}, with_tries)
        )
        for dag_id in shard:
            runs = {side: found[dag_id] for side, found in sums.items()}
            contents[dag_id] = compare(runs, is_whole=pair.config.history == "all")

    in_parallel(compare_shard, shards(sizes), _SHARDS_AT_ONCE)
    return dict(sorted(contents.items()))


def compare(sums: Mapping[SideName, list[RunSum]], *, is_whole: bool) -> Content:
    """Unless the whole history was carried, a run of the old side may rightly have no copy."""
    content, totals = Content(), dict.fromkeys(sums, 0)
    sides: list[tuple[SideName, SideName]] = [("old", "new"), ("new", "old")]
    for side, other in sides:
        copies = {run.moment: run for run in sums[other]}
        for run in sorted(
            (run for run in sums[side] if run.is_finished and not run.is_copy), key=lambda run: run.moment
        ):
            copy = copies.get(run.moment)
            if copy is None:
                if run.is_carried and (is_whole or side == "new"):
                    content.differences.append(f"run {run.run_id} is missing on the {other} side")
            elif not copy.is_copy:
                continue  # the ledger reports a run that both sides made
            elif (
                run.parts != copy.parts
                and run.written != copy.written
                and not (run.is_carried and _is_older(copy, run))
            ):
                content.changed_since += 1
            else:
                content.compared += 1
                totals[side] += sum(run.parts.values())
                totals[other] += sum(copy.parts.values())
                if parts := [name for name in run.parts | copy.parts if run.parts.get(name) != copy.parts.get(name)]:
                    content.differences.append(f"run {run.run_id} differs in its {' and '.join(parts)}")
    content.checksums = {side: f"{total % 2**64:016x}" for side, total in totals.items()}
    return content


def _is_older(copy: RunSum, original: RunSum) -> bool:
    """A copy that lost its newest row looks older, though nothing changed its original."""
    return original.written is not None and (copy.written is None or copy.written < original.written)
