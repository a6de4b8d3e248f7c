"""`status`: who owns what, from the pause flags and the journal alone."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from mwaa_cutover.config import Wave
from mwaa_cutover.errors import Exit
from mwaa_cutover.model.moves import Stage
from mwaa_cutover.model.ownership import Owner, Ownership
from mwaa_cutover.model.selection import is_in, users_dags
from mwaa_cutover.sides.pair import Pair
from mwaa_cutover.state.lock import current_holder

# unknown: a forced rollback has started it on the old side, and has not yet paused it on the new.
State = Literal["running", "paused", "moving", "dark", "unknown"]


@dataclass(frozen=True)
class DagStatus:
    dag_id: str
    wave: str | None
    owner: Owner
    state: State
    is_on_new_side: bool
    moved_at: datetime | None
    dark_seconds: float | None
    finish_with: str | None = None  # the command, if its last move is unfinished

    @property
    def is_dark(self) -> bool:
        return self.state in ("dark", "unknown")


@dataclass(frozen=True)
class Status:
    lock: str | None
    dags: list[DagStatus]

    @property
    def exit_code(self) -> Exit:
        if any(dag.is_dark for dag in self.dags):
            return Exit.DARK
        return Exit.REFUSED if any(dag.owner == "both" for dag in self.dags) else Exit.DONE


def status(pair: Pair, wave: Wave | None) -> Status:
    holder = current_holder(pair.account.store)
    dags, journal, found = pair.dags(), pair.journal.entries, []
    for dag_id, dag in users_dags(dags, journal).items():
        if wave and not is_in(wave, dag):
            continue
        state = Ownership.of(dag_id, dags, journal)
        planned = next((each.name for each in pair.config.waves if is_in(each, dag)), None)
        found.append(
            DagStatus(
                dag_id,
                wave=move.wave if (move := state.unfinished or state.arrival) else planned,
                owner=state.owner,
                state=_state(state, holder.wave if holder else None),
                is_on_new_side=dag_id in dags["new"],
                moved_at=state.arrival.decided_at if state.arrival else None,
                dark_seconds=state.arrival.dark_seconds if state.arrival else None,
                finish_with=state.unfinished.finishing_command if state.unfinished else None,
            )
        )
    return Status(holder.description if holder else None, found)


def _state(dag: Ownership, moving_wave: str | None) -> State:
    if not dag.is_dark:
        return "running" if dag.running_on else "paused"
    if dag.is_moving_with(moving_wave):
        return "moving"
    return "unknown" if dag.moves[-1].stage is Stage.FORCED else "dark"
