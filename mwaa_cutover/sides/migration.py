"""Where each command starts: the account and the journal, and sessions with the two sides."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from mwaa_cutover.aws.account import Account
from mwaa_cutover.config import Config, SideName
from mwaa_cutover.model.moves import Act
from mwaa_cutover.progress import Progress
from mwaa_cutover.sides.mwaa.connect import open_sides
from mwaa_cutover.sides.pair import Pair
from mwaa_cutover.sides.side import Session, Side
from mwaa_cutover.state.journal import Journal
from mwaa_cutover.state.lock import Lease, locked


class Migration:
    def __init__(
        self,
        config: Config,
        progress: Progress,
        account: Account,
        open_sides: Callable[[Session], tuple[Side, Side]],
        take_lock: Callable[[str, str | None], AbstractContextManager[Lease]],
        ticket: str | None = None,
    ) -> None:
        self.config, self.progress, self.account = config, progress, account
        self._open_sides, self._take_lock, self._ticket = open_sides, take_lock, ticket
        self.clock, self.journal = account.clock, Journal(account.store)

    @classmethod
    def on_aws(cls, config: Config, progress: Progress, ticket: str | None = None) -> Migration:
        account = Account(config)
        return cls(
            config,
            progress,
            account,
            lambda session: open_sides(account, config, session),
            lambda command, wave: locked(account.store, command, wave, account.caller, progress),
            ticket,
        )

    def reading(self, target: SideName | None = None) -> AbstractContextManager[Pair]:
        """A session that changes nothing. A dry run names the target that it would have."""
        return self.open(Session(target))

    @contextmanager
    def changing(
        self, command: str, target: SideName | None = None, *, wave: str | None = None, plan: str | None = None
    ) -> Iterator[Pair]:
        """A session that holds the lock. `wave` is the one that it moves, and `plan` an approved plan's hash."""
        with self._take_lock(command, wave) as lease:
            self.journal.reload()
            # After this write, whoever held the lock before can write to the journal no more.
            with self.journal.change() as entries:
                entries.acts.append(
                    Act(at=self.clock.now(), command=command, by=self.account.caller, ticket=self._ticket, plan=plan)
                )
            with self.open(Session(target, lease)) as pair:
                yield pair

    @contextmanager
    def open(self, session: Session) -> Iterator[Pair]:
        pair = Pair(self.config, self.progress, self.account, self.journal, session, *self._open_sides(session))
        try:
            yield pair
        finally:
            pair.on_both(lambda side: side.close())
