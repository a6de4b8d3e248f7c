"""Move one batch of groups: copy, fence, carry, confirm, release, settle."""

from collections.abc import Mapping

from mwaa_cutover.cutover.copying import Carried, Copier
from mwaa_cutover.cutover.release import release, settle
from mwaa_cutover.cutover.scheduler import Batch, Phase, Scheduler
from mwaa_cutover.errors import CutoverError
from mwaa_cutover.model.links import Group, dags_of
from mwaa_cutover.model.moves import Move, Stage
from mwaa_cutover.model.records import Look
from mwaa_cutover.progress import some
from mwaa_cutover.sides.pair import Pair
from mwaa_cutover.waiting import in_parallel


class TargetUnwellError(CutoverError):
    pass


class BatchMover:
    def __init__(self, pair: Pair, wave: str, scheduler: Scheduler, copier: Copier) -> None:
        self._pair, self._source, self._target = pair, pair.source, pair.target
        self._wave, self._scheduler, self._copier = wave, scheduler, copier

    def move(self, batch: Batch) -> None:
        """If this raises or is killed at any line, `recover` finds in the journal what to finish or undo."""
        self._copy(batch)
        # The target is healthy, and lacks only the last few seconds of these DAGs' history.

        self._fence(batch.groups)
        # The groups that were still idle are paused, and the journal says which of their DAGs had been running.

        look, still = self._look_again(batch.groups)
        # A group into which a run slipped before the pause is running again. For the rest, the source will do no more.

        if still:
            carried = self._carry(still, look)
            # The target has all their history and settings, and has worked out the next run of each DAG.

            confirmed = self._confirm(still, carried)
            # For these groups, that is the run which the source would have made, and no one has changed the source.

            self._release(confirmed, carried)
            self._put_back([group for group in still if group not in confirmed])
            # Each DAG that was running is running again, on one side.

        settle(self._pair, self._wave)
        # The ticks and dataset events that fell in the pause have their runs.

    def _copy(self, batch: Batch) -> None:
        if self._scheduler.groups(Phase.WAITING, among=batch.groups) and (parts := self._target.unhealthy_parts()):
            raise TargetUnwellError(f"The {' and '.join(parts)} of {self._target.name} stopped being healthy.")
        if batch.needs_copy:
            self._copier.catch_up(dags_of(batch.groups))
            self._scheduler.record_copied(batch.groups)
            # Waiting for the rate limit now costs no dark time.
            self._source.wait_for_rate_limit()
            self._target.wait_for_rate_limit()

    def _fence(self, groups: list[Group]) -> None:
        if not (waiting := self._scheduler.groups(Phase.WAITING, among=groups)):
            return
        look = self._source.look(dags_of(waiting))
        if not (idle := self._scheduler.to_fence(waiting, look)):
            return
        moves = {dag_id: self._new_move(dag_id, turn, look) for group in idle for dag_id, turn in group.turns}
        self._scheduler.record_fenced(idle, [dag_id for dag_id, move in moves.items() if move.was_running])
        self._journal_the_fence(moves)
        # Each pause flag is on record, so whatever happens next, any machine can restore it.
        producers_first = [dag_id for dag_id in reversed(moves) if not look.dags[dag_id].paused]
        in_parallel(lambda dag_id: self._source.set_paused(dag_id, True), producers_first)

    def _new_move(self, dag_id: str, turn: int, look: Look) -> Move:
        dag = look.dags[dag_id]
        return Move(
            wave=self._wave,
            by=self._pair.account.caller,
            source=self._source.which,
            home=self._source.which,
            stage=Stage.FENCED,
            # A pause of ours that arrives late must not pass for the owner's.
            was_running=not dag.paused or self._source.may_yet_become(dag_id, paused=True),
            turn=turn,
            paused_at=look.at,
            due=dag.due,
        )

    def _journal_the_fence(self, moves: Mapping[str, Move]) -> None:
        with self._pair.journal.change() as journal:
            for dag_id, move in moves.items():
                journal.moves.setdefault(dag_id, []).append(move)

    def _look_again(self, groups: list[Group]) -> tuple[Look, list[Group]]:
        fenced = self._scheduler.groups(Phase.FENCED, among=groups)
        look = self._source.look(dags_of(fenced)) if fenced else Look(self._pair.clock.now(), {})
        still, disturbed = self._scheduler.to_carry_and_to_put_back(fenced, look)
        self._put_back(disturbed)
        return look, still

    def _carry(self, groups: list[Group], look: Look) -> Carried:
        moves = self._pair.journal.entries.last_moves(dags_of(groups))
        # With catchup off the next run moves with the clock, so the one from before the pause is the first to make.
        due = {dag_id: look.dags[dag_id].due if look.dags[dag_id].catchup else it.due for dag_id, it in moves.items()}
        return self._copier.hand_over(due)

    def _confirm(self, groups: list[Group], carried: Carried) -> list[Group]:
        dag_ids = dags_of(groups)
        fingerprints, look = self._source.fingerprints(carried.since), self._source.look(dag_ids)
        problems = {
            dag_id: "it changed on the source during the move"
            for dag_id in dag_ids
            if fingerprints[dag_id] != carried.exported.fingerprints[dag_id]
            or not (dag_id in look.dags and look.dags[dag_id].paused)
        } | carried.imported.unconfirmed
        confirmed = []
        for group in groups:
            if failed := [dag_id for dag_id in group.dag_ids if dag_id in problems]:
                self._scheduler.record_failure([group], f"{failed[0]}: {problems[failed[0]]}")
            else:
                confirmed.append(group)
        return confirmed

    def _release(self, groups: list[Group], carried: Carried) -> None:
        self._copier.record_arrival(dags_of(groups), carried)
        release(self._pair, dags_of(groups), self._target)
        self._scheduler.record_moved(groups)
        for group in groups:
            moves = self._pair.journal.entries.last_moves(group.dag_ids).values()
            dark = [move.dark_seconds for move in moves if move.dark_seconds is not None]
            how = f"dark for {max(dark):.1f} s" if dark else "paused, as its owner left it"
            self._pair.progress.say(f"Moved {some(group.dag_ids)} to {self._target.name}, {how}")

    def _put_back(self, groups: list[Group]) -> None:
        release(self._pair, dags_of(groups), self._source)
        self._scheduler.record_put_back(groups)
