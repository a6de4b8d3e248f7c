"""What surrounds the DAGs: requirements, plugins, `.airflowignore` and Airflow's options."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePosixPath

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from mwaa_cutover.config.requirements_file import requirement_lines
from mwaa_cutover.preflight.evidence import Evidence
from mwaa_cutover.preflight.findings import Finding, found
from mwaa_cutover.preflight.probe.facts import Site
from mwaa_cutover.preflight.subject import Subject, read_text
from mwaa_cutover.progress import some

# Stand for files outside the DAG folder, whose real paths are put in last.
REQUIREMENTS, OPTION = "<requirements>", "<option>"
_CHANGED_OPTIONS = {
    "core.enable_xcom_pickling": (
        "XComs are no longer pickled: a task that pushes anything but JSON or a known class fails.",
        "Push JSON, or use an XCom backend. Then set the option to False on the new side.",
    ),
    "core.max_active_tasks_per_dag": (
        "This now limits each run of a DAG, not all its runs together.",
        "Use pools where the limit protects something.",
    ),
}


def class_options(subject: Subject) -> dict[str, str]:
    """The options that name a class or function, which must import on the new side."""
    return {
        key: value
        for key, value in subject.new.options.items()
        if re.search(r"(backend|_class|_callable|_policy)$", key) and re.fullmatch(r"\w+(\.\w+)+", value)
    }


def requirements(subject: Subject) -> Iterator[Finding]:
    version = subject.new.version
    text = read_text(subject.new.requirements) if subject.new.requirements else ""
    for number, line in requirement_lines(text):
        site = Site(REQUIREMENTS, number)
        if (pinned := re.search(r"^(?:-c|--constraint).*constraints-(\d+\.\d+\.\d+)", line)) and pinned[1] != version:
            message = (
                f"These are the constraints of Airflow {pinned[1]}. pip fails, and MWAA starts without your packages."
            )
            yield found("requirements", "blocker", (), site, message, f"Use the constraints of Airflow {version}.")
        with suppress(InvalidRequirement):
            wanted = Requirement(line)
            if canonicalize_name(wanted.name) == "apache-airflow" and version not in wanted.specifier:
                message = f"This rules out Airflow {version}. pip fails, and MWAA starts without your packages."
                yield found("requirements", "blocker", (), site, message, "Remove the line: MWAA brings Airflow.")


def plugins(evidence: Evidence) -> Iterator[Finding]:
    for file, error in evidence.new.setup.plugin_failures.items():
        site = next(
            (it.site for it in evidence.imports if it.site.file == file and it.name in evidence.new.setup.unresolved),
            Site(file, 1),
        )
        message = f"This plugin does not load on {evidence.target}: {error[:200]}."
        yield found(
            "plugin",
            "blocker",
            (),
            site,
            message,
            "Change it for Airflow 3, or leave it out of the new side's plugins.",
        )
    for file, view in evidence.new.setup.plugin_views:
        lines = evidence.sources.lines(file)
        site = Site(file, next((number for number, line in enumerate(lines, 1) if re.match(rf"\s*{view}\b", line)), 1))
        message = f"`{view}` is for Airflow 2's Flask UI. It needs the FAB provider's compatibility layer, at best."
        yield found("plugin", "warning", (), site, message, "Use `fastapi_apps` or `external_views`.")


def ignore_files(evidence: Evidence) -> Iterator[Finding]:
    setup = evidence.new.setup
    by_site: dict[Site, list[str]] = {}
    for file in sorted(set(setup.files) ^ set(setup.files_as_globs)):
        by_site.setdefault(_ignoring_line(evidence, file), []).append(file)
    for site, files in by_site.items():
        yield found(
            "airflowignore",
            "info",
            (),
            site,
            f"Read as globs, Airflow 3's default, this would treat {some(files, 3)} the other way round. The pinned "
            "core.dag_ignore_file_syntax=regexp prevents that.",
            "Rewrite the patterns as globs before you remove that option.",
        )


def options(evidence: Evidence) -> Iterator[Finding]:
    old, new = evidence.old.setup, evidence.new.setup
    for key, value in evidence.subject.new.options.items():
        site = Site(f"{OPTION}{key}", 1)
        if key in _CHANGED_OPTIONS:
            if value.lower() not in ("false", "f", "0"):
                yield found(
                    "option", "warning", (), site, f"{key}: {_CHANGED_OPTIONS[key][0]}", _CHANGED_OPTIONS[key][1]
                )
        elif key not in new.options and (key in old.options or key in new.option_advice):
            mend = new.option_advice.get(key) or "Remove it, or set what replaces it."
            yield found("option", "warning", (), site, f"{evidence.target} has no option {key}.", mend)
        elif key in class_options(evidence.subject) and value in new.unresolved:
            message = f"{key} names something that {evidence.target} cannot import: {new.unresolved[value]}."
            yield found("option", "blocker", (), site, message, "Give its Airflow 3 path under the new side's options.")


def _ignoring_line(evidence: Evidence, file: str) -> Site:
    candidates = [str(folder / ".airflowignore") for folder in PurePosixPath(file).parents]
    present = [name for name in candidates if evidence.sources.exists(name)] or candidates[-1:]
    for name in present:
        for number, line in enumerate(evidence.sources.lines(name), 1):
            with suppress(re.error):
                if (pattern := line.partition("#")[0].strip()) and re.search(pattern, file):
                    return Site(name, number)
    return Site(present[0], 1)
