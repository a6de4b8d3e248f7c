"""The results of `check` and `propose` as text for people."""

import textwrap
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python
from rich.console import RenderableType
from rich.text import Text

from mwaa_cutover.planning.model import Proposal
from mwaa_cutover.preflight.check import RAN
from mwaa_cutover.preflight.findings import Finding, Report
from mwaa_cutover.progress import counted, some

Parts = Iterator[RenderableType]

_STYLES = {"blocker": "bold red", "warning": "yellow", "info": "dim"}


def data(found: Report) -> dict[str, Any]:
    plain: dict[str, Any] = to_jsonable_python(found)
    for finding in plain["findings"]:
        finding["fixable"] = bool(finding.pop("edit"))
    return plain


def report(found: Report, out: Path | None, *, verbose: bool) -> Parts:
    if out:
        yield f"Wrote {out}, with {counted(len(found.fixed_files), 'file')} changed. What is left to do there:\n"
    for finding in found.findings:
        if verbose or finding.severity != "info":
            yield from _finding(finding)
    if verbose:
        for link in found.links:
            kind = f"{link.kind} {link.via}".strip()
            yield f"{link.file}:{link.line}: link: {link.upstream} → {link.downstream} ({kind})"
        for unknown in found.unknown_links:
            yield f"{unknown.file}:{unknown.line}: unknown {unknown.kind} link: {unknown.dag_id}: {unknown.reason}"
    elif infos := Counter("waived" if it.waived else it.rule for it in found.findings if it.severity == "info"):
        yield Text(
            f"Info, listed by --verbose: {', '.join(f'{count} {rule}' for rule, count in infos.items())}.", "dim"
        )
    by_state: dict[str, list[str]] = {}
    for name, state in found.layers.items():
        by_state.setdefault(state, []).append(name)
    yield from (
        Text(f"{', '.join(names).capitalize()}: {state}", "yellow") for state, names in by_state.items() if state != RAN
    )
    links = counted(len(found.links), "link") + (
        f" and {len(found.unknown_links)} unknown" if found.unknown_links else ""
    )
    counts = f"{counted(found.count('blocker'), 'blocker')}, {counted(found.count('warning'), 'warning')}, {links}"
    style = (
        "bold red"
        if found.exit_code
        else "bold yellow"
        if found.count("warning") or set(by_state) != {RAN}
        else "bold green"
    )
    yield Text(
        f"Airflow {found.old_version} to {found.new_version}, {counted(len(found.dags), 'DAG')}: {counts}.", style
    )


def _finding(finding: Finding) -> Parts:
    dags = f" ({some(finding.dag_ids, 3)})" if finding.dag_ids else ""
    yield Text.assemble(
        f"{finding.file}:{finding.line}: ", (finding.severity, _STYLES[finding.severity]), f" {finding.rule}{dags}"
    )
    waived = finding.waived
    last = f"Waived by {waived.owner} until {waived.expires}: {waived.reason}" if waived else f"Mend: {finding.mend}"
    yield _indented(f"{finding.message}\n{last}\n")


def proposal(found: Proposal, written_to: Path | None) -> Parts:
    for name, dag_ids in found.kept_waves.items():
        yield f'wave "{name}" is in the config already, and stays: {some(dag_ids)}.'
    for wave in found.waves:
        yield Text(f'\nwave "{wave.name}": {counted(len(wave.dags), "DAG")}', "bold")
        window = wave.window
        when = [f"Window: {window.start} {window.timezone}, for {window.duration}."] if window else []
        yield _indented("\n".join([some(wave.dags, 20), *wave.reasons, *when]))
    sections = {
        "Never idle": [f"{it.dag_id}: {it.reason}" for it in found.never_idle],
        "Triggered from outside": [f"{it.dag_id}: {it.reason}" for it in found.outside_triggered],
        "Unknown links": [f"{it.dag_id} ({it.file}:{it.line}): {it.reason}." for it in found.unknown_links],
        "Notes": found.notes,
        "MWAA's in-place upgrade may serve you better": [found.in_place] if found.in_place else [],
    }
    for title, lines in sections.items():
        if lines:
            yield Text(f"\n{title}", "bold yellow")
            yield _indented("\n".join(lines))
    waves = counted(len(found.waves), "wave")
    if not found.waves:
        yield "\nNo DAG is left to plan." + (
            " --afresh shows a plan that ignores the config's waves." if found.kept_waves else ""
        )
    else:
        yield (
            f"\nAdded {waves} to {written_to}."
            if written_to
            else f"\nNothing was changed. --write adds the {waves} to the config."
        )


def _indented(text: str) -> RenderableType:
    return textwrap.indent(text, "  ")
