"""Keep secrets out of a report. It reads no variable, connection, conf or XCom, but free text may quote one."""

from dataclasses import is_dataclass, replace
from typing import Any

from mwaa_cutover.preflight.secrets import cleaner
from mwaa_cutover.preflight.subject import Subject
from mwaa_cutover.report.evidence import Evidence, Timeline

_FREE_TEXT = {
    *("description", "owners", "schedule", "written_off", "detail", "differences"),
    *("message", "reason", "items", "ticket", "unread"),
}


def masked(evidence: Evidence, subject: Subject | None) -> Evidence:
    clean = cleaner(subject)

    def walk(value: Any, is_free_text: bool) -> Any:
        if isinstance(value, str):
            return clean(value) if is_free_text else value
        if isinstance(value, list | tuple):
            return type(value)(walk(item, is_free_text) for item in value)
        if isinstance(value, dict):
            return {key: walk(item, is_free_text) for key, item in value.items()}
        if is_dataclass(value) and not isinstance(value, type | Timeline):
            return replace(value, **{name: walk(item, name in _FREE_TEXT) for name, item in vars(value).items()})
        return value

    result: Evidence = walk(evidence, False)
    return result
