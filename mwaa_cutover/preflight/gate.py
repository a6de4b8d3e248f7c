"""What keeps `run` from moving DAGs."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from mwaa_cutover.config import Config
from mwaa_cutover.model.records import Link
from mwaa_cutover.model.settings import SettingsUsed
from mwaa_cutover.preflight import waivers
from mwaa_cutover.preflight.cache import checked
from mwaa_cutover.preflight.check import WHOLE_FOLDER
from mwaa_cutover.preflight.findings import GLOBAL_RULES, Finding, Report, found
from mwaa_cutover.preflight.review import review
from mwaa_cutover.preflight.subject import Subject
from mwaa_cutover.progress import Progress, some


@dataclass(frozen=True)
class Obstacles:
    """One sentence for each unwaived finding, and the links that a move must not split."""

    blockers: list[str] = field(default_factory=list)
    # Kept apart, because a move must be possible, and resumable, from a machine that cannot run the check.
    unchecked: list[str] = field(default_factory=list)
    links: list[Link] | None = None  # None if no code was read
    settings_used: dict[str, SettingsUsed] = field(default_factory=dict)


def obstacles(config: Config, dag_ids: Collection[str], progress: Progress) -> Obstacles:
    result = Obstacles()
    if not dag_ids:
        return result
    waivers.validate(config.waivers)
    old, new = config.old.local_dags, config.new.local_dags
    subject = Subject.of(config).with_dags(old, new)
    if new is None:
        report = Report(subject.old.version, subject.new.version, [], [], [], [], {})
        why, mend = "the new side's DAG folder is not on this machine", "Name it in new.dags_folder"
    else:
        if old is None:
            progress.say("The old side's DAG folder is not on this machine: the new one is checked, but not compared.")
        report = checked(subject, progress)
        why, mend = f"no file in {new} yields it here", "See what `mwaa-cutover check` says"
    # Each blocker of the whole environment becomes one of these DAGs, so that a waiver can name them.
    findings = [replace(it, dag_ids=tuple(dag_ids)) if _is_global(it) else it for it in report.findings]
    seen = {dag.dag_id for dag in report.dags}
    seen |= {
        dag_id for it in findings if it.severity == "blocker" and it.rule not in GLOBAL_RULES for dag_id in it.dag_ids
    }
    if unseen := sorted(set(dag_ids) - seen):
        findings.append(found("not-checked", "blocker", unseen, WHOLE_FOLDER, f"Not checked: {why}.", f"{mend}."))
    for it in review(replace(report, findings=findings), subject, config).findings:
        if it.severity == "blocker" and (hit := sorted(set(it.dag_ids).intersection(dag_ids))):
            place = "" if it.file == "." else f"{it.file}:{it.line}: "
            sentences = result.unchecked if it.rule == "not-checked" else result.blockers
            sentences.append(f"{some(hit)}: {place}{it.message} {it.mend} Or waive `{it.rule}`.")
    return (
        replace(result, links=report.links, settings_used={dag.dag_id: dag.settings for dag in report.dags})
        if report.dags
        else result
    )


def _is_global(finding: Finding) -> bool:
    return finding.rule in GLOBAL_RULES or (finding.file == WHOLE_FOLDER.file and not finding.dag_ids)
