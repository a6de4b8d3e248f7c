"""The two sides, opened for one session."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from mwaa_cutover.aws.account import Account, Clock
from mwaa_cutover.config import Config, SideName
from mwaa_cutover.errors import RefusedError
from mwaa_cutover.model.ownership import Listings, running_on_both
from mwaa_cutover.progress import Progress
from mwaa_cutover.sides.side import Session, Side
from mwaa_cutover.state.journal import Journal
from mwaa_cutover.state.lock import Lease
from mwaa_cutover.waiting import in_parallel


class SidesNotReadyError(RefusedError):
    def __init__(self, problems: list[str]) -> None:
        super().__init__("\n".join([*problems, "Nothing was changed."]))
        self.problems = problems


@dataclass(frozen=True)
class Pair:
    config: Config
    progress: Progress
    account: Account
    journal: Journal
    session: Session
    old: Side
    new: Side

    def __getitem__(self, which: SideName) -> Side:
        return self.old if which == "old" else self.new

    @property
    def clock(self) -> Clock:
        return self.account.clock

    @property
    def target(self) -> Side:
        assert self.session.target, "only a session that has a direction has a source and a target"
        return self[self.session.target]

    @property
    def source(self) -> Side:
        return self.old if self.target is self.new else self.new

    @property
    def lease(self) -> Lease:
        return self.session.held_lease

    @cached_property
    def identity(self) -> str:
        """What was copied between two databases says nothing about a third, should an environment be replaced."""
        return hashlib.sha256(f"{self.old.facts.identity} {self.new.facts.identity}".encode()).hexdigest()[:16]

    def checkpoints(self, source: SideName) -> dict[str, int]:
        """They are kept apart for each amount of history, so that asking for more starts the copy afresh."""
        scope = self.config.history if self.new.database else "api-only"
        return self.journal.entries.checkpoints_of(f"{self.identity}/{scope}", source)

    def on_both[Result](self, work: Callable[[Side], Result]) -> dict[SideName, Result]:
        return dict(zip(("old", "new"), in_parallel(work, [self.old, self.new]), strict=True))

    def dags(self) -> Listings:
        dags = self.on_both(lambda side: side.dags())
        # A DAG that moves between the two readings looks unpaused on both sides; it cannot do so twice.
        return self.on_both(lambda side: side.dags()) if running_on_both(dags) else dags

    def stand_by(self, dags: Listings, *, must_be_available: bool = False) -> None:
        """Have our task running on both sides. On MWAA it may queue behind production work for minutes."""
        found = self.on_both(lambda side: side.problems(dags[side.which], must_be_available=must_be_available))
        if problems := found["old"] + found["new"]:
            raise SidesNotReadyError(problems)
        self.progress.status("Waiting for our task to start on both sides")
        self.on_both(lambda side: side.stand_by())
