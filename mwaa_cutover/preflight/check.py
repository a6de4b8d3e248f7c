"""Run every layer of `check`, and gather the findings."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from mwaa_cutover import programs
from mwaa_cutover.errors import CutoverError, UsageError
from mwaa_cutover.preflight import lint, secrets
from mwaa_cutover.preflight.evidence import Evidence
from mwaa_cutover.preflight.findings import CheckedDag, Finding, Report, found, merged
from mwaa_cutover.preflight.imports import Import, airflow_imports, image_packages
from mwaa_cutover.preflight.links import find_links, settings_used
from mwaa_cutover.preflight.probe.facts import Site
from mwaa_cutover.preflight.rules import (
    access,
    context,
    dates,
    environment,
    loading,
    rendering,
    run_ids,
    settings,
    structure,
    xcom,
)
from mwaa_cutover.preflight.sources import Sources
from mwaa_cutover.preflight.subject import Subject, content_hash, read_text
from mwaa_cutover.preflight.workspace import Parse, Workspace
from mwaa_cutover.progress import Progress, counted
from mwaa_cutover.waiting import in_parallel

RAN = "ran"
WHOLE_FOLDER = Site(".", 1)
_NEED_AIRFLOW = ("parse", "comparison", "templates", "callables", "environment")
_RULES = (
    *(loading.import_errors, loading.not_compared, loading.removed_imports, structure.presence, structure.differences),
    *(settings.settings, dates.dates, context.removed, run_ids.run_ids, xcom.xcom, access.access),
    *(environment.plugins, environment.ignore_files, environment.options, rendering.texts_in_code),
)


def check(subject: Subject, progress: Progress) -> Report:
    """The findings before waivers. Both folders are copied first, so that no DAG file writes into the user's."""
    for name, tree in (("old", subject.old), ("new", subject.new)):
        if tree.dags and not tree.dags.is_dir():
            raise UsageError(f"The {name} side's DAG folder {tree.dags} is not a folder.")
    with tempfile.TemporaryDirectory(prefix="mwaa-cutover-check-", ignore_cleanup_errors=True) as scratch:
        report = _Check(subject, Path(scratch).resolve(), progress).run()
    return secrets.scrubbed(report, subject)


