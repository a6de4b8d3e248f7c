"""What a check is, what it can come to, and the record of all of them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal

from mwaa_cutover.aws.errors import SERVICE_ERRORS
from mwaa_cutover.config import SideName
from mwaa_cutover.errors import Exit
from mwaa_cutover.progress import Progress

Status = Literal["passed", "warning", "failed", "not-checked"]
Scope = Literal["account", "both"] | SideName


@dataclass(frozen=True)
class CheckResult:
    status: Status
    message: str
    remedy: str | None = None
    details: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class CheckEntry(CheckResult):
    scope: Scope
    check: str
    blocked_by: str | None = None


def passed(message: str) -> CheckResult:
    return CheckResult("passed", message)


@dataclass(frozen=True)
class Check[Subject]:
    name: str
    run: Callable[[Subject], CheckResult]
    remedy: str
    on_error: Status


def check[Subject](
    name: str, remedy: str, *, on_error: Status = "failed"
) -> Callable[[Callable[[Subject], CheckResult]], Check[Subject]]:
    """`remedy` goes with an error, and with any other bad result that names none of its own."""
    return lambda run: Check(name, run, remedy, on_error)


class Record:
    """The entries of one scope, in the order of its checks."""

    def __init__(self, scope: Scope, progress: Progress) -> None:
        self._scope, self._progress = scope, progress
        self.entries: list[CheckEntry] = []

    def run[Subject](self, check: Check[Subject], subject: Subject, needs: Iterable[CheckEntry] = ()) -> CheckEntry:
        blockers = [needed for needed in needs if needed.status in ("failed", "not-checked")]
        cause = blockers[0].blocked_by or f"{blockers[0].scope}: {blockers[0].check}" if blockers else None
        result = CheckResult("not-checked", f'It needs "{cause}".') if cause else self._result(check, subject)
        remedy = None if cause or result.status == "passed" else result.remedy or check.remedy
        entry = CheckEntry(
            result.status,
            result.message,
            remedy,
            result.details,
            scope=self._scope,
            check=check.name,
            blocked_by=cause,
        )
        self.entries.append(entry)
        return entry

    def _result[Subject](self, check: Check[Subject], subject: Subject) -> CheckResult:
        self._progress.status(f"Checking {self._scope}: {check.name}")
        try:
            return check.run(subject)
        except SERVICE_ERRORS as error:
            return CheckResult(check.on_error, str(error))


@dataclass(frozen=True)
class Diagnosis:
    environments: dict[SideName, str]
    checks: list[CheckEntry]

    @property
    def exit_code(self) -> Exit:
        return Exit.DONE if all(found.status in ("passed", "warning") for found in self.checks) else Exit.REFUSED
