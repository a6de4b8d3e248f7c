"""`watch`: one pass over both sides, beside whatever else is going on."""

from collections.abc import Callable
from dataclasses import dataclass, field

from mwaa_cutover.errors import Exit
from mwaa_cutover.guard.findings import URGENT, WatchFinding, ledger_findings, ownership_findings, unplanned_dags
from mwaa_cutover.guard.forward import StrayTrigger, forward, stray_triggers
from mwaa_cutover.model.ownership import Ownership, owner
from mwaa_cutover.model.selection import users_dags
from mwaa_cutover.proof.verify import make_ledger
from mwaa_cutover.sides.migration import Migration
from mwaa_cutover.sides.pair import Pair, SidesNotReadyError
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


def watch(pair: Pair) -> Watched:
    store, findings = pair.account.store, list[WatchFinding]()
    try:
        pair.stand_by(pair.dags())
    except SidesNotReadyError as error:
        findings += [
            WatchFinding("unwell", None, f"{problem} Runs could not be checked.") for problem in error.problems
        ]
    holder_before = current_holder(store)
    pair.journal.reload()
    dags, journal = pair.dags(), pair.journal.entries
    dag_ids = list(users_dags(dags, journal))
    if not findings:
        findings += ledger_findings(make_ledger(pair, dag_ids, dags))
    findings = [*ownership_findings(pair.config, dags, journal), *findings, *unplanned_dags(pair.config, dags, journal)]

    # What a move did to a DAG while we looked would pass for a fault.
    pair.journal.reload()
    moving = {dag_id for dag_id, moves in pair.journal.entries.moves.items() if moves != journal.moves.get(dag_id)}
    for holder in filter(None, (holder_before, current_holder(store))):
        moving |= {d for d in journal.moves if Ownership.of(d, dags, journal).is_moving_with(holder.wave)}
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


def mend(
    migration: Migration, approve: Callable[[Watched], None], *, should_forward: bool, should_accept: bool
) -> Watched:
    """Forward stray triggers, or accept findings, then look again."""
    with migration.changing("watch --forward" if should_forward else "watch --accept") as pair:
        found = watch(pair)
        if not (found.forwardable if should_forward else found.acceptable):
            return found
        approve(found)
        problems = {stray: forward(pair, stray) for stray in found.forwardable} if should_forward else {}
        if should_accept:
            with pair.journal.change() as journal:
                journal.accepted += [finding.key for finding in found.acceptable]
        after = watch(pair)
    after.forwarded = [stray for stray, problem in problems.items() if not problem]
    after.not_forwarded = [f"{it.dag_id} {it.run_id}: {problem}" for it, problem in problems.items() if problem]
    return after
