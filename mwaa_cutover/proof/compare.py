"""Whether each run's copy has the same content as its original."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from mwaa_cutover.config import SideName
from mwaa_cutover.model.copies import Retention, RunSum
from mwaa_cutover.model.shards import shards
from mwaa_cutover.progress import counted
from mwaa_cutover.proof.repair import NOTHING_CLEANED, differing_parts, was_cleaned
from mwaa_cutover.sides.pair import Pair
from mwaa_cutover.sides.side import database_of
from mwaa_cutover.waiting import in_parallel

# While one shard's sums travel and are compared, the databases work on the next.
SHARDS_COMPARED_AT_ONCE = 2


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
    contents: dict[str, Content] = {}

    def compare_shard(shard: list[str]) -> None:
        pair.progress.status(f"Comparing content: {len(contents)} of {counted(len(sizes), 'DAG')} done")
        sums = read_checksums(pair, shard)

        def judge(dag_id: str, retentions: Mapping[SideName, Retention]) -> Content:
            arrival, runs = pair.journal.entries.last_arrival(dag_id), {side: sums[side][dag_id] for side in sums}
            return compare(runs, retentions, arrival.home if arrival else "old", is_whole=pair.config.history == "all")

        contents.update({dag_id: judge(dag_id, dict.fromkeys(sums, NOTHING_CLEANED)) for dag_id in shard})
        # Reading the retention is slow, and it matters only where the two sides differ.
        if differing := [dag_id for dag_id in shard if contents[dag_id].differences]:
            found = pair.on_both(lambda side: database_of(side).retention(differing))
            contents.update({d: judge(d, {side: found[side][d] for side in found}) for d in differing})

    in_parallel(compare_shard, shards(sizes), SHARDS_COMPARED_AT_ONCE)
    return dict(sorted(contents.items()))


def read_checksums(pair: Pair, dag_ids: Collection[str]) -> dict[SideName, dict[str, list[RunSum]]]:
    # Airflow keeps earlier tries from 2.10 on.
    with_tries = tuple(map(int, pair.old.facts.airflow_version.split(".")[:2])) >= (2, 10)
    return pair.on_both(
        lambda it: database_of(it).checksums({d: pair.checkpoints(it.which).get(d) for d in dag_ids}, with_tries)
    )


def compare(
    sums: Mapping[SideName, list[RunSum]], retentions: Mapping[SideName, Retention], home: SideName, *, is_whole: bool
) -> Content:
    """Unless the whole history was carried, a run of the old side may rightly have no copy."""
    content, totals = Content(), dict.fromkeys(sums, 0)
    sides: list[tuple[SideName, SideName]] = [("old", "new"), ("new", "old")]
    for side, other in sides:
        copies = {run.moment: run for run in sums[other]}
        if side != home:
            content.differences += [
                f"run {run.run_id} was deleted on the {other} side, but the {side} side still has its copy"
                for run in sums[side]
                if run.is_copy
                and run.started_at
                and run.moment not in copies
                and not was_cleaned(run, retentions[other])
            ]
        for run in sorted(
            (run for run in sums[side] if run.is_finished and not run.is_copy), key=lambda run: run.moment
        ):
            copy = copies.get(run.moment)
            if copy is None:
                if (
                    run.is_carried
                    and (is_whole or side == "new")
                    and not (other == home and was_cleaned(run, retentions[other]))
                ):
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
                parts = differing_parts(run, copy, retentions[side])
                if parts := [part for part in parts if part in differing_parts(copy, run, retentions[other])]:
                    content.differences.append(f"run {run.run_id} differs in its {' and '.join(parts)}")
    content.checksums = {side: f"{total % 2**64:016x}" for side, total in totals.items()}
    return content


def _is_older(copy: RunSum, original: RunSum) -> bool:
    """A copy that lost its newest row looks older, though nothing changed its original."""
    return original.written is not None and (copy.written is None or copy.written < original.written)
