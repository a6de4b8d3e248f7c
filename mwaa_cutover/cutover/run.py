"""`run` and `rollback`: one protocol, with the sides swapped."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

from mwaa_cutover.aws.errors import SERVICE_ERRORS
from mwaa_cutover.cutover.batch import BatchMover
from mwaa_cutover.cutover.copying import Copier
from mwaa_cutover.cutover.failed_runs import failed_on_new, rerun
from mwaa_cutover.cutover.fallback import by_what_answers
from mwaa_cutover.cutover.forced import finish_forced_rollback
from mwaa_cutover.cutover.handover import hand_over
from mwaa_cutover.cutover.hooks import run_hooks
from mwaa_cutover.cutover.outcome import Outcome
from mwaa_cutover.cutover.plan.approval import Terms, drift, read_terms
from mwaa_cutover.cutover.plan.plan import Plan
from mwaa_cutover.cutover.plan.planner import deadline, make_plan, timing_problems
from mwaa_cutover.cutover.proving import Prover
from mwaa_cutover.cutover.readiness import Decision, Patience
from mwaa_cutover.cutover.recover import recover, undo_late_pauses
from mwaa_cutover.cutover.release import settle_to_the_end, stop_settling_on
from mwaa_cutover.cutover.request import Request
from mwaa_cutover.cutover.scheduler import Scheduler
from mwaa_cutover.errors import DarkError, LeaseLostError, RefusedError
from mwaa_cutover.model.moves import Stage
from mwaa_cutover.model.ownership import dark_dags
from mwaa_cutover.model.selection import users_dags
from mwaa_cutover.progress import some, spoken
from mwaa_cutover.proof.verify import make_ledger
from mwaa_cutover.sides.migration import Migration
from mwaa_cutover.sides.pair import Pair

log = logging.getLogger(__name__)

Approve = Callable[[Plan], None]  # it raises to say no
_RECOVERY_ATTEMPTS = 3
_FORESEEN = (*SERVICE_ERRORS, KeyboardInterrupt)


@contextmanager
def naming_dark_dags(migration: Migration, request: Request) -> Iterator[None]:
    """A command that fails while DAGs are dark, even by an earlier one's crash, must not look as if all were well."""
    try:
        yield
    except RefusedError:  # the lock's holder is at work on them
        raise
    except (Exception, KeyboardInterrupt) as error:
        if not (dark := dark_dags(migration.journal.entries, request.wave.name)):
            raise
        cause = _describe(error) if isinstance(error, _FORESEEN) else "The command failed."
        raise DarkError(
            f"{cause}\nDARK, or in an unknown state: {', '.join(dark)}. "
            f"Run `mwaa-cutover {request.command} --execute` again now, from any machine."
        ) from error


@contextmanager
def reading_for(migration: Migration, request: Request) -> Iterator[Pair]:
    """The session of a dry run."""
    with migration.reading(request.target) as pair, by_what_answers(migration, pair, request.wave.name) as answering:
        yield answering


def dry_run(pair: Pair, request: Request) -> Outcome:
    plan = make_plan(pair, request, pair.dags())
    # A dry run is usually made ahead of the window.
    plan.warnings += timing_problems(pair, request, len(plan.dags))
    return Outcome(plan, stayed={} if plan.problems else dict(plan.held))


def execute(migration: Migration, request: Request, approve: Approve) -> Outcome:
    agreed = _agree_then_wait(migration, request, approve)
    plan_hash = request.approved.hash if request.approved else None
    with migration.changing(request.command, request.target, wave=request.wave.name, plan=plan_hash) as pair:
        unfinished = migration.journal.entries.unfinished(request.wave.name)
        if unfinished:
            pair.progress.say(f"Finishing an earlier command's work on {some(unfinished)}")
        if pair.session.is_going_back and any(move.home == "old" for move in unfinished.values()):
            # What is dark on the old side does not wait while we find out how the new side is.
            recover(pair, request.wave.name, only_on_old=True)
        with by_what_answers(migration, pair, request.wave.name) as answering:
            return _WaveMove(answering, request, approve, agreed, list(unfinished)).run()


