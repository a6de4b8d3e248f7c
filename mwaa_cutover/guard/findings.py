"""What is wrong with a pair, from what was observed. Pure."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from mwaa_cutover.config import Config
from mwaa_cutover.model.moves import Entries
from mwaa_cutover.model.ownership import Listings, Ownership
from mwaa_cutover.model.selection import is_in, users_dags
from mwaa_cutover.progress import counted
from mwaa_cutover.proof.ledger import FAULTS
from mwaa_cutover.proof.verify import Ledger

Kind = Literal["dark", "both", "neither", "unfinished", "unwell", "doubled", "missed", "stray", "failing", "unplanned"]
# These go on doing harm, so they cannot be accepted.
URGENT: tuple[Kind, ...] = ("dark", "both", "unfinished", "unwell")


@dataclass(frozen=True)
class WatchFinding:
    kind: Kind
    dag_id: str | None
    message: str
    at: datetime | None = None

    @property
    def key(self) -> str:
        return f"{self.kind} {self.dag_id} {self.at.astimezone(UTC).isoformat() if self.at else ''}".strip()


def ownership_findings(config: Config, dags: Listings, journal: Entries) -> Iterator[WatchFinding]:
    for dag_id in sorted(users_dags(dags, journal).keys() | journal.moves.keys()):
        state = Ownership.of(dag_id, dags, journal)
        if state.owner == "both":
            yield WatchFinding("both", dag_id, "It is unpaused on both sides. Pause it on one now.")
        if state.unfinished:
            message = f"Its move did not finish. Run `{state.unfinished.finishing_command}` now."
            yield WatchFinding("dark" if state.is_dark else "unfinished", dag_id, message)
        elif state.has_stopped and not config.retirement.writes_off(dag_id):
            move = state.moves[-1]
            how = "paused" if dag_id in dags[move.home] else "missing, or has an import error,"
            message = f"It ran before its move, and is {how} on the {move.home} side now."
            yield WatchFinding("neither", dag_id, message, move.paused_at)


def unplanned_dags(config: Config, dags: Listings, journal: Entries) -> Iterator[WatchFinding]:
    if journal.known_dags is None:
        return
    begun = {move.wave for moves in journal.moves.values() for move in moves}
    expected = {*journal.known_dags, *journal.moves}
    expected.update(dag_id for wave in config.waves if wave.name not in begun for dag_id in wave.dags)
    for dag_id, dag in users_dags(dags, journal).items():
        if dag_id not in expected and not config.retirement.writes_off(dag_id):
            waves = [wave.name for wave in config.waves if is_in(wave, dag)]
            if coming := [name for name in waves if name not in begun]:
                fate = f'It would move with wave "{coming[0]}".'
            else:
                fate = f'Wave "{waves[0]}" has moved without it.' if waves else "No wave takes it."
            yield WatchFinding("unplanned", dag_id, f"It appeared on the old side after the migration began. {fate}")


def ledger_findings(ledger: Ledger) -> Iterator[WatchFinding]:
    for dag in ledger.dags:
        if dag.failing:
            since = dag.failing[0].started_at.astimezone(UTC)
            message = f"It has begun to fail on the new side: {counted(len(dag.failing), 'run')} in a row, since "
            yield WatchFinding("failing", dag.dag_id, f"{message}{since:%Y-%m-%d %H:%M:%S}.", since)
        for line in dag.lines:
            what = f"The {line.kind} of {line.at.astimezone(UTC):%Y-%m-%d %H:%M:%S}"
            detail = f" ({line.detail})" if line.detail else ""
            if line.verdict == "stray":
                sent = (
                    f"A trigger, {line.detail}."
                    if line.kind != "event"
                    else f"{what}{detail} reached the {line.sides[0]} side. Post it again on the other."
                )
                yield WatchFinding("stray", dag.dag_id, sent, line.at)
            elif line.verdict == "doubled":
                yield WatchFinding("doubled", dag.dag_id, f"{what} ran twice{detail}.", line.at)
            elif line.verdict in FAULTS:
                yield WatchFinding("missed", dag.dag_id, f"{what} did not run{detail}.", line.at)
