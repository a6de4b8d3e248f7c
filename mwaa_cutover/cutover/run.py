"""`run` and `rollback`: one protocol, with the sides swapped."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import timedelta

from mwaa_cutover.cutover.batch import Handover
from mwaa_cutover.cutover.copying import Copied, Copier
from mwaa_cutover.cutover.forced import pause_returned_side
from mwaa_cutover.cutover.hooks import run_hooks
from mwaa_cutover.cutover.plan import windows
from mwaa_cutover.cutover.plan.planner import Plan, Request, make_plan
from mwaa_cutover.cutover.readiness import Patience
from mwaa_cutover.cutover.release import Opener
from mwaa_cutover.errors import DarkError, Exit, LeaseLostError, RefusedError
from mwaa_cutover.model.selection import users_dags
from mwaa_cutover.progress import some, spoken
from mwaa_cutover.proof.verify import Ledger, make_ledger
from mwaa_cutover.sides.pair import Pair
from mwaa_cutover.waiting import pause

_RECOVERY_ATTEMPTS = 3


@dataclass
class Outcome:
    plan: Plan
    executed: bool = False
    moved: dict[str, float | None] = field(default_factory=dict)  # with each DAG's dark time in seconds
    resumed: list[str] = field(default_factory=list)  # an earlier command had left them half-way
    stayed: dict[str, str] = field(default_factory=dict)  # with the reason
    dark: list[str] = field(default_factory=list)
    unsettled: list[str] = field(default_factory=list)
    copied: Copied = field(default_factory=Copied)
    ledger: Ledger | None = None
    error: str | None = None
    was_interrupted: bool = False

    @property
    def exit_code(self) -> Exit:
        if self.dark:
            return Exit.DARK
        if self.plan.problems:
            return Exit.REFUSED
        if self.ledger and self.ledger.exit_code:
            return Exit.FAILED
        if self.unsettled or (self.stayed and (self.moved or self.was_interrupted or not self.error)):
            return Exit.PARTLY_DONE
        return Exit.FAILED if self.error else Exit.DONE


def dark_dags(pair: Pair, wave: str) -> list[str]:
    return [d for d, move in pair.journal.entries.unfinished().items() if move.wave == wave and move.may_be_dark]


@contextmanager
def naming_dark_dags(pair: Pair, request: Request) -> Iterator[None]:
    """A command that fails before it can mend an earlier one's crash must not look as if all were well."""
    try:
        yield
    except RefusedError:  # the lock's holder is at work on them
        raise
    except (Exception, KeyboardInterrupt) as error:
        if not (dark := dark_dags(pair, request.wave.name)):
            raise
        raise DarkError(
            f"{str(error) or 'Interrupted.'}\nDARK, or in an unknown state: {', '.join(dark)}. "
            f"Run `mwaa-cutover {request.command} --execute` again now, from any machine."
        ) from error


def dry_run(pair: Pair, request: Request) -> Outcome:
    plan = make_plan(pair, request, pair.dags())
    # A dry run is usually made ahead of the window.
    plan.warnings += _timing_problems(pair, request, len(plan.dags))
    return Outcome(plan)


