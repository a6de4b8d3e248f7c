"""A report as SARIF 2.1.0, for code scanning."""

import os
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from mwaa_cutover.preflight.check import RAN
from mwaa_cutover.preflight.findings import RULES, Finding, Report

_LEVELS = {"blocker": "error", "warning": "warning", "info": "note"}


def sarif(report: Report, dags: Path) -> dict[str, Any]:
    """Paths start at the current folder, which in a pipeline is the repository's root."""
    driver = {
        "name": "mwaa-cutover",
        "version": version("mwaa-cutover"),
        "rules": [{"id": rule, "shortDescription": {"text": text}} for rule, text in RULES.items()],
    }
    gaps = [
        {"level": "warning", "message": {"text": f"{name}: {state}"}}
        for name, state in report.layers.items()
        if state != RAN
    ]
    is_whole = not report.layers_not_run
    run = {
        "tool": {"driver": driver},
        "invocations": [{"executionSuccessful": is_whole, "toolExecutionNotifications": gaps}],
        "results": [_result(finding, dags) for finding in report.findings],
    }
    return {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}


def _result(finding: Finding, dags: Path) -> dict[str, Any]:
    uri = quote(Path(os.path.relpath(dags / finding.file)).as_posix())
    result = {
        "ruleId": finding.rule,
        "level": _LEVELS[finding.severity],
        "message": {"text": f"{finding.message} {finding.mend}"},
        "locations": [{"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": finding.line}}}],
        "properties": {"dagIds": list(finding.dag_ids)},
    }
    if waived := finding.waived:
        why = f"{waived.reason} ({waived.owner}, until {waived.expires})"
        result["suppressions"] = [{"kind": "external", "status": "accepted", "justification": why}]
    return result
