"""Look at both sides, and work out what moving a wave would do and what stands in its way."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from mwaa_cutover.config import SideName, Wave
from mwaa_cutover.cutover.plan import gates, windows
from mwaa_cutover.cutover.plan.approval import ApprovedPlan, drift, read_terms
from mwaa_cutover.errors import UsageError
from mwaa_cutover.model.links import Group, LinkGraph, form_groups, link_graph
from mwaa_cutover.model.ownership import Listings, Ownership, owner
from mwaa_cutover.model.records import Activity, DagFacts, Link, Tick
from mwaa_cutover.model.selection import matches_any, select, users_dags
from mwaa_cutover.preflight.gate import obstacles
from mwaa_cutover.progress import counted, some
from mwaa_cutover.proof.verify import read_histories
from mwaa_cutover.sides.pair import Pair


@dataclass(frozen=True)
class Request:
    wave: Wave
    target: SideName
    only: tuple[str, ...] = ()
    wait: bool = False
    ignore_window: bool = False
    release_strays: bool = False
    approved: ApprovedPlan | None = None

    @property
    def verb(self) -> str:
        return "run" if self.target == "new" else "rollback"

    @property
    def command(self) -> str:
        return f"{self.verb} {self.wave.name}"

    @property
    def is_timed(self) -> bool:
        """A rollback is for when things have gone wrong, and waits for no window."""
        return self.target == "new" and not self.ignore_window


@dataclass(frozen=True)
class PlannedDag:
    dag_id: str
    group: int
    paused: bool
    busy: str | None
    next_run: Tick | None
    facts: DagFacts


@dataclass
class Plan:
    wave: str
    source: str
    target: str
    dags: list[PlannedDag] = field(default_factory=list)
    already_there: list[str] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    code_links: list[Link] = field(default_factory=list)  # of all DAGs: those that Airflow does not know
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def facts(self) -> dict[str, DagFacts]:
        return {dag.dag_id: dag.facts for dag in self.dags}

    def groups(self) -> list[Group]:
        return form_groups([dag.dag_id for dag in self.dags], self.links)


def chosen_dags(pair: Pair, request: Request, dags: Listings) -> list[str]:
    journal = pair.journal.entries
    dag_ids = select(request.wave, users_dags(dags, journal))
    if request.target == "old":
        # Waves may overlap, and a rollback undoes only its own wave's work.
        arrivals = {dag_id: journal.last_arrival(dag_id) for dag_id in dag_ids}
        dag_ids = [dag_id for dag_id, move in arrivals.items() if not move or move.wave == request.wave.name]
    if unknown := [
        pattern for pattern in request.only if not any(matches_any(dag_id, [pattern]) for dag_id in dag_ids)
    ]:
        raise UsageError(f'No DAG of wave "{request.wave.name}" matches {", ".join(unknown)}.')
    return [dag_id for dag_id in dag_ids if not request.only or matches_any(dag_id, request.only)]


def make_plan(pair: Pair, request: Request, dags: Listings) -> Plan:
    journal = pair.journal.entries
    states = {dag_id: Ownership.of(dag_id, dags, journal) for dag_id in chosen_dags(pair, request, dags)}
    plan = Plan(request.wave.name, pair.source.name, pair.target.name)
    plan.already_there = [dag_id for dag_id, state in states.items() if state.owner == request.target]
    leaving = [dag_id for dag_id, state in states.items() if state.owner != request.target]
    if not leaving:
        return plan
    problems = {d: [problem] for d in leaving if (problem := _listing_problem(pair, d, states[d], dags))}

    # Before our tasks start, so that they hold no worker slot meanwhile. Going back is never held up by code.
    in_code = obstacles(pair.config, leaving if request.target == "new" else [], pair.progress)
    pair.stand_by(dags, must_be_available=request.target == "new")
    pair.progress.status("Checking the gates")
    surveys = pair.on_both(lambda side: side.survey([dag_id for dag_id in leaving if dag_id not in problems]))
    for which, survey in surveys.items():
        problems |= {
            d: [f"its schedule cannot be read on {pair[which].name}: {why}"] for d, why in survey.unreadable.items()
        }
    source, target = pair.source.which, pair.target.which
    activities = pair.source.look([dag_id for dag_id in leaving if dag_id not in problems]).dags
    histories = read_histories(pair, activities)
    for dag_id, dag in activities.items():
        problems[dag_id] = gates.schedule_problems(surveys[source].dags[dag_id], surveys[target].dags[dag_id], dag.due)
        problems[dag_id] += gates.run_problems(
            histories[source][dag_id], histories[target][dag_id], dag.due, release_strays=request.release_strays
        )
    gone = [f"it can no longer be read on {pair.source.name}"]
    plan.problems = [f"{dag_id}: {problem}." for dag_id in leaving for problem in problems.get(dag_id, gone)]

    graph = link_graph(pair.config, journal, in_code.links, surveys)
    _add_links(plan, pair, request, graph, set(leaving), dags)
    plan.problems += in_code.blockers
    plan.warnings += in_code.unchecked
    plan.dags = _planned(form_groups(activities, plan.links), activities, surveys[source].dags)
    if request.approved and not plan.problems:
        remedy = f"Make a new plan with `mwaa-cutover run {request.wave.name} --out FILE`, and have it approved."
        plan.problems = drift(pair, request.wave, request.approved.terms, plan.facts(), plan.already_there, remedy)
    return plan


def _add_links(plan: Plan, pair: Pair, request: Request, graph: LinkGraph, leaving: set[str], dags: Listings) -> None:
    def side_after_the_move(dag_id: str) -> SideName | None:
        if dag_id in leaving or owner(dag_id, dags, pair.journal.entries) == request.target:
            return request.target
        return pair.source.which if dag_id in dags[pair.source.which] else None

    known = dags["old"].keys() | dags["new"].keys()
    plan.links, plan.code_links = graph.touching(leaving), [link for link in graph.links if link.is_in_code_only]
    plan.problems += [
        f"`links` names {dag_id}, which is on neither side."
        for link in pair.config.links
        for dag_id in (link.upstream, link.downstream)
        if dag_id not in known
    ]
    plan.problems += gates.split_problems(graph.split(side_after_the_move, request.wave.allow_split), leaving)
    plan.warnings += [
        f'{one} has a {link.kind} on "{other}", which is no known DAG. If it means one, declare that under `links`.'
        for link in plan.links
        for one, other in ((link.upstream, link.downstream), (link.downstream, link.upstream))
        if other not in known and link.kind in ("sensor", "trigger")
    ]


def timing_problems(pair: Pair, request: Request, dag_count: int) -> list[str]:
    if not request.is_timed:
        return []
    return windows.timing_problems(pair.config, request.wave, _maintenance(pair), dag_count, pair.clock.now())


def deadline(pair: Pair, request: Request, dag_count: int) -> datetime:
    """The last moment at which a group may be fenced."""
    if not request.is_timed:
        return pair.clock.now() + windows.LONGEST_MOVE
    closes = windows.closing_time(pair.config, request.wave, _maintenance(pair), pair.clock.now())
    return closes - windows.time_to_go_back(dag_count)


def _maintenance(pair: Pair) -> dict[str, str | None]:
    return {side.name: side.facts.maintenance_start for side in (pair.old, pair.new)}


def for_approval(pair: Pair, wave: Wave, plan: Plan) -> ApprovedPlan:
    terms, dag_ids = read_terms(pair, wave, plan.facts()), list(plan.facts())
    summary = f'wave "{wave.name}": {counted(len(dag_ids), "DAG")} from {plan.source} to {plan.target}'
    summary += f" ({some(dag_ids, 5)})" if dag_ids else ""
    summary += f", with {counted(len(plan.warnings), 'warning')}." if plan.warnings else "."
    return ApprovedPlan(
        hash=terms.hash, summary=summary, made_at=pair.clock.now(), made_by=pair.account.caller, plan=plan, terms=terms
    )


def _listing_problem(pair: Pair, dag_id: str, state: Ownership, dags: Listings) -> str | None:
    if state.owner == "both":
        return "it is unpaused on both sides. Pause it on one, then see what `mwaa-cutover verify` says"
    if state.unfinished:
        return f"its last move did not finish. `{state.unfinished.finishing_command}` finishes it"
    if problem := gates.presence_problem(dags[pair.target.which].get(dag_id), pair.target.name):
        return problem
    if dag_id not in dags[pair.source.which]:
        return gates.presence_problem(None, pair.source.name)
    return pair.old.why_cannot_pause(dag_id) or pair.new.why_cannot_pause(dag_id)


def _planned(
    groups: list[Group], activities: Mapping[str, Activity], facts: Mapping[str, DagFacts]
) -> list[PlannedDag]:
    return [
        PlannedDag(dag_id, number, dag.paused, dag.tied_work or dag.live_task or dag.open_run, dag.due, facts[dag_id])
        for number, group in enumerate(groups, 1)
        for dag_id in group.dag_ids
        for dag in [activities[dag_id]]
    ]
