"""Reasons not to start a move. Each is a pure function of what was observed."""

from collections.abc import Collection, Iterable

from mwaa_cutover.model.records import AUTOMATED, FINISHED, Dag, DagFacts, History, Link, Tick
from mwaa_cutover.progress import some


def presence_problem(dag: Dag | None, environment: str) -> str | None:
    if dag is None:
        return f"it is not on {environment}. Deploy it, or mend the import error that hides it"
    return f"its file has an import error on {environment}" if dag.has_import_errors else None


def schedule_problems(source: DagFacts, target: DagFacts, due: Tick | None) -> list[str]:
    in_full = source.schedule and target.schedule
    compared: dict[str, tuple[object, object]] = {
        "schedule": (source.schedule, target.schedule) if in_full else (source.summary, target.summary),
        "end_date": (source.latest, target.latest),
    }
    # Neither bears on a DAG that no clock starts.
    if due:
        compared |= {"time zone": (source.timezone, target.timezone), "catchup": (source.catchup, target.catchup)}
        if target.earliest != source.earliest and target.earliest and target.earliest > due.start:
            compared["start_date"] = (source.earliest, target.earliest)
    return [
        f"its {what} is {here} on the source but {there} on the target"
        for what, (here, there) in compared.items()
        if here != there
    ]


def run_problems(source: History, target: History, due: Tick | None, *, release_strays: bool) -> list[str]:
    """Runs that the target made by itself, and that would clash with the source's or start with the move."""
    known = {run.moment: run for run in source.runs}
    last = max((run.moment for run in source.runs if run.run_type in AUTOMATED), default=None)
    own = [run for run in target.runs if not run.is_copy and not (run.moment in known and known[run.moment].is_copy)]
    strays = [run for run in own if run.state not in FINISHED and run.moment not in known]
    doubles = [run for run in own if run.moment in known]
    # They would make the target skip ticks. A DAG that has none to come may have kept such runs from earlier days.
    ahead = [run for run in own if due and run.run_type in AUTOMATED and (last is None or run.moment > last)]
    problems = []
    if clashing := dict.fromkeys(run.run_id for run in doubles + ahead):
        problems.append(f"the target's own runs clash with the source's: {some(clashing, 3)}. Delete them there")
    if strays and not release_strays:
        problems.append(
            f"runs wait on the target, and would start with the move: {some((run.run_id for run in strays), 3)}. "
            "Delete them there, or pass --ok-to-release-strays"
        )
    return problems


def split_problems(split: Iterable[Link], moving: Collection[str]) -> list[str]:
    problems = (
        f"The {link.kind} link from {link.upstream} to {link.downstream} would be split: {other} would stay behind. "
        "Move both in one wave, or list the link under the wave's `allow_split`."
        for link in split
        for one, other in ((link.upstream, link.downstream), (link.downstream, link.upstream))
        if one in moving
    )
    return list(dict.fromkeys(problems))
