"""Differences between what the two Airflows made of the same DAG."""

from collections.abc import Iterator

from mwaa_cutover.preflight.evidence import Evidence, Task
from mwaa_cutover.preflight.findings import Finding, Severity, found
from mwaa_cutover.preflight.probe.facts import DagFacts
from mwaa_cutover.progress import some

_DAG_LIMITS = ("max_active_runs", "max_active_tasks", "max_consecutive_failed_dag_runs", "dagrun_timeout")
_TASK_LIMITS = (
    *("retries", "retry_delay", "execution_timeout", "trigger_rule", "pool", "pool_slots", "depends_on_past"),
    *("wait_for_downstream", "max_active_tis_per_dag", "max_active_tis_per_dagrun", "execution_delta"),
)
# A date that is taken from the clock differs by the time between the two parses.
_SAME_MOMENT_SECONDS = 1800
_MAKE_THEM_AGREE = "Make both sides agree, and change it after the move."


def presence(evidence: Evidence) -> Iterator[Finding]:
    failed = {dag_id for name, file in evidence.new.files.items() if file.failure for dag_id in evidence.dags_in(name)}
    for dag_id, dag in evidence.old.dags.items():
        if dag_id not in evidence.new.dags and dag_id not in failed:
            message = f"{evidence.target} does not find this DAG in the new side's folder."
            yield found(
                "missing-dag", "blocker", dag_id, dag.sites[0], message, "Add it there, or leave it out of the waves."
            )
    unread = evidence.subject.old.dags is None or any(file.failure for file in evidence.old.files.values())
    for dag_id, dag in evidence.new.dags.items():
        if dag_id not in evidence.old.dags and not unread:
            message = f"Only {evidence.target} finds this DAG. It has no history, and belongs to no wave."
            severity: Severity = "warning" if evidence.is_one_tree else "info"
            yield found("extra-dag", severity, dag_id, dag.sites[0], message, "Remove or ignore it, unless it is new.")


def differences(evidence: Evidence) -> Iterator[Finding]:
    for dag_id, new in evidence.new.dags.items():
        if old := evidence.old.dags.get(dag_id):
            itself, *tasks = evidence.tasks_of(new)
            yield from _schedule(old, itself)
            yield from _shape(old, itself, tasks)


def _schedule(old: DagFacts, itself: Task) -> Iterator[Finding]:
    new = itself.dag

    def differs(argument: str, message: str, mend: str = _MAKE_THEM_AGREE) -> Finding:
        return found("schedule-differs", "blocker", new.dag_id, itself.argument(argument), message, mend)

    if old.ticks and not new.ticks and "schedule" not in new.given:
        message = "Without `schedule` this DAG ran daily. It will never be scheduled again."
        yield differs("schedule", message, "Give `schedule=timedelta(days=1)`.")
    elif old.ticks != new.ticks:
        shown = [[_tick(tick) for tick in dag.ticks] + ["no run"] * 9 for dag in (old, new)]
        before, after = next(pair for pair in zip(*shown, strict=False) if pair[0] != pair[1])
        yield differs("schedule", f"The schedule differs. Where the old side has {before}, the new has {after}.")
    elif old.fresh_tick != new.fresh_tick:
        message = "After a missed interval, the two sides go on from different days."
        yield found(
            "schedule-differs", "warning", new.dag_id, itself.argument("schedule"), message, "Use a cron expression."
        )
    if old.asset_condition != new.asset_condition:
        before, after = (dag.asset_condition or "no dataset" for dag in (old, new))
        yield differs("schedule", f"It waits for {before} on the old side, and for {after} on the new.")
    if old.ticks and new.ticks:
        if old.settings["catchup"] != new.settings["catchup"]:
            yield differs("catchup", f"`catchup` is {old.settings['catchup']} on the old side, and not on the new.")
        for name in ("start_date", "end_date"):
            if abs((old.settings[name] or 0) - (new.settings[name] or 0)) > _SAME_MOMENT_SECONDS:
                message = f"`{name}` differs between the sides, so they may not run the same intervals."
                yield found("schedule-differs", "warning", new.dag_id, itself.argument(name), message, _MAKE_THEM_AGREE)


def _shape(old: DagFacts, itself: Task, tasks: list[Task]) -> Iterator[Finding]:
    new = itself.dag

    def differs(task: Task, argument: str | None, message: str) -> Finding:
        if argument == "max_active_tis_per_dag" and not task.facts.settings[argument]:
            argument = "task_concurrency"  # its old name, which `default_args` may hold without an error
        site = task.argument(argument) if argument else task.site
        return found("structure-differs", "warning", new.dag_id, site, message, _MAKE_THEM_AGREE)

    def limits(
        task: Task, names: tuple[str, ...], before: dict[str, object], after: dict[str, object]
    ) -> Iterator[Finding]:
        for name in names:
            if (before[name] or None) != (after[name] or None):
                yield differs(task, name, f"`{name}` is {before[name]} on the old side, and {after[name]} on the new.")

    yield from limits(itself, _DAG_LIMITS, old.settings, new.settings)
    for side, only in (("old", old.tasks.keys() - new.tasks.keys()), ("new", new.tasks.keys() - old.tasks.keys())):
        if only:
            yield differs(itself, None, f"Some tasks are only on the {side} side: {some(sorted(only))}.")
    for task in tasks:
        if before := old.tasks.get(str(task.task_id)):
            yield from limits(task, _TASK_LIMITS, before.settings, task.facts.settings)
            if changed := (set(before.upstream) ^ set(task.facts.upstream)) & old.tasks.keys() & new.tasks.keys():
                yield differs(task, None, f"`{task.task_id}` follows {some(sorted(changed))} on one side only.")
            if changed := set(before.outlets) ^ set(task.facts.outlets):
                yield differs(task, "outlets", f"`{task.task_id}` updates {some(sorted(changed))} on one side only.")


def _tick(tick: tuple[str, str, str]) -> str:
    start, end, run_after = tick
    return f"a run at {run_after} UTC for " + (f"{start} to {end}" if start != end else f"the moment {start}")
