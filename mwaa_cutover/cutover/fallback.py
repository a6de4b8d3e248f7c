"""A rollback must not wait for a new side that cannot run our task. It then reads that side's API instead."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime

from mwaa_cutover.aws.errors import SERVICE_ERRORS
from mwaa_cutover.errors import LeaseLostError
from mwaa_cutover.model.ownership import Ownership
from mwaa_cutover.sides.migration import Migration
from mwaa_cutover.sides.pair import Pair

PATIENCE_SECONDS = 20


@contextmanager
def by_what_answers(migration: Migration, pair: Pair, wave: str | None) -> Iterator[Pair]:
    """Without a wave, for `resolve`: a rollback may be waiting for that command, whichever side it writes to."""
    if not ((pair.session.is_going_back or wave is None) and (cause := _why_no_task(pair))):
        yield pair
        return
    journal = pair.journal.entries
    states = [Ownership.of(dag_id, {}, journal) for dag_id in journal.moves]
    arrivals = [it.arrival for it in states if it.arrival and it.arrival.wave == wave and it.arrival.home == "new"]
    # Without the journal's word on when DAGs arrived, everything since the beginning is read.
    since = min((move.paused_at for move in arrivals), default=datetime.fromtimestamp(0, UTC))
    pair.progress.say(f"{cause} Reading {pair.new.name} through its API instead.")
    pair.on_both(lambda side: side.close())
    with migration.open(replace(pair.session, fallback_since=since)) as by_api:
        yield by_api


def _why_no_task(pair: Pair) -> str | None:
    if problems := pair.new.problems(pair.new.dags()):
        return problems[0]
    pair.progress.status(f"Waiting for our task to start on {pair.new.name}")
    try:
        pair.new.stand_by(PATIENCE_SECONDS)
    except LeaseLostError:
        raise
    except SERVICE_ERRORS as error:
        return str(error)
    return None
