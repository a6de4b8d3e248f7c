"""`status`: who owns what, from the pause flags and the journal alone."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from mwaa_cutover.config import Wave
from mwaa_cutover.errors import Exit
from mwaa_cutover.model.selection import Listings, Owner, is_in, owner, running_on, users_dags
from mwaa_cutover.sides.pair import Pair
from mwaa_cutover.state.lock import current_holder

State = Literal["running", "paused", "moving", "dark"]


@dataclass(frozen=True)
class DagStatus:
    dag_id: str
    wave: str | None
    owner: Owner
    state: State
    is_on_new_side: bool
    moved_at: datetime | None
    dark_seconds: float | None


@dataclass(frozen=True)
class Status:
    lock: str | None
    dags: list[DagStatus]

    @property
    def exit_code(self) -> Exit:
        if any(dag.state == "dark" for dag in self.dags):
            return Exit.DARK
        return Exit.REFUSED if any(dag.owner == "both" for dag in self.dags) else Exit.DONE


def status(pair: Pair, wave: Wave | None) -> Status:
    lock = current_holder(pair.account.store)
    dags = pair.dags()
    journal = pair.journal.entries
    found = []
    for dag_id, dag in users_dags(dags, journal).items():
        if wave and not is_in(wave, dag):
            continue
        arrival, last = journal.last_arrival(dag_id), journal.last_move(dag_id)
        planned = next((each.name for each in pair.config.waves if is_in(each, dag)), None)
        found.append(
            DagStatus(
                dag_id,
                wave=last.wave if last and last.stage != "done" else arrival.wave if arrival else planned,
                owner=owner(dag_id, dags, journal),
                state=_state(dag_id, dags, is_unfinished=bool(last and last.may_be_dark), is_locked=bool(lock)),
                is_on_new_side=dag_id in dags["new"],
                moved_at=arrival.opening_at if arrival else None,
                dark_seconds=arrival.dark_seconds if arrival else None,
            )
        )
    return Status(lock, found)


def _state(dag_id: str, dags: Listings, *, is_unfinished: bool, is_locked: bool) -> State:
    if running_on(dag_id, dags):
        return "running"
    if is_unfinished:
        return "moving" if is_locked else "dark"
    return "paused"
