"""Look at both sides, and work out what moving a wave would do and what stands in its way."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from mwaa_cutover.airflow_api.transports import MAX_INVOKE_PATH
from mwaa_cutover.config import SideName, Wave
from mwaa_cutover.cutover.plan import gates
from mwaa_cutover.cutover.plan.approval import ApprovedPlan, drift, read_terms
from mwaa_cutover.errors import UsageError
from mwaa_cutover.model.links import Group, form_groups
from mwaa_cutover.model.records import Activity, DagFacts, Link, Tick
from mwaa_cutover.model.selection import Listings, matches_any, owner, select, users_dags
from mwaa_cutover.preflight.gate import obstacles
from mwaa_cutover.progress import counted, some
from mwaa_cutover.proof.verify import read_histories
from mwaa_cutover.sides.pair import Direction, Pair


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
    def command(self) -> str:
        return f"{'run' if self.target == 'new' else 'rollback'} {self.wave.name}"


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
    direction, journal = pair.toward(request.target), pair.journal.entries
    source, target = direction.source, direction.target
    owners = {dag_id: owner(dag_id, dags, journal) for dag_id in chosen_dags(pair, request, dags)}
    plan = Plan(request.wave.name, source.name, target.name)
    plan.already_there = [dag_id for dag_id, side in owners.items() if side == target.side]
    leaving = [dag_id for dag_id, side in owners.items() if side != target.side]
    if not leaving:
        return plan
    problems = {
        dag_id: [problem]
        for dag_id in leaving
        if (problem := _listing_problem(pair, direction, dag_id, dags, is_on_both=owners[dag_id] == "both"))
    }

    # Before our tasks start, so that they hold no worker slot meanwhile. Going back is never held up by code.
    in_code = obstacles(pair.config, leaving if target.side == "new" else [], pair.progress)
    pair.stand_by(dags, must_be_settled=target.side == "new")
    pair.progress.status("Checking the gates")
    surveys = pair.on_both(lambda environment: environment.agent.survey([d for d in leaving if d not in problems]))
    for side, survey in surveys.items():
        problems |= {
            d: [f"its schedule cannot be read on {pair[side].name}: {why}"] for d, why in survey.unreadable.items()
        }
    readable = [dag_id for dag_id in leaving if dag_id not in problems]
    activities, histories = source.agent.look(readable).dags, read_histories(pair, readable)
    for dag_id in readable:
        problems[dag_id] = gates.schedule_problems(
            surveys[source.side].dags[dag_id], surveys[target.side].dags[dag_id], activities[dag_id].due
        ) + gates.run_problems(
            histories[source.side][dag_id],
            histories[target.side][dag_id],
            activities[dag_id].due,
            release_strays=request.release_strays,
        )

    declared = [Link(link.upstream, link.downstream, "declared") for link in pair.config.links]
    links = sorted({*surveys["old"].links, *surveys["new"].links, *declared})
    known = dags["old"].keys() | dags["new"].keys()
    plan.links = [link for link in links if {link.upstream, link.downstream} & set(leaving)]
    plan.problems = [f"{dag_id}: {problem}." for dag_id in leaving for problem in problems[dag_id]]
    plan.problems += [
        f"`links` names {d}, which is on neither side."
        for link in declared
        for d in (link.upstream, link.downstream)
        if d not in known
    ]
    plan.problems += gates.split_links(
        request.wave,
        set(leaving),
        plan.links,
        lambda d: d in dags[source.side] and owner(d, dags, journal) != target.side,
    )
    plan.warnings = [
        f'{one} has a {link.kind} on "{other}", which is no known DAG. If it means one, declare that under `links`.'
        for link in plan.links
        for one, other in ((link.upstream, link.downstream), (link.downstream, link.upstream))
        if other not in known and link.kind in ("sensor", "trigger")
    ]
    plan.problems += in_code.blockers
    plan.warnings += in_code.unchecked
    plan.dags = _planned(form_groups(readable, plan.links), activities, surveys[source.side].dags)
    if request.approved and not plan.problems:
        moved = request.approved.terms.schedules.keys() & set(plan.already_there)
        plan.problems = drift(request.approved.terms, read_terms(pair, request.wave, plan.facts(), moved), moved)
    return plan


def for_approval(pair: Pair, wave: Wave, plan: Plan) -> ApprovedPlan:
    terms, dag_ids = read_terms(pair, wave, plan.facts()), list(plan.facts())
    summary = f'wave "{wave.name}": {counted(len(dag_ids), "DAG")} from {plan.source} to {plan.target}'
    summary += f" ({some(dag_ids, 5)})" if dag_ids else ""
    summary += f", with {counted(len(plan.warnings), 'warning')}." if plan.warnings else "."
    return ApprovedPlan(
        hash=terms.hash, summary=summary, made_at=pair.clock.now(), made_by=pair.account.caller, plan=plan, terms=terms
    )


def _listing_problem(pair: Pair, direction: Direction, dag_id: str, dags: Listings, *, is_on_both: bool) -> str | None:
    if is_on_both:
        return "it is unpaused on both sides. Pause it on one, then see what `mwaa-cutover verify` says"
    if (move := pair.journal.entries.last_move(dag_id)) and move.stage != "done":
        return f"its last move did not finish. `{move.finishing_command}` finishes it"
    if problem := gates.presence_problem(dags[direction.target.side].get(dag_id), direction.target.name):
        return problem
    if dag_id not in dags[direction.source.side]:
        return gates.presence_problem(None, direction.source.name)
    if len(f"/dags/{dag_id}") > MAX_INVOKE_PATH:
        try:
            pair.on_both(lambda environment: environment.airflow.is_paused(dag_id, retry_seconds=5))
        except Exception as error:
            return f"its id is too long for InvokeRestApi, so it needs the web login, and that failed: {error}"
    return None


def _planned(
    groups: list[Group], activities: Mapping[str, Activity], facts: Mapping[str, DagFacts]
) -> list[PlannedDag]:
    return [
        PlannedDag(dag_id, number, dag.paused, dag.tied_work or dag.live_task or dag.open_run, dag.due, facts[dag_id])
        for number, group in enumerate(groups, 1)
        for dag_id in group.dag_ids
        for dag in [activities[dag_id]]
    ]