class _Check:
    def __init__(self, subject: Subject, scratch: Path, progress: Progress) -> None:
        self._subject, self._progress = subject, progress
        self._old, self._new = (
            Workspace(scratch / "old", subject, subject.old),
            Workspace(scratch / "new", subject, subject.new),
        )
        self._sources = {workspace: Sources(workspace.dags) for workspace in (self._old, self._new)}
        self._findings = list(environment.requirements(subject))
        self._are_requirements_wrong = bool(self._findings)
        self._layers = dict.fromkeys(("ruff", *_NEED_AIRFLOW), RAN)
        self._not_run: list[str] = []

    def run(self) -> Report:
        subject = self._subject
        is_one_tree = content_hash(subject.old.dags) == content_hash(subject.new.dags)
        if is_one_tree and subject.old.plugins == subject.new.plugins:
            self._sources[self._old] = self._sources[self._new]
        imports = {workspace: airflow_imports(sources) for workspace, sources in self._sources.items()}
        lints = self._lint()
        names = {it.name for it in imports[self._new]} | {it.name for it in lints if it.name.startswith("airflow.")}
        names |= set(environment.class_options(subject).values())
        self._progress.status(
            f"Starting Airflow {subject.old.version} and {subject.new.version}; installing them unless cached"
        )
        try:
            old, new = in_parallel(lambda workspace: self._parse(workspace, imports[workspace], names), list(imports))
        except UsageError:
            raise
        except CutoverError as error:
            self._could_not_run(_NEED_AIRFLOW, error)
            self._findings += [
                found("removed-api", "warning", (), it.site, f"{it.message} (ruff {it.code}).", it.advice)
                for it in lints
                if it.code.startswith("AIR30")
            ]
            versions = subject.old.version, subject.new.version
            return Report(*versions, merged(self._findings), [], [], [], self._layers, self._not_run)
        sources = self._sources[self._old], self._sources[self._new]
        return self._judge(Evidence(subject, old, new, *sources, is_one_tree, imports[self._new], lints))

    def _judge(self, evidence: Evidence) -> Report:
        findings = [finding for rule in _RULES for finding in rule(evidence)]
        findings += rendering.renderings(evidence, findings)
        findings += loading.lints(evidence, findings)
        findings += self._gaps(evidence)
        used = settings_used(evidence)
        dags = [
            CheckedDag(
                dag.dag_id,
                dag.file,
                tuple(dag.owners),
                tuple(dag.tags),
                dag.timetable == "ContinuousTimetable",
                used[dag.dag_id],
            )
            for _, dag in sorted((evidence.dags | evidence.old.dags).items())
        ]
        versions = self._subject.old.version, self._subject.new.version
        findings = merged(self._findings + findings)
        return Report(*versions, findings, *find_links(evidence), dags, self._layers, self._not_run)

    def _gaps(self, evidence: Evidence) -> Iterator[Finding]:
        failed = {name for parse in (evidence.old, evidence.new) for name, file in parse.files.items() if file.failure}
        if failed:
            self._layers |= dict.fromkeys(
                ("comparison", "templates", "callables"), f"in part: {counted(len(failed), 'file')} did not import"
            )
        files = [file for parse in (evidence.old, evidence.new) for file in parse.files.values()]
        if slow := {
            file.file for file in files if file.is_stuck or (file.failure and "Timeout" in file.failure.message)
        }:
            self._layers["parse"] = f"in part: {counted(len(slow), 'file')} did not finish"
        if self._subject.old.dags is None:
            self._leave_out(("comparison", "templates"), "the old side's DAG folder is not here")
            message = (
                "Schedules, tasks and rendered templates were not compared: the old side's DAG folder is not here."
            )
            yield found(
                "not-checked", "warning", (), WHOLE_FOLDER, message, "Download it, and name it in old.dags_folder."
            )
        if not (evidence.dags or evidence.old.dags or failed):
            message = "Neither Airflow finds a DAG here, so nothing was checked."
            yield found(
                "not-checked", "warning", (), WHOLE_FOLDER, message, "Name the folder that holds the DAG files."
            )

    def _lint(self) -> list[lint.Lint]:
        try:
            return lint.lint(self._new.dags, self._new.home / "plugins")
        except CutoverError as error:
            self._could_not_run(("ruff",), error)
            return []

    def _parse(self, workspace: Workspace, imports: list[Import], names: set[str]) -> Parse:
        def on_file(done: int, total: int) -> None:
            if workspace is self._new:
                self._progress.status(f"Parsing and rendering on both sides: {done:,} of {counted(total, 'file')}")

        version = workspace.tree.version
        packages = image_packages(self._sources[workspace], imports, version)
        if workspace is self._new and self._are_requirements_wrong:
            self._layers["environment"] = "in part: the new side's requirements were not installed"
            return workspace.parse(programs.airflow_python(version, None, packages), names, on_file)
        try:
            python = programs.airflow_python(version, self._requirements(workspace), packages)
        except programs.InstallError as error:
            if not workspace.tree.requirements:
                raise
            python = programs.airflow_python(version, None, packages)
            self._layers["environment"] = f"in part: the requirements did not install on Airflow {version}"
            message = f"The requirements for Airflow {version} do not install here. MWAA would start without them. "
            message += " ".join(error.said.split())[:400]
            mend = "Mend the requirements, or this machine's access to them."
            self._findings.append(
                found("requirements", "blocker", (), Site(environment.REQUIREMENTS, 1), message, mend)
                if workspace is self._new
                else found("requirements", "warning", (), WHOLE_FOLDER, message, mend)
            )
        return workspace.parse(python, names, on_file)

    def _requirements(self, workspace: Workspace) -> Path | None:
        """Requirements name constraints and wheels by their paths on MWAA."""
        if not (path := workspace.tree.requirements) or "/usr/local/airflow/" not in (text := read_text(path)):
            return path
        local = workspace.home / "requirements.txt"
        # The text names the virtual environment, so the paths in it must outlast this check.
        plugins = programs.cache_folder() / "plugins" / content_hash(workspace.tree.plugins)
        shutil.copytree(workspace.home / "plugins", plugins, dirs_exist_ok=True)
        for name, folder in {"dags": workspace.tree.dags or workspace.dags, "plugins": plugins}.items():
            text = text.replace(f"/usr/local/airflow/{name}", str(folder.absolute()))
        local.write_text(text)
        return local

    def _leave_out(self, layers: tuple[str, ...], why: str) -> None:
        self._layers |= dict.fromkeys(layers, f"did not run: {why}")
        self._not_run += layers

    def _could_not_run(self, layers: tuple[str, ...], error: CutoverError) -> None:
        why = " ".join(str(error).split())[:400]
        self._leave_out(layers, why)
        message = f"Not checked ({', '.join(layers)}): {why}"
        self._findings.append(found("not-checked", "blocker", (), WHOLE_FOLDER, message, "Mend that, and check again."))
