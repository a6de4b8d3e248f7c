"""Files that do not import, and names that are gone."""

import re
from collections.abc import Iterator

from mwaa_cutover.preflight.evidence import Evidence
from mwaa_cutover.preflight.findings import Finding, Severity, found
from mwaa_cutover.preflight.imports import guarded_nodes
from mwaa_cutover.preflight.lint import Lint
from mwaa_cutover.preflight.probe.facts import PLUGINS, Failure, FileFacts, Site
from mwaa_cutover.progress import counted, some

_REFUSED_ARGUMENT = re.compile(r"unexpected keyword argument '(\w+)'|Invalid arguments were:.*?\{'(\w+)'")
_RENAMED = {
    "schedule_interval": "schedule",
    "timetable": "schedule",
    "concurrency": "max_active_tasks",
    "fail_stop": "fail_fast",
    "task_concurrency": "max_active_tis_per_dag",
}
_TRIGGER_RULES = {"none_failed_or_skipped": "none_failed_min_one_success", "dummy": "always"}
_ADVICE = {
    r"(?i)subdag": "Use a task group.",
    r"days_ago": "Use a fixed date, such as pendulum.datetime(2026, 1, 1).",
    r"\.(Postgres|MySql|MsSql|Sqlite|Snowflake|Oracle|Jdbc|Trino|RedshiftSQL)Operator$": (
        "Use SQLExecuteQueryOperator from airflow.providers.common.sql, with `conn_id`."
    ),
    r"SimpleHttpOperator": "Use HttpOperator.",
    r"airflow\.datasets|timetables\.datasets": "Use Asset and its kin from airflow.sdk, and AssetOrTimeSchedule.",
}
_BRING_WHAT_IT_NEEDS = (
    "Give the packages, plugins and variables that it needs: --requirements, --plugins, --variables, or the config."
)


def import_errors(evidence: Evidence) -> Iterator[Finding]:
    gone = {found_import.site for found_import in evidence.imports if _is_gone(evidence, found_import.name)}
    for name, file in evidence.new.files.items():
        old = evidence.old.files.get(name)
        dag_ids = evidence.dags_in(name)
        if file.stand_ins and not file.failure:
            message = f"This was parsed with made-up values for {some(file.stand_ins)}; real ones may give other DAGs."
            yield found("stand-in", "info", dag_ids, Site(name, 1), message, "Give real variables with --variables.")
        if not (failure := file.failure) or (failure.frames and failure.frames[0] in gone):
            continue
        site = _blamed(file, failure)
        if file.is_stuck or (old and old.failure and _is_same(old.failure, failure)):
            if file.is_stuck or re.search("Timeout|SystemExit", _kind(failure)):
                why, mend = "its import does not finish", "Move slow work and exits from the top level into tasks."
            else:
                why, mend = f"here it does not import on {evidence.origin} either", _BRING_WHAT_IT_NEEDS
            yield found("not-checked", "blocker", dag_ids, site, f"Not checked: {why}: {_brief(failure)}", mend)
        else:
            site, mend, edit = _cause(evidence, file, failure) or (
                site,
                _mend_at(evidence, site, failure.message),
                None,
            )
            message = f"This fails to import on {evidence.target}, so its DAGs vanish: {_brief(failure)}"
            yield found("import-error", "blocker", dag_ids, site, message, mend, edit)


def not_compared(evidence: Evidence) -> Iterator[Finding]:
    for name, file in evidence.old.files.items():
        new = evidence.new.files.get(name)
        if file.failure and not (new and new.failure):
            message = f"Not compared: here it does not import on {evidence.origin}: {_brief(file.failure)}"
            site = _blamed(file, file.failure)
            yield found("not-checked", "warning", evidence.dags_in(name), site, message, _BRING_WHAT_IT_NEEDS)
    for task in evidence.tasks:
        for gap in task.facts.gaps:
            message = f"A task was checked in part only: {gap}."
            yield found("not-checked", "warning", task.dag_id, task.site, message, "Review it by hand.")
    for name, dag_ids in evidence.dags_by_file.items():
        if evidence.sources.is_too_big(name):
            message = "This file is over 2 MiB: its imports were not all tried, and lines in it may be inexact."
            yield found("not-checked", "warning", dag_ids, Site(name, 1), message, "Split it, or review it by hand.")


