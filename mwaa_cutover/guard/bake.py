"""`verify --bake`: wait for a wave's first runs on the new side, and judge them."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from mwaa_cutover.airflow_api.records import Records
from mwaa_cutover.config import Wave
from mwaa_cutover.errors import CutoverError, Exit, RefusedError
from mwaa_cutover.guard.comparison import Baked, BakeVerdict, compare_with_past
from mwaa_cutover.model.ownership import owner, running_on
from mwaa_cutover.model.proven import is_since
from mwaa_cutover.model.records import FINISHED
from mwaa_cutover.model.selection import select, users_dags
from mwaa_cutover.progress import some, spoken
from mwaa_cutover.proof.verify import Ledger, read_histories, verify
from mwaa_cutover.sides.migration import Migration
from mwaa_cutover.sides.pair import Pair
from mwaa_cutover.sides.side import api_of

_LONGEST_PAUSE_SECONDS = 30


@dataclass(frozen=True)
class BakedLedger(Ledger):
    bake: dict[str, Baked] = field(default_factory=dict)

    @property
    def exit_code(self) -> Exit:
        if _with(self.bake, "failed"):
            return super().exit_code or Exit.REFUSED
        return super().exit_code or (Exit.PARTLY_DONE if _with(self.bake, "not yet proven") else Exit.DONE)


def bake(migration: Migration, wave: Wave, period: timedelta) -> BakedLedger:
    """The period counts from the wave's move, so the command can be started late, or again."""
    try:
        return _bake(migration, wave, period)
    except RefusedError as error:
        # To a pipeline, the exit code of a refusal would mean that the bake has failed.
        raise CutoverError(f"There is no verdict. {error}") from None


def _bake(migration: Migration, wave: Wave, period: timedelta) -> BakedLedger:
    while True:
        with migration.reading() as pair:
            looked_at = pair.clock.now()
            judged, moved_at = _judge(pair, wave)
            waiting = [dag_id for dag_id in _with(judged, "not yet proven") if dag_id in moved_at]
            if _with(judged, "failed") or not waiting or looked_at >= (end := max(moved_at.values()) + period):
                return BakedLedger(**vars(verify(pair, wave)), bake=judged)
        # A new session, which starts no task of ours. Those must not hold a worker slot on each side for hours.
        with migration.reading() as pair:
            _wait_for_runs(pair, waiting, looked_at, end)


def _judge(pair: Pair, wave: Wave) -> tuple[dict[str, Baked], dict[str, datetime]]:
    pair.stand_by(pair.dags())
    pair.journal.reload()
    dags, journal = pair.dags(), pair.journal.entries
    judged = dict.fromkeys(select(wave, users_dags(dags, journal)), Baked("not yet proven", "it has not moved"))
    arrivals = {
        dag_id: move
        for dag_id in judged
        if (move := journal.last_arrival(dag_id)) and move.home == "new" == owner(dag_id, dags, journal)
    }
    pair.progress.status("Comparing the first runs with the past")
    histories = read_histories(pair, arrivals)
    for dag_id, move in arrivals.items():
        past, since = ([run for run in found[dag_id].runs if not run.is_copy] for found in histories.values())
        since = [run for run in since if (began := run.started_at or run.ended_at) and is_since(move, began)]
        found = compare_with_past(past, since, pair.clock.now())
        if found.verdict == "not yet proven" and not move.was_running and not running_on(dag_id, dags):
            found = replace(found, verdict="paused", why="its owner had paused it")
        judged[dag_id] = found
    return judged, {dag_id: move.unpaused_at or move.paused_at for dag_id, move in arrivals.items()}


def _wait_for_runs(pair: Pair, dag_ids: Collection[str], since: datetime, end: datetime) -> None:
    """Until each has finished a run, or one has failed."""
    records, waiting = Records(api_of(pair.new)), set(dag_ids)
    # The two clocks may be a second or two apart.
    ended_after = (since - timedelta(seconds=2)).isoformat()
    while waiting and (left := end - pair.clock.now()).total_seconds() > 0:
        pair.progress.status(f"Baking for up to {spoken(left)} more; waiting for {some(sorted(waiting), 3)}")
        waited = (pair.clock.now() - since).total_seconds()
        pair.clock.sleep(min(left.total_seconds(), 1 + waited / 10, _LONGEST_PAUSE_SECONDS))
        runs = records.runs(waiting, states=list(FINISHED), end_date_gte=ended_after)
        if any(run.state == "failed" for run in runs):
            return
        waiting -= {run.dag_id for run in runs}


def _with(judged: dict[str, Baked], verdict: BakeVerdict) -> list[str]:
    return [dag_id for dag_id, found in judged.items() if found.verdict == verdict]
