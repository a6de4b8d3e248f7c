"""Write an Airflow 3 tree from an Airflow 2 tree, with the mends that cannot change what a DAG means."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from mwaa_cutover.errors import UsageError
from mwaa_cutover.preflight import lint
from mwaa_cutover.preflight.cache import checked
from mwaa_cutover.preflight.findings import Finding, Report
from mwaa_cutover.preflight.probe.facts import Site
from mwaa_cutover.preflight.subject import Subject, content_hash, files_of
from mwaa_cutover.preflight.workspace import copy_tree
from mwaa_cutover.progress import Progress

# An import error hides what comes after it, so each round may bring more to light.
MAX_ROUNDS = 4


def fix(subject: Subject, source: Path, out: Path, progress: Progress) -> Report:
    """The report is of the new tree. `source` is only read."""
    if not source.is_dir():
        raise UsageError(f"The DAG folder {source} is not a folder.")
    if out.resolve().is_relative_to(source.resolve()):
        raise UsageError(f"--out {out} is inside {source}, which rollback needs as it is. Name a folder beside it.")
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise UsageError(f"--out {out} is not empty. Name a new or empty folder.")
    try:
        out.mkdir(parents=True, exist_ok=True)
        copy_tree(source, out)
    except OSError as error:
        raise UsageError(f"Cannot write to {out}: {error.strerror}.") from None
    subject = subject.with_dags(subject.old.dags, out)
    # Our own mends come first: as long as the trees are equal, the old side's parse speaks for the new tree too.
    _edit(out, checked(subject, progress).findings)
    lint.fix(out)
    report = checked(subject, progress)
    for _ in range(MAX_ROUNDS):
        before = content_hash(out)
        _edit(out, report.findings)
        # ruff leaves the import of a name that it has replaced.
        lint.drop_unused_imports(out, {Site(it.file, it.line) for it in report.findings if it.rule == "removed-import"})
        if content_hash(out) == before:
            break
        report = checked(subject, progress)
    changed = [name for name, path in files_of(source) if path.read_bytes() != (out / name).read_bytes()]
    return replace(report, fixed_files=changed)


def _edit(folder: Path, findings: list[Finding]) -> None:
    """Works on bytes, and on one line at a time, so that encodings, line ends and layout stay."""
    edits: dict[Path, set[tuple[int, tuple[str, str]]]] = defaultdict(set)
    for finding in findings:
        if finding.edit and not finding.file.startswith("../") and (folder / finding.file).is_file():
            edits[folder / finding.file].add((finding.line, finding.edit))
    for path, changes in edits.items():
        lines = path.read_bytes().splitlines(keepends=True)
        for number, (pattern, replacement) in sorted(changes):
            if number <= len(lines):
                lines[number - 1] = re.sub(pattern.encode(), replacement.encode(), lines[number - 1])
        path.write_bytes(b"".join(lines))