def removed_imports(evidence: Evidence) -> Iterator[Finding]:
    """Also those after a file's first error, and those inside functions, which fail only when the task runs."""
    stopped_at = {
        file.failure.frames[0] for file in evidence.new.files.values() if file.failure and file.failure.frames
    }
    failing = _failing_files(evidence)
    advice = {lint.name: lint.advice for lint in evidence.lints}
    # Of the names that one line takes from a missing module, the first stands for all.
    causes = {(it.site, evidence.new.setup.unresolved.get(it.name)): it for it in reversed(evidence.imports)}
    for it in causes.values():
        # At the top level of a file that did import, it was never run.
        is_reached = _is_in_use(evidence, it.site.file) if it.is_in_function else it.site.file in failing
        is_run = it.site in stopped_at or (is_reached and not it.is_guarded)
        if is_run and _is_gone(evidence, it.name):
            reason = evidence.new.setup.unresolved[it.name]
            message = f"`{it.name}` cannot be imported on {evidence.target}: {reason}."
            mend = _advice(f"{it.name}", reason) or advice.get(it.name) or "Use what replaces it in Airflow 3."
            yield found(
                "removed-import", "blocker", evidence.dags_by_file.get(it.site.file, ()), it.site, message, mend
            )


def lints(evidence: Evidence, others: list[Finding]) -> Iterator[Finding]:
    """ruff judges by Airflow 3.0 and by names alone. What the real target says comes first."""
    covered = {(finding.file, finding.line) for finding in others if finding.severity != "info"}
    failing = _failing_files(evidence)
    moved = []
    for lint in evidence.lints:
        file, is_path = lint.site.file, lint.name.startswith("airflow.")
        if not _is_in_use(evidence, file) or _is_guarded(evidence, lint.site):
            continue
        if is_path and lint.code != "AIR303" and lint.name not in evidence.new.setup.unresolved:
            moved.append(lint)
        elif (file, lint.site.line) in covered or (is_path and lint.code.startswith("AIR31")):
            continue
        elif (file in failing or lint.code == "AIR303" or not is_path) and not _was_followed(evidence, lint):
            is_certain = (is_path and lint.code != "AIR303") or (file in failing and lint.code == "AIR301")
            mend = _advice(lint.name) or lint.advice or "Use what replaces it in Airflow 3."
            dag_ids = evidence.dags_by_file.get(file, ())
            severity: Severity = "blocker" if is_certain else "warning"
            yield found("removed-api", severity, dag_ids, lint.site, f"{lint.message} (ruff {lint.code}).", mend)
    if moved:
        files = {lint.site.file for lint in moved}
        names = counted(len({lint.name for lint in moved}), "name")
        message = f"{names} in {counted(len(files), 'file')} moved, but the old imports work on {evidence.target}."
        yield found("moved-import", "info", (), moved[0].site, message, "`check --fix --out DIR` rewrites them.")


def _failing_files(evidence: Evidence) -> set[str]:
    """The DAG files that do not import on the new side, and the helpers that they did not get to."""
    failed = [file for file in evidence.new.files.values() if file.failure]
    names = {file.file for file in failed} | {
        frame.file for file in failed if file.failure for frame in file.failure.frames
    }
    if evidence.is_one_tree:
        loaded = {name for file in evidence.new.files.values() for name in file.helpers}
        names |= {
            name for file in failed if (old := evidence.old.files.get(file.file)) for name in old.helpers
        } - loaded
    return names


def _was_followed(evidence: Evidence, lint: Lint) -> bool:
    """Whether our own rules know better: they see which names really come from the context."""
    is_ours = lint.name in evidence.old.setup.context or lint.name.startswith("sla")
    dag_ids = evidence.dags_by_file.get(lint.site.file, set())
    return is_ours and dag_ids <= evidence.dags.keys()


