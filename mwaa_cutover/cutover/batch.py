"""The hand-over: fence each group when it is idle, carry its delta, confirm, and release it.

Groups that are ready go in small batches, so a busy group holds up no other and the rate limit on pausing and
unpausing does not stretch anyone's dark time.
"""

from collections import Counter
from collections.abc import Iterable

from mwaa_cutover.cutover.copying import Copier
from mwaa_cutover.cutover.readiness import Decision, Patience, Step, before_fence, behind_fence
from mwaa_cutover.cutover.release import Opener
from mwaa_cutover.errors import LeaseLostError
from mwaa_cutover.model.links import Group
from mwaa_cutover.model.records import Look
from mwaa_cutover.progress import counted, some
from mwaa_cutover.sides.pair import Direction, Pair
from mwaa_cutover.state.journal import Move
from mwaa_cutover.waiting import in_parallel, pause

BATCH_DAGS = 10
ATTEMPTS = 3
_LOOK_EVERY_SECONDS = 0.3


class Handover:
    def __init__(self, pair: Pair, direction: Direction, wave: str, copier: Copier, opener: Opener) -> None:
        self._pair, self._source, self._target = pair, direction.source, direction.target
        self._wave, self._copier, self._opener = wave, copier, opener
        self._waiting: list[Group] = []
        self._fenced: list[Group] = []
        self._tried_out: set[str] = set()  # DAGs with runs on the target that the source has never been given
        self._just_copied: list[Group] = []
        self._copied: set[Group] = set()
        self._failures: Counter[Group] = Counter()
        self.reasons: dict[str, str] = {}  # why each DAG has not moved yet

    def run(self, groups: list[Group], patience: Patience) -> None:
        self._waiting = list(groups)
        total = len(_ids(groups))
        if self._target.side == "new":
            self._tried_out = (
                self._target.agent.first_own_runs(_ids(groups)).keys() - self._pair.checkpoints("new").keys()
            )
        while self._waiting or self._fenced:
            try:
                has_acted = self._step(patience)
                self._opener.tend()
            except LeaseLostError:
                raise
            except Exception as error:
                self._recover_from(error)
                continue
            if not has_acted:
                left = _ids(self._waiting + self._fenced)
                waits_for = self.reasons.get(left[0], "") if left else ""
                self._pair.progress.status(
                    f"{total - len(left)} of {counted(total, 'DAG')} done; waiting for {waits_for}"
                )
                pause(_LOOK_EVERY_SECONDS)
        self._opener.tend_to_the_end()

    def _step(self, patience: Patience) -> bool:
        """One look at the source, and what follows from it. False if there was only waiting to do."""
        if self._fenced:
            look = self._look(self._fenced)
            running = {dag_id for dag_id in look.dags if self._move(dag_id).was_running}
            steps = self._sort(
                {
                    g: behind_fence({d: look.dags[d] for d in g.dag_ids}, running, look.at, patience)
                    for g in self._fenced
                }
            )
            self._put_back(steps[Step.REOPEN])
            if steps[Step.CARRY]:
                self._carry(steps[Step.CARRY], look)
            if steps[Step.REOPEN] or steps[Step.CARRY]:
                return True
        for group in [it for it in self._waiting if self._source.airflow.unpauses_in_doubt.intersection(it.dag_ids)]:
            # It could start the source again after the move, beside the target.
            self.reasons |= dict.fromkeys(group.dag_ids, "an unpause that timed out may yet arrive; wait two minutes")
            self._waiting.remove(group)
        if not self._waiting:
            return False
        look = self._look(self._waiting)
        steps = self._sort(
            {g: before_fence({d: look.dags[d] for d in g.dag_ids}, look.at, patience) for g in self._waiting}
        )
        self._waiting = [group for group in self._waiting if group not in steps[Step.GIVE_UP]]
        # The delta reads only the latest runs' tasks, so a change to an older one must be copied just before the
        # fence. A group that is always busy again by then goes without, once half its time is over.
        is_late = look.at >= patience.avoids_ticks_until
        fresh = [
            group for group in steps[Step.FENCE] if group in self._just_copied or (is_late and group in self._copied)
        ]
        just_copied, self._just_copied = self._just_copied, []
        if fresh:
            if not set(fresh) <= set(just_copied):
                self._check_target()
            self._fence(self._batch(fresh, look), look)
        elif steps[Step.FENCE]:
            batch = self._batch(steps[Step.FENCE], look)
            self._check_target()
            self._copier.catch_up(_ids(batch))
            # Waiting for the rate limit now costs no dark time.
            self._source.airflow.wait_for_full_allowance()
            self._target.airflow.wait_for_full_allowance()
            self._just_copied = batch
            self._copied.update(batch)
        return bool(steps[Step.FENCE])

    def _check_target(self) -> None:
        if parts := self._target.airflow.unhealthy_parts():
            raise _TargetUnwellError(f"The {' and '.join(parts)} of {self._target.name} stopped being healthy.")

    def _fence(self, groups: list[Group], look: Look) -> None:
        self._waiting = [group for group in self._waiting if group not in groups]
        self._fenced += groups
        with self._pair.journal.change() as journal:
            for dag_id, turn in (turn for group in groups for turn in group.turns):
                move = Move(
                    wave=self._wave,
                    by=self._pair.account.caller,
                    source=self._source.side,
                    home=self._source.side,
                    stage="fenced",
                    was_running=not look.dags[dag_id].paused or dag_id in self._source.airflow.pauses_in_doubt,
                    turn=turn,
                    paused_at=look.at,
                    due=look.dags[dag_id].due,
                )
                journal.moves.setdefault(dag_id, []).append(move)
        # Each pause flag is on record now, so whatever happens next, any machine can restore it.
        producers_first = [dag_id for dag_id in reversed(_ids(groups)) if not look.dags[dag_id].paused]
        in_parallel(lambda dag_id: self._source.airflow.set_paused(dag_id, True), producers_first)

    def _carry(self, groups: list[Group], look: Look) -> None:
        # The groups are paused and still, so the source will make nothing more for them.
        dag_ids = _ids(groups)
        checkpoints = self._copier.checkpoints(dag_ids)
        # With catchup off, the next run moves with the clock; the one from before the pause is the first owed.
        due = {d: look.dags[d].due if look.dags[d].catchup else self._move(d).due for d in dag_ids}
        exported, imported = self._copier.carry(dag_ids, with_settings=True, handing_over=due)

        # The target has all their history and would go on from it. That holds only if no one has touched the source.
        fingerprints, after = self._source.agent.fingerprints(checkpoints), self._source.agent.look(dag_ids)
        moved: list[Group] = []
        for group in groups:
            problems = [f"{d}: {imported.unconfirmed[d]}" for d in group.dag_ids if d in imported.unconfirmed] or [
                f"{d}: it changed on the source during the move"
                for d in group.dag_ids
                if fingerprints[d] != exported.fingerprints[d] or not after.dags[d].paused
            ]
            if problems:
                self.reasons |= dict.fromkeys(group.dag_ids, problems[0])
                self._failures[group] += 1
            else:
                moved.append(group)

        self._pair.checkpoints(self._target.side).update(
            dict.fromkeys(set(_ids(moved)) - self._tried_out, imported.checkpoint)
        )
        self._opener.open(_ids(moved), self._target.side)
        self._fenced = [group for group in self._fenced if group not in moved]
        self._put_back([group for group in groups if group not in moved])
        for group in moved:
            dark = [seconds for dag_id in group.dag_ids if (seconds := self._move(dag_id).dark_seconds)]
            how = f"dark for {max(dark):.1f} s" if dark else "paused, as its owner left it"
            self._pair.progress.say(f"Moved {some(group.dag_ids)} to {self._target.name}, {how}")

    def _put_back(self, groups: list[Group]) -> None:
        self._opener.open(_ids(groups), self._source.side)
        self._fenced = [group for group in self._fenced if group not in groups]
        self._waiting += [group for group in groups if self._failures[group] < ATTEMPTS]

    def _recover_from(self, error: Exception) -> None:
        """Do what a fresh command would, then try the groups again, each alone."""
        self._pair.progress.say(str(error))
        affected, self._fenced = self._fenced, []
        self.reasons |= dict.fromkeys(_ids(affected or self._waiting), str(error).rstrip("."))
        self._failures.update(affected or self._waiting)
        self._opener.resume(self._wave)
        stayed = [group for group in affected if not all(map(self._has_moved, group.dag_ids))]
        self._waiting = [group for group in self._waiting + stayed if self._failures[group] < ATTEMPTS]
        if not (affected or self._waiting):
            raise error
        pause(5 if isinstance(error, _TargetUnwellError) else 0)
        if self._waiting:
            self._pair.on_both(lambda environment: environment.agent.stand_by())

    def _has_moved(self, dag_id: str) -> bool:
        move = self._pair.journal.entries.last_move(dag_id)
        return move is not None and move.home == self._target.side

    def _batch(self, ready: list[Group], look: Look) -> list[Group]:
        """Those whose next tick is nearest go first: they have the fewest chances."""
        never = look.at.max.replace(tzinfo=look.at.tzinfo)
        ready = sorted(
            ready, key=lambda g: min(due.run_after if (due := look.dags[d].due) else never for d in g.dag_ids)
        )
        batch = ready[:1]
        for group in ready[1:]:
            if not (self._failures[batch[0]] or self._failures[group]) and len(_ids([*batch, group])) <= BATCH_DAGS:
                batch.append(group)
        return batch

    def _look(self, groups: list[Group]) -> Look:
        look = self._source.agent.look(_ids(groups))
        self._source.take_its_time(look.at)
        return look

    def _sort(self, decisions: dict[Group, Decision]) -> dict[Step, list[Group]]:
        for group, decision in decisions.items():
            if decision.why:
                self.reasons |= dict.fromkeys(group.dag_ids, decision.why)
        return {step: [group for group, decision in decisions.items() if decision.step is step] for step in Step}

    def _move(self, dag_id: str) -> Move:
        return self._pair.journal.entries.moves[dag_id][-1]


class _TargetUnwellError(Exception):
    pass


def _ids(groups: Iterable[Group]) -> list[str]:
    return [dag_id for group in groups for dag_id in group.dag_ids]
