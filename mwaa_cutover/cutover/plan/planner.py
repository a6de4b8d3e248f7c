"""Look at both sides, and work out what moving a wave would do and what stands in its way."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import datetime

from mwaa_cutover.config import SideName, Wave
from mwaa_cutover.cutover.plan import gates, windows
from mwaa_cutover.cutover.plan.approval import ApprovedPlan, drift, read_terms
from mwaa_cutover.cutover.plan.going_back import judge_going_back
from mwaa_cutover.cutover.plan.plan import Plan, PlannedDag
from mwaa_cutover.cutover.request import Request
from mwaa_cutover.errors import UsageError
from mwaa_cutover.model.links import LinkGraph, form_groups, link_graph
from mwaa_cutover.model.ownership import Listings, Ownership, owner
from mwaa_cutover.model.records import Link
from mwaa_cutover.model.selection import is_in, matches_any, select, users_dags
from mwaa_cutover.model.setting_users import setting_users
from mwaa_cutover.preflight.gate import obstacles
from mwaa_cutover.progress import counted, some
from mwaa_cutover.proof.settings import conflict_problems, preview_settings
from mwaa_cutover.proof.verify import read_histories
from mwaa_cutover.sides.pair import Pair


def chosen_dags(pair: Pair, request: Request, dags: Listings) -> list[str]:
    journal, wave = pair.journal.entries, request.wave
    everything = users_dags(dags, journal)
    if request.target == "new":
        dag_ids = select(wave, everything)
    else:
        # Waves may overlap, and a rollback undoes only its own wave's work. A name that matches nothing stops nothing.
        arrivals = {dag_id: journal.last_arrival(dag_id) for dag_id, dag in everything.items() if is_in(wave, dag)}
        dag_ids = [dag_id for dag_id, move in arrivals.items() if not move or move.wave == wave.name]
        dag_ids = dag_ids if arrivals else select(wave, everything)
    if unknown := [
        pattern for pattern in request.only if not any(matches_any(dag_id, [pattern]) for dag_id in dag_ids)
    ]:
        raise UsageError(f'No DAG of wave "{wave.name}" matches {", ".join(unknown)}.')
    return [dag_id for dag_id in dag_ids if not request.only or matches_any(dag_id, request.only)]


def make_plan(pair: Pair, request: Request, dags: Listings) -> Plan:
    journal, is_going_back = pair.journal.entries, pair.session.is_going_back
    states = {dag_id: Ownership.of(dag_id, dags, journal) for dag_id in chosen_dags(pair, request, dags)}
    plan = Plan(request.wave.name, pair.source.name, pair.target.name)
    plan.already_there = [dag_id for dag_id, state in states.items() if state.owner == request.target]
    leaving = [dag_id for dag_id, state in states.items() if state.owner != request.target]
    if not leaving:
        return plan
    _check_task_names(request, states)
    problems = {d: [problem] for d in leaving if (problem := _listing_problem(pair, d, states[d], dags))}

    # Before our tasks start, so that they hold no worker slot meanwhile. Going back is never held up by code.
    in_code = obstacles(pair.config, [] if is_going_back else leaving, pair.progress)
    pair.stand_by(dags, must_be_available=not is_going_back)
    pair.progress.status("Checking the gates")
    surveys = pair.on_both(lambda side: side.survey([dag_id for dag_id in leaving if dag_id not in problems]))
    for side in (pair.old,) if is_going_back else (pair.old, pair.new):
        unreadable = surveys[side.which].unreadable
        problems |= {d: [f"its schedule cannot be read on {side.name}: {why}"] for d, why in unreadable.items()}
    readable = [dag_id for dag_id in leaving if dag_id not in problems]
    activities, histories = pair.source.look(readable).dags, read_histories(pair, readable)
    source, target, planned = pair.source.which, pair.target.which, dict[str, PlannedDag]()
    for dag_id in readable:
        facts = surveys[source].dags.get(dag_id), surveys[target].dags.get(dag_id)
        seen = gates.Seen(dag_id, activities.get(dag_id), *facts, histories[source][dag_id], histories[target][dag_id])
        if is_going_back:
            planned[dag_id], problems[dag_id], said = judge_going_back(seen, states[dag_id], request, pair.clock.now())
            plan.warnings += [f"{dag_id}: {warning}." for warning in said]
        else:
            problems[dag_id] = gates.going_forward(seen, release_strays=request.release_strays)
            planned |= {dag_id: seen.planned()} if seen.activity and seen.source else {}

    graph = link_graph(pair.config, journal, in_code.links, surveys)
    plan.links, plan.code_links = graph.touching(set(leaving)), [link for link in graph.links if link.is_in_code_only]
    plan.warnings += _unknown_ends(plan.links, dags) + in_code.unchecked
    split = _split_links(pair, request, graph, set(leaving), dags)
    used = plan.settings_used = journal.settings_used if in_code.links is None else in_code.settings_used
    plan.setting_users = setting_users(used, leaving, target, dags, journal)
    plan.settings = preview_settings(pair, target, plan.setting_users)
    backends = gates.backend_problems(surveys["old"], surveys["new"])
    if is_going_back:
        conflicts = {dag_id: conflict_problems(plan.settings.conflicts, used, [dag_id]) for dag_id in leaving}
        _hold_troubled_groups(plan, leaving, {d: problems[d] + split.get(d, []) + conflicts[d] for d in leaving})
        plan.warnings += backends
    else:
        plan.problems = [f"{dag_id}: {problem}." for dag_id in leaving for problem in problems[dag_id]]
        plan.problems += _misdeclared_links(pair, dags) + [f"{it}." for found in split.values() for it in found]
        plan.problems += [f"{it}." for it in conflict_problems(plan.settings.conflicts, used, leaving)]
        plan.problems += backends + in_code.blockers
    groups = enumerate(form_groups(planned.keys() - plan.held.keys(), plan.links), 1)
    plan.dags = [replace(planned[dag_id], group=number) for number, group in groups for dag_id in group.dag_ids]
    if request.approved and not plan.problems:
        remedy = f"Make a new plan with `mwaa-cutover run {request.wave.name} --out FILE`, and have it approved."
        plan.problems = drift(pair, request.wave, request.approved.terms, plan.facts(), plan.already_there, remedy)
    return plan


def _hold_troubled_groups(plan: Plan, leaving: list[str], problems: Mapping[str, list[str]]) -> None:
    """One DAG's trouble keeps only its own group from going back."""
    for group in form_groups(leaving, plan.links):
        if found := [f"{dag_id}: {problem}" for dag_id in group.dag_ids for problem in problems[dag_id]]:
            plan.held |= dict.fromkeys(group.dag_ids, "; ".join(found))
    if len(plan.held) == len(leaving):
        plan.problems = [f"{dag_id}: {problem}." for dag_id in leaving for problem in problems[dag_id]]


