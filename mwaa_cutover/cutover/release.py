"""End a pause, on the target or back on the source. Resuming after a crash is this too."""

from collections.abc import Collection, Mapping
from datetime import timedelta
from itertools import groupby

from mwaa_cutover.config import SideName
from mwaa_cutover.errors import LeaseLostError
from mwaa_cutover.model.records import Settled
from mwaa_cutover.progress import some
from mwaa_cutover.sides.mwaa.environment import Environment
from mwaa_cutover.sides.pair import Pair
from mwaa_cutover.state.journal import Move
from mwaa_cutover.waiting import in_parallel, pause

TEND_FOR = timedelta(seconds=90)


class Opener:
    def __init__(self, pair: Pair) -> None:
        self._pair = pair
        self._tending: set[str] = set()

    def open(self, dag_ids: Collection[str], home: SideName) -> None:
        if not dag_ids:
            return
        with self._pair.journal.change():
            for move in self._moves(dag_ids).values():
                move.home, move.opening_at = home, self._pair.clock.now()
                move.stage = "opening" if move.was_running else "done"
        # From here on there is no way back: an unpause that seems to have failed may have taken effect.
        self._finish(self._pair[home], dag_ids, is_resumed=False)

    def resume(self, wave: str) -> None:
        """Put back what is fenced, and finish what is opening. A side that fails does not hold up the other."""
        self._pair.journal.reload()
        # In this order: whoever takes the lock after this renewal also claims the journal after that reading.
        self._pair.lease.renew()
        unfinished = {
            dag_id: move for dag_id, move in self._pair.journal.entries.unfinished().items() if move.wave == wave
        }
        self._follow_people(unfinished)
        failures = []
        for environment in (self._pair.old, self._pair.new):
            here = {dag_id: move.stage for dag_id, move in unfinished.items() if move.home == environment.side}
            try:
                begun = [dag_id for dag_id, stage in here.items() if stage in ("opening", "open")]
                self._finish(environment, begun, is_resumed=True)
                self.open([dag_id for dag_id, stage in here.items() if stage == "fenced"], environment.side)
            except Exception as error:
                failures.append(error)
        if failures:
            raise failures[0]

    def tend(self) -> bool:
        """While our runs fill `max_active_runs`, Airflow skips more ticks; make those too. True if more may come."""
        moves = {dag_id: move for dag_id, move in self._moves(self._tending).items() if move.stage == "open"}
        self._tending = set()
        for environment in (self._pair.old, self._pair.new):
            here = [dag_id for dag_id, move in moves.items() if move.home == environment.side]
            self._finish(environment, here, is_resumed=False)
        return bool(self._tending)

    def tend_to_the_end(self) -> None:
        while self.tend():
            self._pair.progress.status("Running the ticks that fell in the pause")
            pause(1)

    def _finish(self, home: Environment, dag_ids: Collection[str], *, is_resumed: bool) -> None:
        moves = {dag_id: move for dag_id, move in self._moves(dag_ids).items() if move.stage != "done"}
        if not moves:
            return
        # What Airflow skips long after the unpause is its own doing, however late we come to settle.
        limits = {dag_id: move.opened_at + TEND_FOR for dag_id, move in moves.items() if move.opened_at}
        until = {dag_id: limit for dag_id, limit in limits.items() if limit < self._pair.clock.now()}
        if closed := {dag_id: move for dag_id, move in moves.items() if move.stage == "opening"}:
            self._unpause(home, closed, is_resumed=is_resumed)
        try:
            settled = home.agent.settle(moves, until, self._pair.lease.token)
        except BaseException:
            with self._pair.journal.change():
                pass  # the journal now says that they are running, and only owed their settling
            raise
        self._record(moves, settled)

    def _unpause(self, home: Environment, moves: Mapping[str, Move], *, is_resumed: bool) -> None:
        opened_before: set[str] = set()
        try:
            if is_resumed:
                opened_before = self._have_run(home, moves)
            # Before the unpause, so that the owed runs start in order and ahead of Airflow's own next run.
            for dag_id, settled in home.agent.settle(moves, {}, self._pair.lease.token).items():
                moves[dag_id].owed_runs += settled.added
                home.take_its_time(settled.at)
        except LeaseLostError:
            raise
        except Exception as error:
            self._pair.progress.say(f"{error} Unpausing {some(moves)} first, and settling after.")

        def unpause(dag_id: str) -> None:
            if dag_id not in opened_before:
                home.airflow.set_paused(dag_id, False)
            moves[dag_id].stage, moves[dag_id].opened_at = "open", self._pair.clock.now()

        for _, turn in groupby(sorted(moves, key=lambda dag_id: moves[dag_id].turn), lambda dag_id: moves[dag_id].turn):
            in_parallel(unpause, list(turn))

    def _have_run(self, home: Environment, moves: Mapping[str, Move]) -> set[str]:
        """A DAG that has run here was unpaused. If it is paused again, its owner or its failures did that."""
        return {
            dag_id
            for dag_id, dag in home.agent.look(moves).dags.items()
            if dag.last_started and (opening_at := moves[dag_id].opening_at) and dag.last_started > opening_at
        }

    def _follow_people(self, unfinished: Mapping[str, Move]) -> None:
        """Someone who found a DAG dark may have unpaused it by hand. Then that is where it goes on."""
        for environment in (self._pair.old, self._pair.new):
            dark = {
                dag_id: move
                for dag_id, move in unfinished.items()
                if move.may_be_dark and move.home != environment.side
            }
            try:
                dags = environment.airflow.dags(retry_seconds=5) if dark else {}
            except Exception:  # a side that is down must not keep the other one dark
                continue
            if taken := [dag_id for dag_id in dark if dag_id in dags and not dags[dag_id].paused]:
                self._pair.progress.say(f"Someone has unpaused {some(taken)} on {environment.name}.")
                with self._pair.journal.change():
                    for move in self._moves(taken).values():
                        move.home, move.stage, move.opened_at = environment.side, "open", self._pair.clock.now()

    def _record(self, moves: Mapping[str, Move], settled: Mapping[str, Settled]) -> None:
        with self._pair.journal.change():
            for dag_id, move in moves.items():
                result = settled[dag_id]
                move.settled_until, move.owed_runs = result.at, move.owed_runs + result.added
                # One late run ends before a second tick can pass, unless the DAG overruns in any case.
                is_soon = result.coming and result.coming.run_after < (move.opened_at or result.at) + TEND_FOR
                if (result.backlog > 1 or result.awaits_airflow) and is_soon:
                    self._tending.add(dag_id)
                else:
                    move.stage = "done"

    def _moves(self, dag_ids: Collection[str]) -> dict[str, Move]:
        return {dag_id: self._pair.journal.entries.moves[dag_id][-1] for dag_id in dag_ids}
