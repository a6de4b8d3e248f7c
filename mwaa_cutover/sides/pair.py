"""The two environments, and what one command holds while it works on them."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from mwaa_cutover.aws.account import Account
from mwaa_cutover.bundle.messages import IMPORT_DAG
from mwaa_cutover.config import Config, SideName
from mwaa_cutover.errors import RefusedError
from mwaa_cutover.model.records import OUR_PREFIX, Dag
from mwaa_cutover.model.selection import Listings, running_on
from mwaa_cutover.progress import Progress
from mwaa_cutover.sides.mwaa.environment import Environment
from mwaa_cutover.state.journal import Act, Journal
from mwaa_cutover.state.lock import Lease, locked
from mwaa_cutover.waiting import in_parallel

Result = TypeVar("Result")


@dataclass(frozen=True)
class Direction:
    source: Environment
    target: Environment


class Pair:
    def __init__(self, config: Config, progress: Progress, ticket: str | None = None) -> None:
        self.config, self.progress, self._ticket = config, progress, ticket
        self.account = Account(config)
        self.clock = self.account.clock
        self.old = Environment(self.account, config)
        self.new = Environment(self.account, config, self.old)
        self.journal = Journal(self.account.store)
        self._lease: Lease | None = None

    def __enter__(self) -> "Pair":
        return self

    def __exit__(self, *_: object) -> None:
        self.dismiss()

    def dismiss(self) -> None:
        self.on_both(lambda environment: environment.agent.dismiss())

    def __getitem__(self, side: SideName) -> Environment:
        return self.old if side == "old" else self.new

    def toward(self, target: SideName) -> Direction:
        """From now on the target is served by our import DAG."""
        self[target].task.dag_id = IMPORT_DAG
        return Direction(self.old, self.new) if target == "new" else Direction(self.new, self.old)

    @cached_property
    def identity(self) -> str:
        """What was copied between two databases says nothing about a third, should an environment be replaced."""
        return hashlib.sha256(f"{self.old.facts.identity} {self.new.facts.identity}".encode()).hexdigest()[:16]

    def checkpoints(self, source: SideName) -> dict[str, int]:
        """Asking for more history, or changing the mode, starts the copy afresh."""
        scope = "api-only" if self.config.mode == "api-only" else self.config.history
        return self.journal.entries.checkpoints_of(f"{self.identity}/{scope}", source)

    @property
    def lease(self) -> Lease:
        assert self._lease, "only a command that holds the lock may change things"
        return self._lease

    @contextmanager
    def lock(self, command: str, plan: str | None = None) -> Iterator[None]:
        with locked(self.account.store, command, self.account.caller, self.progress) as lease:
            self._lease = lease
            self.old.task.holder = self.new.task.holder = lease.token[:8]
            self.old.airflow.before_write = self.new.airflow.before_write = lease.check
            self.journal.reload()
            # Whoever held the lock before can write to the journal no more.
            with self.journal.change() as entries:
                entries.acts.append(
                    Act(at=self.clock.now(), command=command, by=self.account.caller, ticket=self._ticket, plan=plan)
                )
            try:
                yield
            finally:
                # Our tasks end by themselves once the lock has another holder, so none may be asked again.
                self.dismiss()
                self.old.task.holder = self.new.task.holder = self._lease = None
                self.old.airflow.before_write = self.new.airflow.before_write = lambda: None

    def forget_facts(self) -> None:
        for holder, name in ((self.old, "facts"), (self.new, "facts"), (self, "identity")):
            vars(holder).pop(name, None)

    def on_both(self, work: Callable[[Environment], Result]) -> dict[SideName, Result]:
        return dict(zip(("old", "new"), in_parallel(work, [self.old, self.new]), strict=True))

    def dags(self) -> dict[SideName, dict[str, Dag]]:
        dags = self.on_both(lambda environment: environment.airflow.dags())
        # A DAG that moves between the two readings looks unpaused on both sides; it cannot do so twice.
        if any(len(running_on(dag_id, dags)) == 2 for dag_id in dags["old"] if not dag_id.startswith(OUR_PREFIX)):
            dags = self.on_both(lambda environment: environment.airflow.dags())
        return dags

    def stand_by(self, dags: Listings, *, must_be_settled: bool = False) -> None:
        """Have our task running on both sides. On MWAA it may queue behind production work for minutes."""
        found = self.on_both(lambda it: it.problems(dags[it.side], must_be_settled=must_be_settled))
        if problems := found["old"] + found["new"]:
            raise RefusedError("\n".join([*problems, "Nothing was changed."]))
        self.progress.status("Waiting for our task to start on both sides")
        self.on_both(lambda environment: environment.agent.stand_by())