def _agree_then_wait(migration: Migration, request: Request, approve: Approve) -> Terms | None:
    """With --wait, the question is asked first, while someone is still there. Returns what they agreed to."""
    wave, clock = request.wave, migration.clock
    if not (request.wait and wave.window and clock.now() < wave.window.opens):
        return None
    if migration.journal.entries.unfinished(wave.name):
        return None
    with migration.reading(request.target) as pair:
        plan = dry_run(pair, request).plan
        if plan.problems:
            raise RefusedError("\n".join([*plan.problems, "Nothing was changed."]))
        agreed = read_terms(pair, wave, plan.facts())
    approve(plan)
    while (left := wave.window.opens - clock.now()).total_seconds() > 0:
        migration.progress.status(f"Waiting {spoken(left)} for the window")
        clock.sleep(min(left.total_seconds(), 30))
    return agreed


class _WaveMove:
    def __init__(
        self, pair: Pair, request: Request, approve: Approve, agreed: Terms | None, resumed: list[str]
    ) -> None:
        self._pair, self._request, self._wave = pair, request, request.wave.name
        self._approve, self._agreed, self._resumed = approve, agreed, resumed
        self._outcome = Outcome(Plan(self._wave, pair.source.name, pair.target.name))
        self._earlier_moves = {dag_id: len(moves) for dag_id, moves in pair.journal.entries.moves.items()}
        self._scheduler: Scheduler | None = None

    def run(self) -> Outcome:
        outcome = self._outcome
        try:
            self._finish_earlier_work()
            if self._pass_the_gates():
                self._move()
        except _FORESEEN as error:
            if not outcome.executed and not self._pair.journal.entries.unfinished(self._wave):
                raise
            outcome.was_interrupted, outcome.error = isinstance(error, KeyboardInterrupt), _describe(error)
            self._put_things_right(outcome.error)
        except Exception:
            # A bug of ours. Trying again would only pause the DAGs again.
            self._put_things_right("An unexpected error has stopped the move.")
            raise
        self._count()
        if outcome.executed and not outcome.dark:
            self._conclude()
        return outcome

    def _finish_earlier_work(self) -> None:
        """Before any gate: a DAG that a crash left dark must not wait for a window or a healthy target."""
        if self._resumed:
            finish_forced_rollback(self._pair, self._wave)
            recover(self._pair, self._wave)
            self._outcome.resumed = self._resumed
            if self._pair.session.is_going_back:
                # Its late runs may never end there. They travel with it.
                stop_settling_on(self._pair, self._wave, self._pair.new)
            patience = timedelta() if self._pair.session.is_going_back else self._request.wave.idle_timeout
            settle_to_the_end(self._pair, self._wave, patience)

    def _pass_the_gates(self) -> bool:
        pair, request = self._pair, self._request
        dags = pair.dags()
        plan = self._outcome.plan = make_plan(pair, request, dags)
        if plan.dags and request.hold_new_runs and not pair.new.database:
            plan.problems.append(f"--hold-new-runs needs our task on {pair.new.name}. Leave it out.")
        if plan.dags:
            plan.problems += timing_problems(pair, request, len(plan.dags))
        if plan.dags and self._agreed and not plan.problems:
            remedy = "Run the command again, to see the new plan and agree to it."
            plan.problems += drift(pair, request.wave, self._agreed, plan.facts(), plan.already_there, remedy)
        if plan.dags and not plan.problems:
            if not self._agreed:
                self._approve(plan)
            if veto := self._run_hooks("before", list(plan.facts())):
                plan.problems.append(veto)
        self._outcome.executed = not plan.problems
        if plan.problems or not plan.dags:
            return False
        pair.journal.entries.begin_with(users_dags(dags, pair.journal.entries))
        pair.journal.entries.code_links, pair.journal.entries.settings_used = plan.code_links, plan.settings_used
        return True

    def _move(self) -> None:
        pair, plan = self._pair, self._outcome.plan
        copier = Copier(pair, plan.setting_users)
        self._outcome.copied = copier.copied
        # The slow copying comes first, while everything still runs.
        copier.copy_ahead(plan.facts())
        # A DAG that was deleted on the new side goes back to the history that the old side has.
        prover = Prover(pair, copier, {dag.dag_id: dag.facts.runs for dag in plan.dags if not dag.was_deleted})
        prover.prove_all()
        # Nothing is paused until both sides are known to answer.
        pair.on_both(lambda side: side.stand_by())
        copier.find_tried_out(list(plan.facts()))
        patience = Patience.of(
            self._request.wave,
            pair.clock.now(),
            deadline(pair, self._request, len(plan.dags)),
            holds_new_runs=self._request.hold_new_runs,
            is_going_back=pair.session.is_going_back,
            may_split_runs=pair.target.database is not None,
        )
        self._scheduler = Scheduler(plan.groups(), patience)
        mover = BatchMover(pair, self._request, plan, self._scheduler, copier, prover)
        hand_over(pair, self._wave, self._scheduler, mover)
        undo_late_pauses(pair, self._wave)
        settle_to_the_end(pair, self._wave, self._request.wave.idle_timeout)

    def _put_things_right(self, cause: str) -> None:
        log.info("Stopping: %s", cause)
        if dark_dags(self._pair.journal.entries, self._wave):
            self._pair.progress.say(f"{cause} Putting unfinished groups back.")
        for attempt in range(_RECOVERY_ATTEMPTS):
            try:
                self._pair.clock.sleep(attempt * 2)
                recover(self._pair, self._wave)
                undo_late_pauses(self._pair, self._wave)
                return
            except LeaseLostError, KeyboardInterrupt:
                return
            except SERVICE_ERRORS as error:
                self._pair.progress.say(str(error))

    def _count(self) -> None:
        outcome, journal = self._outcome, self._pair.journal.entries
        outcome.dark = dark_dags(journal, self._wave)
        outcome.unsettled = [d for d, move in journal.unfinished(self._wave).items() if move.stage is Stage.RELEASED]
        states = self._scheduler.states if self._scheduler else {}
        reasons = {dag_id: state.why for group, state in states.items() for dag_id in group.dag_ids}
        outcome.advice = self._advice([state.obstacle for state in states.values() if state.obstacle])
        for dag_id in outcome.plan.facts() if outcome.executed else ():
            if dag_id in outcome.dark:
                continue
            ours = journal.moves.get(dag_id, [])[self._earlier_moves.get(dag_id, 0) :]
            if ours and ours[-1].home == self._request.target:
                outcome.moved[dag_id] = ours[-1].dark_seconds
            else:
                outcome.stayed[dag_id] = reasons.get(dag_id) or outcome.error or ""
        outcome.stayed |= outcome.plan.held if outcome.executed else {}

    def _advice(self, obstacles: list[Decision]) -> list[str]:
        """Only what would have helped, and was not asked for already."""
        advice = []
        # These options all end in handing over an open run.
        has_work = any(it.has_work for it in obstacles) and self._pair.target.database
        if any(it.could_go_between_tasks for it in obstacles):
            advice.append("With `handover: between-tasks` for this wave, a busy DAG moves as its running tasks end.")
        if has_work and self._pair.source.database and not self._request.hold_new_runs:
            advice.append("With --hold-new-runs, no new run starts while running and deferred tasks end.")
        if has_work:
            advice.append("If a task hangs, name it with --ok-to-repeat-task or --ok-to-abandon-task.")
        return advice

    def _conclude(self) -> None:
        outcome = self._outcome
        arrived = sorted({*outcome.moved, *set(outcome.resumed) & set(outcome.plan.already_there)})
        try:
            if arrived and not outcome.error:
                outcome.ledger = make_ledger(self._pair, arrived, self._pair.dags())
            if self._pair.session.is_going_back and not outcome.error:
                self._see_to_failed_runs(sorted({*outcome.moved, *outcome.plan.already_there}))
        except _FORESEEN as error:
            outcome.error = f"The proof did not finish; run `mwaa-cutover verify {self._wave}`. {error}".strip()
        if outcome.plan.dags or arrived:
            with suppress(KeyboardInterrupt):
                failure = self._run_hooks("after", arrived, exit_code=str(int(outcome.exit_code)))
                outcome.error = outcome.error or failure

    def _see_to_failed_runs(self, dag_ids: list[str]) -> None:
        if self._request.rerun_failed:
            # A DAG that its owner paused would not run them.
            running = [dag_id for dag_id, dag in self._pair.old.look(dag_ids).dags.items() if not dag.paused]
            self._outcome.rerun = rerun(self._pair, running, self._request.wave.idle_timeout)
        self._outcome.failed_runs = failed_on_new(self._pair, dag_ids)

    def _run_hooks(self, when: str, dag_ids: list[str], **about: str) -> str | None:
        if not (hooks := self._request.wave.hooks):
            return None
        pair = self._pair
        about |= {
            "wave": self._wave,
            "command": self._request.verb,
            "source": pair.source.name,
            "target": pair.target.name,
        }
        return run_hooks(hooks, getattr(hooks, when), about, dag_ids, pair.progress)


def _describe(error: BaseException) -> str:
    return "Interrupted." if isinstance(error, KeyboardInterrupt) else str(error)
