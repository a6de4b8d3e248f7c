"""`watch`: one pass over both sides, beside whatever else is going on."""

from collections.abc import Callable
from dataclasses import dataclass, field

from mwaa_cutover.errors import Exit, RefusedError
from mwaa_cutover.guard.findings import URGENT, WatchFinding, ledger_findings, ownership_findings, unplanned_dags
from mwaa_cutover.guard.forward import StrayTrigger, forward, stray_triggers
from mwaa_cutover.model.selection import owner, users_dags
from mwaa_cutover.proof.verify import make_ledger
from mwaa_cutover.sides.pair import Pair
from mwaa_cutover.state.lock import current_holder


@dataclass
class Watched:
    dags: int
    findings: list[WatchFinding]
    accepted: int  # findings that someone has accepted, and that are left out
    moving: list[str]  # another command is at work on these, so they are left out too
    forwardable: list[StrayTrigger]
    forwarded: list[StrayTrigger] = field(default_factory=list)
    not_forwarded: list[str] = field(default_factory=list)

    @property
    def exit_code(self) -> Exit:
        if any(finding.kind == "dark" for finding in self.findings):
            return Exit.DARK
        return Exit.REFUSED if self.findings else Exit.DONE

    @property
    def acceptable(self) -> list[WatchFinding]:
        return [finding for finding in self.findings if finding.kind not in URGENT]


def watch(pair: Pair, *, is_locked_by_us: bool = False) -> Watched:
    store, findings = pair.account.store, list[WatchFinding]()
    try:
        pair.stand_by(pair.dags())
    except RefusedError as error:
        problems = str(error).splitlines()[:-1]
        findings += [WatchFinding("unwell", None, f"{problem} Runs could not be checked.") for problem in problems]
    was_locked = current_holder(store)
    pair.journal.reload()
    dags, journal = pair.dags(), pair.journal.entries
    dag_ids = list(users_dags(dags, journal))
    if not findings:
        findings += ledger_findings(make_ledger(pair, dag_ids, dags))
    findings = [*ownership_findings(pair.config, dags, journal), *findings, *unplanned_dags(pair.config, dags, journal)]

    # What a move did to a DAG while we looked would pass for a fault.
    pair.journal.reload()
    moving = {dag_id for dag_id, moves in pair.journal.entries.moves.items() if moves != journal.moves.get(dag_id)}
    if not is_locked_by_us and (was_locked or current_holder(store)):
        moving |= _in_hand(pair)
    findings = [finding for finding in findings if finding.dag_id not in moving]
    accepted = set(pair.journal.entries.accepted)
    strays = {it.dag_id for it in findings if it.kind == "stray" and it.key not in accepted}
    on_new = [dag_id for dag_id in dag_ids if dag_id in strays and owner(dag_id, dags, journal) == "new"]
    waiting = {finding.key for finding in findings} - accepted
    return Watched(
        len(dag_ids),
        [finding for finding in findings if finding.key not in accepted],
        sum(finding.key in accepted for finding in findings),
        sorted(moving),
        [
            it
            for it in stray_triggers(pair, on_new)
            if WatchFinding("stray", it.dag_id, "", it.logical_date).key in waiting
        ],
    )


def mend(pair: Pair, approve: Callable[[Watched], None], *, should_forward: bool, should_accept: bool) -> Watched:
    """Forward stray triggers, or accept findings, then look again."""
    with pair.lock("watch --forward" if should_forward else "watch --accept"):
        found = watch(pair, is_locked_by_us=True)
        if not (found.forwardable if should_forward else found.acceptable):
            return found
        approve(found)
        problems = {stray: forward(pair, stray) for stray in found.forwardable} if should_forward else {}
        if should_accept:
            with pair.journal.change() as journal:
                journal.accepted += [finding.key for finding in found.acceptable]
        after = watch(pair, is_locked_by_us=True)
    after.forwarded = [stray for stray, problem in problems.items() if not problem]
    after.not_forwarded = [f"{it.dag_id} {it.run_id}: {problem}" for it, problem in problems.items() if problem]
    return after


def _in_hand(pair: Pair) -> set[str]:
    """The unfinished moves of the lock's holder. Those of another wave are a crash's."""
    journal = pair.journal.entries
    wave = journal.acts[-1].command.partition(" ")[2] if journal.acts else None
    return {dag_id for dag_id, move in journal.unfinished().items() if move.wave == wave}
