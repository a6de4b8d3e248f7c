"""The results of `init` and `doctor` as text for people."""

import shlex
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from textwrap import wrap

from rich.text import Text

from mwaa_cutover.cli.options import DEFAULT_CONFIG
lazy from mwaa_cutover.doctor.findings import CheckEntry, Diagnosis
lazy from mwaa_cutover.onboarding.project import Project

_WIDTH = 79
_LISTED = 12
_MARKS = {
    "passed": ("ok", "green"),
    "warning": ("warning", "yellow"),
    "failed": ("FAILED", "bold red"),
    "not-checked": ("not checked", "magenta"),
}


def project(made: Project) -> Iterator[Text | str]:
    tops = dict.fromkeys("".join(name.partition("/")[:2]) for name in made.files)
    yield from _indented(f"Wrote into {made.folder.absolute()}: {', '.join(tops)}", indent=0)
    if made.notes:
        yield Text("\nTo do", "bold")
    for note in made.notes:
        yield from _indented(note, "- ", indent=2)
    config = "" if made.config.name == DEFAULT_CONFIG.name else f" -c {shlex.quote(made.config.name)}"
    yield Text(f"\nThen, in that folder, once you have read {made.config.name}", "bold")
    for command, purpose in {
        f"mwaa-cutover check{config}": "what in your DAG code breaks or silently changes",
        "cdk synth": "needs the CDK's CLI: npm install -g aws-cdk",
        "cdk deploy --all": "creates resources that cost money",
        f"mwaa-cutover doctor{config}": "tries each access and assumption",
    }.items():
        yield f"  {command:<21} # {purpose}"


def diagnosis(found: Diagnosis) -> Iterator[Text | str]:
    headings = {"account": "Account", "both": "Both sides"}
    headings |= {side: f"{side.capitalize()} side: {name}" for side, name in found.environments.items()}
    for scope, findings in groupby(found.checks, lambda finding: finding.scope):
        yield Text(headings[scope], "bold")
        for finding in findings:
            yield from _finding(finding)
        yield ""
    counts = Counter(finding.status for finding in found.checks)
    if set(counts) == {"passed"}:
        yield Text(f"All clear: {counts['passed']} checks passed.", "green")
        return
    yield (
        f"Of {len(found.checks)} checks: {counts['passed']} passed, {counts['warning']} warned, "
        f"{counts['failed']} failed, {counts['not-checked']} could not run."
    )


def _finding(finding: CheckEntry) -> Iterator[Text | str]:
    word, style = _MARKS[finding.status]
    head = Text.assemble("  ", (f"{word:<12}", style), finding.check)
    if not finding.remedy:
        yield head + (f": {finding.message}" if len(head) + len(finding.message) + 2 <= _WIDTH else "")
        if len(head) + len(finding.message) + 2 > _WIDTH:
            yield from _indented(finding.message)
        return
    yield head
    yield from _indented(finding.message)
    for detail in finding.details[:_LISTED]:
        yield from _indented(detail, "- ")
    if len(finding.details) > _LISTED:
        yield from _indented(f"and {len(finding.details) - _LISTED} more; --json lists them all", "- ")
    yield from _indented(finding.remedy, "Mend: ")


def _indented(text: str, lead: str = "", indent: int = 16) -> list[str]:
    # ARNs and ids stay whole, so that they can be copied.
    first, later = " " * indent + lead, " " * (indent + len(lead))
    return wrap(
        text, _WIDTH, initial_indent=first, subsequent_indent=later, break_long_words=False, break_on_hyphens=False
    )
