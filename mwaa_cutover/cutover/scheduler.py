"""Which groups go next. Pure: it is told what was seen and done, and calls nothing.

Groups that are ready go in small batches. So a busy group holds up no other, and the rate limit on pausing and
unpausing does not stretch anyone's dark time.
"""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from enum import Enum, auto

from mwaa_cutover.cutover.readiness import Decision, Patience, Step, before_fence, behind_fence
from mwaa_cutover.model.links import Group, dags_of
from mwaa_cutover.model.records import Look

BATCH_DAGS = 10
ATTEMPTS = 3
_NEVER = datetime.max.replace(tzinfo=UTC)


class Phase(Enum):
    WAITING = auto()  # on the source as before
    FENCED = auto()  # paused on the source by us
    MOVED = auto()
    STAYED = auto()  # on the source as before, and this command will not try again


@dataclass(frozen=True)
class GroupState:
    phase: Phase = Phase.WAITING
    was_copied: bool = False  # by this command, after the copy ahead
    were_running: frozenset[str] = frozenset()  # its DAGs that the fence paused
    splits_runs_until: datetime | None = None  # set if its open runs are to travel
    failures: int = 0
    obstacle: Decision | None = None  # why it has not moved yet

    @property
    def why(self) -> str:
        return self.obstacle.why if self.obstacle else ""


@dataclass(frozen=True)
class Batch:
    groups: list[Group]
    needs_copy: bool = False


class Scheduler:
    def __init__(self, groups: Iterable[Group], patience: Patience) -> None:
        self.states = dict.fromkeys(groups, GroupState())
        self._patience = patience

    def groups(self, *phases: Phase, among: Iterable[Group] | None = None) -> list[Group]:
        return [group for group in (self.states if among is None else among) if self.states[group].phase in phases]

    @property
    def open_groups(self) -> list[Group]:
        return self.groups(Phase.FENCED) + self.groups(Phase.WAITING)

    # What to do, given a look at the source.

    def next_batch(self, look: Look) -> Batch | None:
        # A group stays fenced between batches only while its last task ends. It is dark, so it goes first.
        if fenced := [it for it in self.groups(Phase.FENCED) if self._decide(it, look) is not Step.WAIT]:
            return Batch(fenced)
        ready = self.to_fence(self.states, look)
        # A copy just before the fence keeps the pause short, and spares the group a second one if history has changed.
        # A group that is always busy again by then goes without, once half its time is over.
        is_late = look.at >= self._patience.avoids_ticks_until or self._patience.may_hurry(look.at)
        if copied := [group for group in ready if is_late and self.states[group].was_copied]:
            return Batch(self._fill_batch(copied, look))
        return Batch(self._fill_batch(ready, look), needs_copy=True) if ready else None

    def to_fence(self, groups: Iterable[Group], look: Look) -> list[Group]:
        return [it for it in self.groups(Phase.WAITING, among=groups) if self._decide(it, look) is Step.FENCE]

    def sort_fenced(self, groups: Iterable[Group], look: Look) -> dict[Step, list[Group]]:
        steps = {group: self._decide(group, look) for group in self.groups(Phase.FENCED, among=groups)}
        return {step: [group for group in steps if steps[group] is step] for step in Step}

    # What was done.

    def record_copied(self, groups: Iterable[Group]) -> None:
        self.states |= {group: replace(self.states[group], was_copied=True) for group in groups}

    def record_fenced(self, groups: Iterable[Group], were_running: Collection[str]) -> None:
        for group in groups:
            running = frozenset(dag_id for dag_id in group.dag_ids if dag_id in were_running)
            self.states[group] = replace(self.states[group], phase=Phase.FENCED, were_running=running)

    def record_moved(self, groups: Iterable[Group]) -> None:
        self.states |= {group: replace(self.states[group], phase=Phase.MOVED, obstacle=None) for group in groups}

    def record_put_back(self, groups: Iterable[Group]) -> None:
        for group in groups:
            state = self.states[group]
            self.states[group] = replace(state, phase=Phase.WAITING if state.failures < ATTEMPTS else Phase.STAYED)

    def record_failure(self, groups: Iterable[Group], why: str) -> None:
        """From now on each goes in a batch of its own, so that it cannot fail others."""
        for group in groups:
            state = self.states[group]
            self.states[group] = replace(
                state, failures=state.failures + 1, was_copied=False, obstacle=Decision(Step.PUT_BACK, why)
            )

    def give_up_on(self, is_unsafe: Callable[[str], bool], why: str) -> None:
        for group in self.groups(Phase.WAITING):
            if any(map(is_unsafe, group.dag_ids)):
                self.states[group] = replace(
                    self.states[group], phase=Phase.STAYED, obstacle=Decision(Step.GIVE_UP, why)
                )

    def _decide(self, group: Group, look: Look) -> Step:
        state = self.states[group]
        is_fenced = state.phase is Phase.FENCED
        dags = {dag_id: look.dags[dag_id] for dag_id in group.dag_ids if dag_id in look.dags}
        if unread := [dag_id for dag_id in group.dag_ids if dag_id not in dags]:
            why = f"{unread[0]}: it can no longer be read on the source"
            decision = Decision(Step.PUT_BACK if is_fenced else Step.GIVE_UP, why)
        elif is_fenced:
            decision = behind_fence(dags, state.were_running, state.splits_runs_until, look.at, self._patience)
        else:
            decision = before_fence(dags, look.at, self._patience)
            state = self.states[group] = replace(state, splits_runs_until=decision.splits_runs_until)
        if decision.why:
            phase = Phase.STAYED if decision.step is Step.GIVE_UP else state.phase
            self.states[group] = replace(state, phase=phase, obstacle=decision)
        return decision.step

    def _fill_batch(self, ready: list[Group], look: Look) -> list[Group]:
        def next_tick(group: Group) -> datetime:
            return min(due.run_after if (due := look.dags[dag_id].due) else _NEVER for dag_id in group.dag_ids)

        # Those whose next tick is nearest go first, because they have the fewest chances.
        first, *others = sorted(ready, key=next_tick)
        batch = [first]
        for group in () if self.states[first].failures else others:
            if not self.states[group].failures and len(dags_of([*batch, group])) <= BATCH_DAGS:
                batch.append(group)
        return batch