class WaveMove:
    def __init__(self, pair: Pair, request: Request, approve: Callable[[Plan], None]) -> None:
        self._pair, self._request, self._approve, self._wave = pair, request, approve, request.wave
        self._direction = pair.toward(request.target)
        self._opener = Opener(pair)
        self._reasons: dict[str, str] = {}
        self._earlier_moves: dict[str, int] = {}
        self._outcome = Outcome(Plan(self._wave.name, self._direction.source.name, self._direction.target.name))

    def execute(self) -> Outcome:
        is_approved = self._wait_for_window()
        approved = self._request.approved
        with self._pair.lock(self._request.command, approved.hash if approved else None):
            try:
                self._finish_earlier_work()
                self._move(is_approved)
            except BaseException as error:
                if not self._outcome.executed and not self._unfinished():
                    raise
                self._outcome.was_interrupted = isinstance(error, KeyboardInterrupt)
                self._outcome.error = "Interrupted." if self._outcome.was_interrupted else str(error) or repr(error)
                self._recover()
            self._count()
            if self._outcome.executed and not self._outcome.dark:
                self._conclude()
        return self._outcome

    def _wait_for_window(self) -> bool:
        """Any question is asked before the wait, while someone is still there. The lock is taken after it."""
        window, clock = self._wave.window, self._pair.clock
        if not (self._request.wait and window and clock.now() < window.opens) or self._unfinished():
            return False
        plan = dry_run(self._pair, self._request).plan
        if plan.problems:
            raise RefusedError("\n".join([*plan.problems, "Nothing was changed."]))
        self._approve(plan)
        self._pair.dismiss()
        while (left := window.opens - clock.now()).total_seconds() > 0:
            self._pair.progress.status(f"Waiting {spoken(left)} for the window")
            pause(min(left.total_seconds(), 30))
        self._pair.forget_facts()
        return True

    def _finish_earlier_work(self) -> None:
        """Before any gate: a DAG that a crash left dark must not wait for a window or a healthy target."""
        if unfinished := self._unfinished():
            self._pair.progress.say(f"Finishing an earlier command's work on {some(unfinished)}")
            pause_returned_side(self._pair, self._wave.name)
            self._opener.resume(self._wave.name)
            self._outcome.resumed = unfinished
            self._opener.tend_to_the_end()

    def _move(self, is_approved: bool) -> None:
        pair, outcome = self._pair, self._outcome
        dags = pair.dags()
        plan = outcome.plan = make_plan(pair, self._request, dags)
        if plan.dags:
            plan.problems += _timing_problems(pair, self._request, len(plan.dags))
        if plan.problems or not plan.dags:
            outcome.executed = not plan.problems
            return
        if not is_approved:
            self._approve(plan)
        if veto := self._run_hooks("before", [dag.dag_id for dag in plan.dags]):
            plan.problems.append(veto)
            return

        # The gates are passed. The slow copying comes first, while everything still runs.
        outcome.executed = True
        pair.journal.entries.begin_with(users_dags(dags, pair.journal.entries))
        self._earlier_moves = {dag_id: len(moves) for dag_id, moves in pair.journal.entries.moves.items()}
        copier = Copier(pair, self._direction)
        outcome.copied = copier.copied
        copier.copy_ahead(plan.facts())

        # Nothing is paused until both of our tasks are known to be running.
        pair.on_both(lambda environment: environment.agent.stand_by())
        handover = Handover(pair, self._direction, self._wave.name, copier, self._opener)
        self._reasons = handover.reasons
        handover.run(plan.groups(), self._patience(len(plan.dags)))

    def _patience(self, dag_count: int) -> Patience:
        now, timeout = self._pair.clock.now(), self._wave.idle_timeout
        rounds = 2 if self._wave.handover == "between-tasks" else 1
        closes = now + timedelta(days=7)
        if _is_timed(self._request):
            closes = windows.closing_time(self._pair.config, self._wave, _maintenance(self._pair), now)
            closes -= windows.time_to_go_back(dag_count)
        timeout = min(timeout, (closes - now) / rounds)
        return Patience(now + timeout / 2, now + timeout, now + rounds * timeout, closes)

    def _recover(self) -> None:
        for attempt in range(_RECOVERY_ATTEMPTS):
            if not attempt and dark_dags(self._pair, self._wave.name):
                self._pair.progress.say(f"{self._outcome.error} Putting unfinished groups back.")
            try:
                pause(attempt * 2)
                self._opener.resume(self._wave.name)
                return
            except (LeaseLostError, KeyboardInterrupt):
                return
            except Exception as error:
                self._pair.progress.say(str(error))

    def _count(self) -> None:
        outcome, journal = self._outcome, self._pair.journal.entries
        unfinished = self._unfinished()
        blind = [dag_id for dag_id in unfinished if journal.moves[dag_id][-1].stage == "blind"]
        outcome.dark = dark_dags(self._pair, self._wave.name) + blind
        outcome.unsettled = [d for d in unfinished if journal.moves[d][-1].stage == "open"]
        for dag in outcome.plan.dags if outcome.executed else ():
            move = journal.last_move(dag.dag_id)
            if dag.dag_id in outcome.dark:
                continue
            if (
                move
                and move.home == self._request.target
                and len(journal.moves[dag.dag_id]) > self._earlier_moves.get(dag.dag_id, 0)
            ):
                outcome.moved[dag.dag_id] = move.dark_seconds
            else:
                outcome.stayed[dag.dag_id] = self._reasons.get(dag.dag_id) or outcome.error or ""

    def _conclude(self) -> None:
        outcome = self._outcome
        arrived = sorted({*outcome.moved, *set(outcome.resumed) & set(outcome.plan.already_there)})
        try:
            if arrived and not outcome.error:
                outcome.ledger = make_ledger(self._pair, arrived, self._pair.dags())
        except (Exception, KeyboardInterrupt) as error:
            outcome.error = f"The proof did not finish; run `mwaa-cutover verify {self._wave.name}`. {error}".strip()
        if outcome.plan.dags or arrived:
            with suppress(KeyboardInterrupt):
                failure = self._run_hooks("after", arrived, exit_code=str(int(outcome.exit_code)))
                outcome.error = outcome.error or failure

    def _run_hooks(self, when: str, dag_ids: list[str], **about: str) -> str | None:
        if not (hooks := self._wave.hooks):
            return None
        command, direction = self._request.command.partition(" ")[0], self._direction
        about |= {
            "wave": self._wave.name,
            "command": command,
            "source": direction.source.name,
            "target": direction.target.name,
        }
        return run_hooks(hooks, getattr(hooks, when), about, dag_ids, self._pair.progress)

    def _unfinished(self) -> list[str]:
        return [
            dag_id for dag_id, move in self._pair.journal.entries.unfinished().items() if move.wave == self._wave.name
        ]


def _is_timed(request: Request) -> bool:
    """A rollback is for when things have gone wrong, and waits for no window."""
    return request.target == "new" and not request.ignore_window


def _maintenance(pair: Pair) -> dict[str, str | None]:
    return {environment.name: environment.facts.maintenance_start for environment in (pair.old, pair.new)}


def _timing_problems(pair: Pair, request: Request, dag_count: int) -> list[str]:
    if not _is_timed(request):
        return []
    return windows.timing_problems(pair.config, request.wave, _maintenance(pair), dag_count, pair.clock.now())
