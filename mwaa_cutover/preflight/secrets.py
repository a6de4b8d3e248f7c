"""Keep secrets out of a report. Errors and dataset URIs quote what the user's code was given."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from mwaa_cutover.preflight.findings import Report
from mwaa_cutover.preflight.subject import Subject

_SHORTEST = 6
_SENSITIVE = r"(?i:password|passwd|secret|token|api_?key|access_?key|private_?key|credential)"
_SHAPES = re.compile(
    rf"""(://)[^\s/@]+(?=@)|({_SENSITIVE}\w*(?:=|["']: *)["']?)[^\s"'&,)]+|(Bearer )\S+|\b()A[KS]IA[0-9A-Z]{{16}}"""
)
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def cleaner(subject: Subject | None) -> Callable[[str], str]:
    """Masks what looks like a secret, and the secrets that the subject is known to have."""
    given = list(subject.variables.values()) if subject else []
    for tree in (subject.old, subject.new) if subject else ():
        given += [
            *tree.environment.values(),
            *(value for key, value in tree.options.items() if re.search(f"{_SENSITIVE}|kwargs|_key", key)),
        ]
    values = sorted(
        {part for value in given for part in _parts(value) if len(part) >= _SHORTEST}, key=len, reverse=True
    )

    def clean(text: str) -> str:
        for value in values:
            text = text.replace(value, "***")
        return _CONTROL.sub(" ", _SHAPES.sub(lambda match: f"{match[match.lastindex or 0]}***", text))

    return clean


def scrubbed(report: Report, subject: Subject) -> Report:
    clean = cleaner(subject)
    return replace(
        report,
        findings=[replace(finding, message=clean(finding.message)) for finding in report.findings],
        links=[replace(link, via=clean(link.via)) if link.kind == "dataset" else link for link in report.links],
        unknown_links=[replace(link, reason=clean(link.reason)) for link in report.unknown_links],
        layers={name: clean(state) for name, state in report.layers.items()},
    )


def _parts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
        with suppress(ValueError, RecursionError):
            if isinstance(inner := json.loads(value), dict | list):
                yield from _parts(inner)
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _parts(inner)
