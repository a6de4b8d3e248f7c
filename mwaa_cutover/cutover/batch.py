"""Move one batch of groups: copy, fence, carry, confirm, release, settle."""

from collections.abc import Mapping

from mwaa_cutover.cutover.copying import Carried, Copier
from mwaa_cutover.cutover.plan.plan import Plan
from mwaa_cutover.cutover.proving import Prover
from mwaa_cutover.cutover.readiness import Step
from mwaa_cutover.cutover.release import release, settle
from mwaa_cutover.cutover.request import Request
from mwaa_cutover.cutover.scheduler import Batch, Phase, Scheduler
from mwaa_cutover.cutover.source_view import SourceView
from mwaa_cutover.errors import CutoverError
from mwaa_cutover.model.links import Group, dags_of
from mwaa_cutover.model.moves import Move, Stage
from mwaa_cutover.model.records import Look
from mwaa_cutover.progress import some
from mwaa_cutover.proof.settings import conflict_problems
from mwaa_cutover.sides.pair import Pair
from mwaa_cutover.waiting import in_parallel, together


class TargetUnwellError(CutoverError):
    pass


class BatchMover:
    def __init__(
        self, pair: Pair, request: Request, plan: Plan, scheduler: Scheduler, copier: Copier, prover: Prover
    ) -> None:
        self._pair, self._source, self._target = pair, pair.source, pair.target
        self._request, self._wave, self._scheduler, self._copier = request, plan.wave, scheduler, copier
        self._prover, self._settings_used = prover, plan.settings_used
        self._planned = {dag.dag_id: dag for dag in plan.dags}
        self._view = SourceView(pair, request, plan)

    def look_at_open_groups(self) -> Look:
        return self._view.look(dags_of(self._scheduler.open_groups))

    def move(self, batch: Batch) -> None:
        """If this raises or is killed at any line, `recover` finds in the journal what to finish or undo."""
        self._copy(batch)
        # The target is healthy, and its history of these DAGs equals the source's, but for the last few seconds.

        self._fence(batch.groups)
        # The groups that were still idle are paused, and the journal says which of their DAGs had been running.

        look, still = self._look_again(batch.groups)
        # A group into which a run slipped is running again. In the still ones, no task runs or waits on the source.

        if still:
            carried = self._carry(still, look)
            # The target has all their history and settings, and has worked out the next run of each DAG.

            confirmed = self._confirm(still, carried)
            # For these groups, that is the run which the source would have made, and no one has changed the source.

            self._release(confirmed, carried, look)
            self._put_back([group for group in still if group not in confirmed])
            # Each DAG that was running is running again, on one side.

        self._copier.erase_bundles()
        settle(self._pair, self._wave)
        # The ticks and dataset events that fell in the pause have their runs.

    def _copy(self, batch: Batch) -> None:
        if self._scheduler.groups(Phase.WAITING, among=batch.groups) and (parts := self._target.unhealthy_parts()):
            raise TargetUnwellError(f"The {' and '.join(parts)} of {self._target.name} stopped being healthy.")
        if batch.needs_copy:
            self._prover.catch_up(dags_of(batch.groups))
            self._scheduler.record_copied(batch.groups)
            # A difference that cannot be repaired must not keep a DAG on a broken new side.
            for dag_id, why in () if self._pair.session.is_going_back else self._prover.unequal.items():
                self._scheduler.give_up_on(dag_id.__eq__, f"{dag_id}: {why}")
            # Waiting for the rate limit now costs no dark time.
            self._source.wait_for_rate_limit()
            self._target.wait_for_rate_limit()

    def _fence(self, groups: list[Group]) -> None:
        if not (waiting := self._scheduler.groups(Phase.WAITING, among=groups)):
            return
        look = self._view.look(dags_of(waiting))
        if not (idle := self._scheduler.to_fence(waiting, look)):
            return
        moves = {dag_id: self._new_move(dag_id, turn, look) for group in idle for dag_id, turn in group.turns}
        self._scheduler.record_fenced(idle, [dag_id for dag_id, move in moves.items() if move.was_running])
        self._journal_the_fence(moves)
        # Each pause flag is on record, so whatever happens next, any machine can restore it.
        producers_first = [dag_id for dag_id in reversed(moves) if not look.dags[dag_id].paused]
        together(
            lambda: in_parallel(self._view.pause, producers_first), lambda: self._prover.check(self._target, moves)
        )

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
            timetable=dag.timetable,
        )

    def _journal_the_fence(self, moves: Mapping[str, Move]) -> None:
        with self._pair.journal.change() as journal:
            for dag_id, move in moves.items():
                if earlier := journal.last_move(dag_id):
                    earlier.stage = Stage.DONE  # it was put back, and may still have been settling
                journal.moves.setdefault(dag_id, []).append(move)

    def _look_again(self, groups: list[Group]) -> tuple[Look, list[Group]]:
        fenced = self._scheduler.groups(Phase.FENCED, among=groups)
        if not fenced:
            return Look(self._pair.clock.now(), {}), []
        look = self._view.look(dags_of(fenced))
        steps = self._scheduler.sort_fenced(fenced, look)
        self._put_back(steps[Step.PUT_BACK])
        if resuming := dags_of(steps[Step.RESUME_TASKS]):
            self._view.resume_deferred_tasks(resuming, look)
        if stopping := dags_of(steps[Step.STOP_TASKS]):
            with self._pair.journal.change() as journal:
                for move in journal.last_moves(stopping).values():
                    move.stops_tasks = True
            self._view.stop_waiting_tasks(stopping, look)
        # Groups whose tasks were just resumed or stopped stay fenced. The next look shows whether they are still.
        return look, steps[Step.CARRY]

    def _carry(self, groups: list[Group], look: Look) -> Carried:
        moves = self._pair.journal.entries.last_moves(dags_of(groups))
        # With catchup off the next run moves with the clock, so the one from before the pause is the first to make.
        due = {dag_id: look.dags[dag_id].due if look.dags[dag_id].catchup else it.due for dag_id, it in moves.items()}
        own_schedule = [dag_id for dag_id in due if self._planned[dag_id].has_own_schedule]
        # Side by side, so that reading a long history adds less to the dark time.
        _, carried = together(
            lambda: self._prover.check(self._source, due), lambda: self._copier.hand_over(due, own_schedule)
        )
        return carried

    def _confirm(self, groups: list[Group], carried: Carried) -> list[Group]:
        dag_ids = dags_of(groups)
        fingerprints, look = together(
            lambda: self._source.fingerprints(carried.since), lambda: self._view.look(dag_ids)
        )
        problems = {
            dag_id: "it changed on the source during the move"
            for dag_id in dag_ids
            if fingerprints[dag_id] != carried.exported.fingerprints[dag_id]
            or not (dag_id in look.dags and look.dags[dag_id].paused)
        }
        problems |= dict.fromkeys(self._prover.doubted, "its history was changed during the move")
        problems |= carried.imported.unconfirmed
        for dag_id in dag_ids:
            for problem in conflict_problems(carried.imported.settings.conflicts, self._settings_used, [dag_id]):
                problems[dag_id] = problem
        if not self._request.ok_to_run_twice:
            problems |= {d: f"{why}; --ok-to-run-twice goes without" for d, why in carried.exported.incomplete.items()}
        confirmed = []
        for group in groups:
            if failed := [dag_id for dag_id in group.dag_ids if dag_id in problems]:
                self._scheduler.record_failure([group], f"{failed[0]}: {problems[failed[0]]}")
            else:
                confirmed.append(group)
        return confirmed

    def _release(self, groups: list[Group], carried: Carried, look: Look) -> None:
        dag_ids, journal = dags_of(groups), self._pair.journal.entries
        # The journal's entry for the release stores these changes too.
        self._copier.record_arrival(dag_ids, carried)
        for dag_id, move in journal.last_moves(dag_ids).items():
            move.due = carried.imported.due.get(dag_id, move.due)
            # Not before now: put back, it would start on the new side without its history.
            move.was_running |= self._planned[dag_id].was_deleted
            if self._planned[dag_id].was_deleted:
                journal.forget_copies(dag_id)
        release(self._pair, dag_ids, self._target)
        self._scheduler.record_moved(groups)
        if split := [dag_id for dag_id in dag_ids if look.dags[dag_id].open_run]:
            self._source.leave_runs(split)
        for group in groups:
            moves = self._pair.journal.entries.last_moves(group.dag_ids).values()
            dark = [move.dark_seconds for move in moves if move.dark_seconds is not None]
            how = f"dark for {max(dark):.1f} s" if dark else "paused, as its owner left it"
            self._pair.progress.say(f"Moved {some(group.dag_ids)} to {self._target.name}, {how}")

    def _put_back(self, groups: list[Group]) -> None:
        release(self._pair, dags_of(groups), self._source)
        self._scheduler.record_put_back(groups)
