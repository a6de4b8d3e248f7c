"""Reasons not to start a move. Each is a pure function of what was observed."""

from dataclasses import dataclass

from mwaa_cutover.cutover.plan.plan import PlannedDag
from mwaa_cutover.model.records import AUTOMATED, FINISHED, GONE, Activity, Dag, DagFacts, History, Run, Survey, Tick
from mwaa_cutover.progress import some


@dataclass(frozen=True)
class Seen:
    """What the two sides said of one DAG. A side that cannot read it says nothing."""

    dag_id: str
    activity: Activity | None  # on the source
    source: DagFacts | None
    target: DagFacts | None
    source_history: History
    target_history: History

    def planned(self) -> PlannedDag:
        dag, facts = self.activity or GONE, self.source or self.target
        assert facts, "a DAG whose schedule the old side cannot read is never planned"
        return PlannedDag(self.dag_id, 0, dag.paused, dag.busy, dag.due, facts)


def going_forward(seen: Seen, *, release_strays: bool) -> list[str]:
    if not (seen.activity and seen.source and seen.target):
        return ["it can no longer be read"]
    due = seen.activity.due
    return (
        schedule_problems(seen.source, seen.target, due)
        + _restart_problems(seen.source, seen.target)
        + _clash_problems(seen.source_history, seen.target_history, due)
        + ([] if release_strays else stray_problems(seen.source_history, seen.target_history))
    )


def presence_problem(dag: Dag | None, environment: str) -> str | None:
    if dag is None:
        return f"it is not on {environment}. Deploy it, or mend the import error that hides it"
    return f"its file has an import error on {environment}" if dag.has_import_errors else None


def schedule_problems(source: DagFacts, target: DagFacts, due: Tick | None) -> list[str]:
    in_full = source.schedule and target.schedule
    compared: dict[str, tuple[object, object]] = {
        "schedule": (source.schedule, target.schedule) if in_full else _in_short(source, target),
        "end_date": (source.latest, target.latest),
    }
    # Neither bears on a DAG that no clock starts.
    if due:
        compared["catchup"] = (source.catchup, target.catchup)
        if source.timezone and target.timezone:
            compared["time zone"] = (source.timezone, target.timezone)
        if target.earliest != source.earliest and target.earliest and target.earliest > due.start:
            compared["start_date"] = (source.earliest, target.earliest)
    return [
        f"its {what} is {here} on the source but {there} on the target"
        for what, (here, there) in compared.items()
        if here != there
    ]


def _in_short(*both: DagFacts) -> tuple[str, str]:
    """As much of each schedule as the REST API shows. Its letter case differs between versions."""
    is_telling = not any(facts.is_summary_free_text for facts in both)
    source, target = (f"{facts.summary.lower() * is_telling} {facts.condition or ''}".strip() for facts in both)
    return source, target


def _restart_problems(old: DagFacts, new: DagFacts) -> list[str]:
    """Deleting a DAG in the UI forgets that it was paused, and the next parse makes it anew, without any history."""
    return [
        f"if anyone deleted it on the {side} side while the other side owns it, it would start there by itself and "
        f"repeat its runs. Give it `is_paused_upon_creation=True` in the {side} side's code; that pauses no running DAG"
        for side, facts in (("old", old), ("new", new))
        if facts.starts_unpaused
    ]


def backend_problems(old: Survey, new: Survey) -> list[str]:
    if None in (old.xcom_backend, new.xcom_backend) or old.xcom_backend == new.xcom_backend:
        return []
    here, there = (it.xcom_backend or "Airflow's own" for it in (old, new))
    return [
        f"The XCom backend is {here} on the old side but {there} on the new, so tasks would read each other's "
        "references as values. Give both sides the same `core.xcom_backend`, with the same storage."
    ]


def _clash_problems(source: History, target: History, due: Tick | None) -> list[str]:
    known = {run.moment for run in source.runs}
    last = max((run.moment for run in source.runs if run.run_type in AUTOMATED), default=None)
    own = _own_runs(source, target)
    doubles = [run for run in own if run.moment in known]
    # They would make the target skip ticks. A DAG that has none to come may have kept such runs from earlier days.
    ahead = [run for run in own if due and run.run_type in AUTOMATED and (last is None or run.moment > last)]
    if clashing := dict.fromkeys(run.run_id for run in doubles + ahead):
        return [f"the target's own runs clash with the source's: {some(clashing, 3)}. Delete them there"]
    return []


def stray_problems(source: History, target: History) -> list[str]:
    if strays := [run.run_id for run in _own_runs(source, target) if run.state not in FINISHED]:
        return [
            f"runs wait on the target, and would start with the move: {some(strays, 3)}. "
            "Delete them there, or pass --ok-to-release-strays"
        ]
    return []


def _own_runs(source: History, target: History) -> list[Run]:
    """Those that the target made by itself, and that the source has no copy of."""
    copied = {run.moment for run in source.runs if run.is_copy}
    return [run for run in target.runs if not run.is_copy and run.moment not in copied]
