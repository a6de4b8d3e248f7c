"""How a `run` or `rollback` ended."""

from dataclasses import dataclass, field

from mwaa_cutover.cutover.copying import Copied
from mwaa_cutover.cutover.failed_runs import FailedRun, Rerun
from mwaa_cutover.cutover.plan.plan import Plan
from mwaa_cutover.errors import Exit
from mwaa_cutover.proof.verify import Ledger


@dataclass
class Outcome:
    plan: Plan
    executed: bool = False
    moved: dict[str, float | None] = field(default_factory=dict)  # with each DAG's dark time in seconds
    resumed: list[str] = field(default_factory=list)  # an earlier command had left them half-way
    stayed: dict[str, str] = field(default_factory=dict)  # with the reason
    advice: list[str] = field(default_factory=list)  # how those could be moved
    dark: list[str] = field(default_factory=list)
    unsettled: list[str] = field(default_factory=list)
    failed_runs: list[FailedRun] = field(default_factory=list)  # on the new side, and not run again since
    rerun: list[Rerun] = field(default_factory=list)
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
        if any(it.state != "success" for it in self.rerun):
            return Exit.PARTLY_DONE
        if self.unsettled or (self.stayed and (self.moved or self.was_interrupted or not self.error)):
            return Exit.PARTLY_DONE
        return Exit.FAILED if self.error else Exit.DONE
