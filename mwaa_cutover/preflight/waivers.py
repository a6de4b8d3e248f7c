"""Findings that the user has accepted, for a reason and for a time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date

from mwaa_cutover.config.checking import Waiver
from mwaa_cutover.config.fields import suggestion
from mwaa_cutover.errors import UsageError
from mwaa_cutover.model.selection import matches_any
from mwaa_cutover.preflight.findings import RULES, Finding, Waived, found, merged
from mwaa_cutover.preflight.probe.facts import Site

# Stands for a waiver's place in the config file, which is put in last.
WAIVER = "<waiver>"


def validate(waivers: Sequence[Waiver]) -> None:
    for waiver in waivers:
        if waiver.rule not in RULES:
            hint = suggestion(waiver.rule, list(RULES)) or "`check` prints each finding's rule."
            raise UsageError(f'waivers: there is no rule "{waiver.rule}". {hint}')


def waive(findings: Sequence[Finding], waivers: Sequence[Waiver], today: date) -> list[Finding]:
    """A waived finding stays in the report, as `info`."""
    result = list(findings)
    for number, waiver in enumerate(waivers):
        site, whose = Site(f"{WAIVER}{number}", 1), f"{waiver.owner}'s waiver of {waiver.rule}"
        waived = [part for finding in result for part in _split(finding, waiver)]
        if waived == result:
            result.append(found("waiver", "info", (), site, f"{whose} matches no finding.", "Remove it."))
        elif waiver.expires < today:
            message = f"{whose} expired on {waiver.expires}."
            result.append(found("waiver", "warning", (), site, message, "Mend the finding, or renew the waiver."))
        else:
            result = waived
    return merged(result)


def _split(finding: Finding, waiver: Waiver) -> Iterator[Finding]:
    covered = tuple(dag_id for dag_id in finding.dag_ids if matches_any(dag_id, waiver.dags or ["*"]))
    fits = finding.rule == waiver.rule and matches_any(finding.file, waiver.files or ["*"])
    if finding.severity == "info" or not fits or (waiver.dags and not covered):
        yield finding
        return
    note = Waived(finding.severity, waiver.reason, waiver.owner, waiver.expires)
    yield replace(finding, severity="info", dag_ids=covered, waived=note)
    if rest := tuple(sorted(set(finding.dag_ids) - set(covered))):
        yield replace(finding, dag_ids=rest)