def _split_links(
    pair: Pair, request: Request, graph: LinkGraph, leaving: set[str], dags: Listings
) -> dict[str, list[str]]:
    """By the DAG that would leave."""
    journal = pair.journal.entries

    def side_after_the_move(dag_id: str) -> SideName | None:
        if dag_id in leaving:
            return request.target
        # A DAG that only the new side has could never follow a rollback, so it must not stand in its way.
        if dag_id not in dags[pair.source.which] or (pair.session.is_going_back and dag_id not in dags["old"]):
            return None
        return request.target if owner(dag_id, dags, journal) == request.target else pair.source.which

    def remedy(other: str) -> str:
        if pair.session.is_going_back:
            arrival = journal.last_arrival(other)
            is_ours = request.only and (not arrival or arrival.wave == request.wave.name)
            return f"Add `--dag {other}`, or list" if is_ours else "List"
        return "Move both in one wave, or list" if other in dags["new"] else f"Port {other} and move both, or list"

    problems = defaultdict(list)
    for link in graph.split(side_after_the_move, request.wave.allow_split):
        waiver = "the link under the wave's `allow_split`"
        if link.kind == "pool":
            waiver = f"pool {link.via} under `split_pools`, once you have shared its slots between the sides"
        for one, other in ((link.upstream, link.downstream), (link.downstream, link.upstream)):
            if one in leaving:
                problems[one].append(
                    f"The {link.kind} link from {link.upstream} to {link.downstream} would be split: {other} would "
                    f"stay behind. {remedy(other)} {waiver}"
                )
    return {dag_id: list(dict.fromkeys(found)) for dag_id, found in problems.items()}


def _unknown_ends(links: list[Link], dags: Listings) -> list[str]:
    warnings = []
    for link in links:
        for one, other in ((link.upstream, link.downstream), (link.downstream, link.upstream)):
            if other in dags["new"] and other not in dags["old"]:
                warnings.append(f"{one} has a {link.kind} link with {other}, which is only on the new side.")
            elif other not in dags["old"] and link.kind in ("sensor", "trigger"):
                warnings.append(
                    f'{one} has a {link.kind} on "{other}", which is no known DAG. '
                    "If it means one, declare that under `links`."
                )
    return warnings


def _misdeclared_links(pair: Pair, dags: Listings) -> list[str]:
    return [
        f"`links` names {dag_id}, which is on neither side."
        for link in pair.config.links
        for dag_id in (link.upstream, link.downstream)
        if dag_id not in dags["old"] and dag_id not in dags["new"]
    ]


def _check_task_names(request: Request, dag_ids: Collection[str]) -> None:
    if strangers := sorted({d for d, _ in request.repeated_tasks + request.abandoned_tasks if d not in dag_ids}):
        raise UsageError(f'A task of {some(strangers)} was named, but wave "{request.wave.name}" moves no such DAG.')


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
    if dag_id not in dags[pair.source.which] and not pair.session.is_going_back:
        return gates.presence_problem(None, pair.source.name)
    return pair.old.why_cannot_pause(dag_id) or pair.new.why_cannot_pause(dag_id)
