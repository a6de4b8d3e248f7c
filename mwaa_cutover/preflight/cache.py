"""Reports, kept by the content of what was checked."""

import os
from contextlib import suppress

from pydantic import TypeAdapter

from mwaa_cutover import programs
from mwaa_cutover.preflight.check import RAN, check
from mwaa_cutover.preflight.findings import Report
from mwaa_cutover.preflight.subject import Subject
from mwaa_cutover.progress import Progress

_REPORT = TypeAdapter(Report)


def checked(subject: Subject, progress: Progress, *, reuse: bool = True) -> Report:
    fingerprint = subject.fingerprint()
    path = programs.cache_folder() / "checks" / f"{fingerprint}.json"
    if reuse:
        with suppress(OSError, ValueError):
            return _REPORT.validate_json(path.read_bytes())
    report = check(subject, progress)
    with suppress(OSError, ValueError):  # without a cache, the next check is only slower
        if _is_repeatable(report) and fingerprint == subject.fingerprint():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            draft = path.with_suffix(f".{os.getpid()}")
            draft.write_bytes(_REPORT.dump_json(report))
            draft.replace(path)
        else:
            path.unlink(missing_ok=True)
    return report


def _is_repeatable(report: Report) -> bool:
    """A failed install or a timeout may be this machine's passing trouble."""
    return all(report.layers[name] == RAN for name in ("ruff", "parse", "environment"))
