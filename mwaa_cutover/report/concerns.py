"""What keeps a DAG, or the whole report, from being green. Pure."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from mwaa_cutover.model.moves import last_stay_on_new
from mwaa_cutover.model.ownership import Ownership
from mwaa_cutover.model.proven import RunSpan, failing_streak, since_arrival
from mwaa_cutover.preflight.findings import Finding
from mwaa_cutover.progress import counted, some
from mwaa_cutover.proof.compare import Content
from mwaa_cutover.proof.ledger import FAULTS, DagLedger
from mwaa_cutover.proof.status import DagStatus
from mwaa_cutover.report.evidence import Concern, LinkEvidence, Part


@dataclass(frozen=True)
class Kind:
    tone: Literal["fault", "caution"]
    label: str
    meaning: str


# The gravest first.
KINDS = {
    "dark": Kind("fault", "Dark", "A move did not finish, and the DAG may be running on neither side."),
    "both": Kind("fault", "On both sides", "Unpaused on both sides, so each interval runs twice."),
    "doubled": Kind("fault", "Ran twice", "Both sides ran the same interval or dataset event."),
    "missed": Kind("fault", "Missed a run", "Neither side ran an interval or dataset event that was due."),
    "stray": Kind("fault", "Stray trigger", "A trigger or event reached the side that does not own the DAG."),
    "failing": Kind("fault", "Failing", "Its latest runs on the new side have all failed, which is unlike its past."),
    "gone": Kind("fault", "Does not load", "It has moved, but the new side cannot load it now."),
    "differs": Kind("fault", "Copy differs", "A run's copy is missing, or is not the same as its original."),
    "broken": Kind("fault", "Blocker", "The code on the new side has a blocker that no one has waived."),
    "unread": Kind("caution", "Not read", "This report could not read a part of its evidence."),
    "locked": Kind("caution", "Command at work", "A command held the lock, so things were changing."),
    "unfinished": Kind("caution", "Move unfinished", "Its move has not come to an end."),
    "stopped": Kind("caution", "Paused since", "It ran before its move, and is paused on both sides now."),
    "returned": Kind("caution", "Rolled back", "It moved to the new side, and was moved back."),
    "failed": Kind("caution", "Runs failed", "Runs have failed on the new side."),
    "stayed": Kind("caution", "Put back", "Its last move was given up, and it stayed where it was."),
    "by-hand": Kind("caution", "Moved by hand", "The journal has no move to the side that it runs on."),
    "split": Kind("caution", "Split link", "It is linked to a DAG on the other side."),
    "no-schedule": Kind("caution", "Schedule unread", "Its schedule cannot be read, so a missed run may not show."),
    "blocked": Kind("caution", "Blocked", "It cannot move until a blocker in its code is mended or waived."),
    "unchecked": Kind("caution", "Code not checked", "No file in the DAG folders that were checked yields it."),
    "warning": Kind("caution", "Code warning", "The code check has a warning that no one has waived."),
}
PARTS: dict[Part, str] = {
    "dags": "Which side owns each DAG",
    "ledger": "The ledger and the checksums",
    "runs": "Run times",
    "survey": "Schedules, run counts and Airflow's links",
    "check": "The code check",
    "receipts": "The receipts of altered values",
}


def concern(kind: str, dag_id: str | None, detail: str = "") -> Concern:
    return Concern(kind, KINDS[kind].tone, dag_id, detail)


def gravest_first(concerns: Sequence[Concern]) -> list[Concern]:
    ranks = {kind: rank for rank, kind in enumerate(KINDS)}
    return sorted(concerns, key=lambda it: ranks[it.kind])


def utc(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S}"


def of_ownership(dag_id: str, state: DagStatus | None, ownership: Ownership, *, loads: bool) -> Iterator[Concern]:
    """Without a state, the journal speaks alone."""
    last, arrival = ownership.last_move, ownership.arrival
    if last and ownership.unfinished:
        detail = f"since {utc(last.paused_at)}; to finish: {last.finishing_command}"
        yield concern("dark" if (state or ownership).is_dark else "unfinished", dag_id, detail)
    elif last and not last.is_arrival:
        yield concern("stayed", dag_id, f"at {utc(last.paused_at)}")
    elif last and last.home == "old":
        yield concern("returned", dag_id, f"at {utc(last.paused_at)}")
    if state is None:
        return
    if state.owner == "both":
        yield concern("both", dag_id)
    elif state.owner == "new" and not loads:
        yield concern("gone", dag_id)
    elif state.owner != (arrival.home if arrival else "old"):
        yield concern("by-hand", dag_id, f"it runs on the {state.owner} side")
    elif state.state == "paused" and ownership.has_stopped:
        yield concern("stopped", dag_id)


def of_ledger(ledger: DagLedger, content: Content | None) -> Iterator[Concern]:
    for verdict in FAULTS:
        if lines := [f"{line.kind} {utc(line.at)}" for line in ledger.lines if line.verdict == verdict]:
            yield concern(verdict, ledger.dag_id, some(lines, 3))
    if content and content.differences:
        yield concern("differs", ledger.dag_id, some(content.differences, 2))


def of_runs(dag_id: str, runs: Sequence[RunSpan], ownership: Ownership, *, is_on_new: bool) -> Iterator[Concern]:
    """A DAG that was rolled back keeps the failures of its time on the new side."""
    stay = last_stay_on_new(ownership.moves)
    if not (is_on_new or stay):
        return
    if is_on_new and (streak := failing_streak(runs, ownership.arrival)):
        yield concern("failing", dag_id, f"{counted(len(streak), 'run')} in a row, since {utc(streak[0].started_at)}")
        return
    on_new = since_arrival(runs, stay[0] if stay else ownership.arrival)
    if failed := [run for run in on_new if run.state == "failed"]:
        share = f"{len(failed):,} of {counted(len(on_new), 'run')}"
        yield concern("failed", dag_id, f"{share}, the last at {utc(failed[-1].started_at)}")


def of_findings(dag_id: str | None, findings: Sequence[Finding], *, has_moved: bool) -> Iterator[Concern]:
    for severity, kind in (("blocker", "broken" if has_moved else "blocked"), ("warning", "warning")):
        # What an expired waiver covered is a finding again by itself.
        if rules := sorted({it.rule for it in findings if it.severity == severity and it.rule != "waiver"}):
            yield concern(kind, dag_id, some(rules))


def of_split(link: LinkEvidence) -> Iterator[Concern]:
    kinds = " and ".join(link.kinds)
    yield concern("split", link.upstream, f"{kinds} link to {link.downstream}")
    yield concern("split", link.downstream, f"{kinds} link from {link.upstream}")