def _is_guarded(evidence: Evidence, site: Site) -> bool:
    guarded = guarded_nodes(evidence.sources, site.file)
    nodes = evidence.sources.nodes(site.file) if guarded else ()
    return any(id(node) in guarded for node in nodes if getattr(node, "lineno", 0) == site.line)


def _is_in_use(evidence: Evidence, file: str) -> bool:
    return file in evidence.dags_by_file or file.startswith(PLUGINS)


def _is_gone(evidence: Evidence, name: str) -> bool:
    """A provider that is missing on both sides is missing from this check, and may well be on the service."""
    reason, old_reason = evidence.new.setup.unresolved.get(name), evidence.old.setup.unresolved.get(name)
    return bool(reason) and not (old_reason and name.startswith("airflow.providers.") and "NotFound" in str(reason))


def _blamed(file: FileFacts, failure: Failure) -> Site:
    return failure.frames[0] if failure.frames else Site(file.file, 1)


def _cause(evidence: Evidence, file: FileFacts, failure: Failure) -> tuple[Site, str, tuple[str, str] | None] | None:
    """An argument may be written far from the call that refuses it."""
    old = evidence.old.files.get(file.file)
    files = [file.file, *file.helpers, *(old.helpers if old else ())]
    if refused := _REFUSED_ARGUMENT.search(failure.message):
        name = refused[1] or refused[2]
        site = evidence.sources.argument(name, failure.frames, files) or _blamed(file, failure)
        if new_name := _RENAMED.get(name):
            edit = rf"""(?<=["']){name}(?=["'] *(:|\] *=))|(?<![\w.]){name}(?==)""", new_name
            return site, f"Rename `{name}` to `{new_name}`.", edit
        if name == "provide_context":
            return site, "Remove `provide_context`, which did nothing.", (r"\bprovide_context *= *(True|False),? *", "")
        return site, _mend_at(evidence, site, "", f"Remove `{name}`, or use what replaces it."), None
    for rule, new_rule in _TRIGGER_RULES.items():
        if f"'{rule}'" in failure.message and re.search("(?i)trigger_?rule", failure.message):
            site = evidence.sources.text(rule, "trigger_rule", failure.frames, files) or _blamed(file, failure)
            return site, f"Use the trigger rule `{new_rule}`.", (rf"""(trigger_rule\W+){rule}\b""", rf"\g<1>{new_rule}")
    return None


def _mend_at(evidence: Evidence, site: Site, error: str, otherwise: str = "Change this line for Airflow 3.") -> str:
    return _advice("", error) or next(
        (it.advice for it in evidence.lints if it.site == site and it.code == "AIR301" and it.advice), otherwise
    )


def _advice(name: str, error: str = "") -> str | None:
    if missing := re.search(r"No module named 'airflow\.providers\.(\w+)'", error):
        return f"Add the `{missing[1]}` provider to the new side's requirements."
    if "Direct database access" in error or "Metadatabase" in error:
        return "DAG files cannot reach the metadata database any more. Use the Task SDK or the REST API, in a task."
    return next((advice for pattern, advice in _ADVICE.items() if re.search(pattern, name)), None)


def _kind(failure: Failure) -> str:
    return failure.message.partition(":")[0].rpartition(".")[2]


def _is_same(old: Failure, new: Failure) -> bool:
    return (_kind(old), old.frames[:1]) == (_kind(new), new.frames[:1])


def _brief(failure: Failure) -> str:
    """Airflow quotes the values of refused arguments, which may be secrets."""
    message = re.sub(r"(Invalid arguments were:).*?\{'(\w+)'.*", r"\1 \2", failure.message)
    message = re.sub(r"\[[^\]]{80,}\]", "[…]", message)
    return (message if len(message) < 300 else message[:300] + "…").rstrip(".") + "."
