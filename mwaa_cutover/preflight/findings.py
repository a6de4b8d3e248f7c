"""What `check` reports."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Literal

from mwaa_cutover.errors import Exit
from mwaa_cutover.model.records import Link
from mwaa_cutover.model.settings import SettingsUsed
from mwaa_cutover.preflight.probe.facts import Site

Severity = Literal["blocker", "warning", "info"]
SEVERITIES: tuple[Severity, ...] = ("blocker", "warning", "info")

RULES = {
    "not-checked": "Something could not be looked at",
    "stand-in": "A DAG file was parsed with made-up variables or connections",
    "import-error": "A DAG file does not import on the new side",
    "removed-import": "A module or name is gone from the new side",
    "removed-api": "An argument, method or class is gone from the new side",
    "moved-import": "Imports that still work have a new home",
    "missing-dag": "A DAG is not on the new side",
    "extra-dag": "A DAG is only on the new side",
    "schedule-differs": "A DAG runs at other times, or for other intervals",
    "structure-differs": "Tasks, edges or limits differ",
    "data-interval": "Dates depend on an option whose default changed",
    "catchup-default": "Catch-up depends on an option whose default changed",
    "airflowignore": "`.airflowignore` depends on an option whose default changed",
    "starts-unpaused": "A DAG would start by itself on the new side",
    "max-active-tasks": "`max_active_tasks` counts per run",
    "sla": "SLAs are gone",
    "email-alert": "E-mail alerts need an SMTP connection",
    "task-marker": "Clearing no longer follows an `ExternalTaskMarker`",
    "depends-on-past": "A run without a logical date has no past",
    "sensor-date": "A sensor matches on a logical date that is gone",
    "triggered-interval": "A triggered run's interval no longer follows its logical date",
    "no-logical-date": "Dates are read in a run that has none",
    "removed-context": "A context key, attribute or `AIRFLOW_CTX_*` variable is gone",
    "asset-event-key": "Asset events are looked up by a string",
    "run-id": "Run ids are named differently",
    "xcom-no-task-ids": "`xcom_pull` without `task_ids` searches the calling task only",
    "xcom-default": "`xcom_pull` ignores `default`",
    "xcom-prior-dates": "`include_prior_dates` gives a list",
    "xcom-mapped": "Pulling from one mapped instance gives a bare value",
    "xcom-missing": "Pulling from several tasks gives None for each that pushed nothing",
    "metadata-database": "A task uses the metadata database",
    "airflow-cli": "A task runs the `airflow` command",
    "rest-api-v1": "A task calls Airflow 2's REST API",
    "changed-call": "A call raises or returns something else",
    "template-error": "A template fails on the new side",
    "template-differs": "A template or an f-string comes out differently",
    "requirements": "A requirement does not suit the new side",
    "plugin": "A plugin does not load, or needs Flask",
    "option": "An Airflow option is gone, or means something else",
    "waiver": "A waiver has expired, or matches nothing",
}
# These concern an environment as a whole, and so every DAG.
GLOBAL_RULES = {"requirements", "plugin", "option"}


@dataclass(frozen=True)
class Waived:
    severity: Severity
    reason: str
    owner: str
    expires: date


@dataclass(frozen=True)
class Finding:
    rule: str
    severity: Severity
    dag_ids: tuple[str, ...]
    file: str
    line: int
    message: str
    mend: str
    edit: tuple[str, str] | None = None  # a pattern and its replacement, which mend this line safely
    waived: Waived | None = None


def found(
    rule: str,
    severity: Severity,
    dag_ids: str | Iterable[str],
    site: Site,
    message: str,
    mend: str,
    edit: tuple[str, str] | None = None,
) -> Finding:
    ids = (dag_ids,) if isinstance(dag_ids, str) else tuple(dag_ids)
    return Finding(rule, severity, ids, site.file, site.line, message, mend, edit)


def merged(findings: Iterable[Finding]) -> list[Finding]:
    """One finding for each cause, however many DAGs share it; the worst first."""
    dag_ids: dict[Finding, set[str]] = {}
    for finding in findings:
        dag_ids.setdefault(replace(finding, dag_ids=()), set()).update(finding.dag_ids)
    return sorted(
        (replace(finding, dag_ids=tuple(sorted(ids))) for finding, ids in dag_ids.items()),
        key=lambda it: (SEVERITIES.index(it.severity), it.file, it.line, it.rule, it.message),
    )


@dataclass(frozen=True, order=True)
class UnknownLink:
    dag_id: str
    kind: str
    reason: str
    file: str
    line: int


@dataclass(frozen=True)
class CheckedDag:
    dag_id: str
    file: str
    owners: tuple[str, ...]
    tags: tuple[str, ...]
    is_continuous: bool
    settings: SettingsUsed = field(default_factory=SettingsUsed)


@dataclass(frozen=True)
class Report:
    old_version: str
    new_version: str
    findings: list[Finding]
    links: list[Link]
    unknown_links: list[UnknownLink]
    dags: list[CheckedDag]
    layers: dict[str, str]  # "ran", or why not, or why in part only
    layers_not_run: list[str] = field(default_factory=list)
    fixed_files: list[str] = field(default_factory=list)

    def count(self, severity: Severity) -> int:
        return sum(finding.severity == severity for finding in self.findings)

    @property
    def exit_code(self) -> Exit:
        return Exit.REFUSED if self.count("blocker") else Exit.DONE
