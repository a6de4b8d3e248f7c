"""Move a wave's groups batch by batch, and try again after an error."""

import logging

from mwaa_cutover.aws.errors import SERVICE_ERRORS
from mwaa_cutover.cutover.batch import BatchMover, TargetUnwellError
from mwaa_cutover.cutover.recover import recover
from mwaa_cutover.cutover.release import settle
from mwaa_cutover.cutover.scheduler import ATTEMPTS, Phase, Scheduler
from mwaa_cutover.errors import LeaseLostError
from mwaa_cutover.model.links import dags_of
from mwaa_cutover.progress import counted
from mwaa_cutover.sides.pair import Pair

log = logging.getLogger(__name__)

_LOOK_EVERY_SECONDS = 0.3
_UNWELL_SECONDS = 5


def hand_over(pair: Pair, wave: str, scheduler: Scheduler, mover: BatchMover) -> None:
    errors_in_a_row = 0
    while scheduler.open_groups:
        try:
            # Such an unpause could start the source again after the move, beside the target.
            scheduler.give_up_on(
                lambda dag_id: pair.source.may_yet_become(dag_id, paused=False),
                "an unpause that timed out may yet arrive; wait two minutes",
            )
            if batch := scheduler.next_batch(mover.look_at_open_groups()):
                log.debug("Next batch: %s", dags_of(batch.groups))
                mover.move(batch)
            else:
                settle(pair, wave)
                _wait(pair, scheduler)
            errors_in_a_row = 0
        except LeaseLostError:
            raise
        except SERVICE_ERRORS as error:
            # With no group fenced, the error is no one group's, and there is nothing to try differently.
            errors_in_a_row = 0 if scheduler.groups(Phase.FENCED) else errors_in_a_row + 1
            if errors_in_a_row == ATTEMPTS:
                raise
            _get_ready_to_retry(pair, wave, scheduler, error)


def _wait(pair: Pair, scheduler: Scheduler) -> None:
    if left := scheduler.open_groups:
        total = len(dags_of(scheduler.states))
        done = f"{total - len(dags_of(left))} of {counted(total, 'DAG')} done"
        pair.progress.status(f"{done}; waiting for {scheduler.states[left[0]].why}")
        pair.clock.sleep(_LOOK_EVERY_SECONDS)


def _get_ready_to_retry(pair: Pair, wave: str, scheduler: Scheduler, error: Exception) -> None:
    log.info("Recovering from: %s", error)
    pair.progress.say(str(error))
    fenced = scheduler.groups(Phase.FENCED)
    scheduler.record_failure(fenced, str(error).rstrip("."))
    recover(pair, wave)
    for group in fenced:
        moves = map(pair.journal.entries.last_move, group.dag_ids)
        has_moved = all(move and move.home == pair.target.which for move in moves)
        (scheduler.record_moved if has_moved else scheduler.record_put_back)([group])
    if isinstance(error, TargetUnwellError):
        pair.clock.sleep(_UNWELL_SECONDS)
    if scheduler.open_groups:
        pair.on_both(lambda side: side.stand_by())
