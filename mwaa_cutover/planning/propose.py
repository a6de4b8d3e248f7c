"""From what is known about the DAGs to waves, windows and warnings, each with its reason."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import timedelta

from mwaa_cutover.config import Config
from mwaa_cutover.model.links import LinkGraph, allowed_splits, form_groups
from mwaa_cutover.model.records import Link
from mwaa_cutover.model.selection import is_in, matches_any
from mwaa_cutover.planning import activity, packing
from mwaa_cutover.planning.model import HISTORY_DAYS, Estate, History, Named, Proposal, ProposedWave, Wishes
from mwaa_cutover.planning.packing import Unit
from mwaa_cutover.planning.risk import Risks
from mwaa_cutover.progress import counted, some

# Each wave gets this long to show what is wrong with it, and the first to be prepared.
SOAK = timedelta(hours=22)
FEW_DAGS = 15
MOST = 0.8
_IN_PLACE = "In place, you need no second environment, but tasks are killed and it is down for up to two hours."
_BETWEEN_TASKS = "Allow `handover: between-tasks` for its wave, or stop what feeds it."


def propose(config: Config, estate: Estate, wishes: Wishes) -> Proposal:
    return _Planner(config, estate, wishes).proposal()


class _Planner:
    def __init__(self, config: Config, estate: Estate, wishes: Wishes) -> None:
        self._config, self._estate, self._wishes = config, estate, wishes
        self._risks = Risks(config.risk, estate)
        self._graph = LinkGraph(
            config, in_code=estate.links, in_airflow=estate.airflow_links, pool_slots=estate.pool_slots
        )
        self._links = self._graph.links
        self._links_from: dict[str, list[Link]] = defaultdict(list)
        for link in self._links:
            self._links_from[link.upstream].append(link)
        self._kept = {
            wave.name: [dag.dag_id for dag in estate.dags.values() if is_in(wave, dag)] for wave in config.waves
        }
        self._wave_of = {dag_id: name for name, dag_ids in reversed(self._kept.items()) for dag_id in dag_ids}

    def proposal(self) -> Proposal:
        estate = self._estate
        groups = form_groups(estate.dags.keys() - self._wave_of.keys(), self._links)
        units = [self._unit(sorted(group.dag_ids)) for group in groups]
        canary = [] if self._kept else packing.pick_canary(units, self._wishes.max_dags)
        rest = packing.pack([unit for unit in units if unit not in canary], self._wishes.max_dags)
        never_idle = list(self._never_idle(units))
        return Proposal(
            list(self._waves(canary, rest)),
            self._kept,
            sorted(link for link in self._links if {link.upstream, link.downstream} <= estate.dags.keys()),
            [link for link in estate.unknown_links if link.dag_id in estate.dags],
            never_idle,
            list(self._outside_triggered()),
            [*estate.notes, *self._notes(has_canary=bool(canary or self._kept))],
            None if self._kept or never_idle or not units else self._in_place(units),
        )

    def _histories(self, dag_ids: list[str]) -> list[History]:
        """A paused DAG's past says nothing about when it will be busy."""
        histories, dags = self._estate.histories, self._estate.dags
        return [histories[dag_id] for dag_id in dag_ids if not dags[dag_id].paused] if histories else []

    def _is_never_idle(self, dag_ids: list[str]) -> bool:
        is_continuous = any(
            dag_id in self._estate.continuous and not self._estate.dags[dag_id].paused for dag_id in dag_ids
        )
        return is_continuous or activity.is_never_idle(self._histories(dag_ids), self._estate.now)

    def _unit(self, dag_ids: list[str]) -> Unit:
        team = packing.team_of([self._estate.dags[dag_id] for dag_id in dag_ids], self._wishes.by)
        runs = sum(len(history.runs) for history in self._histories(dag_ids))
        return Unit(dag_ids, self._risks.of(dag_ids), team, self._is_never_idle(dag_ids), runs)

    def _waves(self, canary: list[Unit], rest: list[list[Unit]]) -> Iterator[ProposedWave]:
        estate, names = self._estate, set(self._kept)
        last = max([estate.now, *(wave.window.closes for wave in self._config.waves if wave.window)])
        for units in [canary] * bool(canary) + rest:
            dag_ids = sorted(dag_id for unit in units for dag_id in unit.dag_ids)
            risk, window = self._risks.of(dag_ids), None
            reasons = list(self._reasons(units, dag_ids, is_canary=units is canary))
            if estate.histories is not None:
                week = activity.week_of(self._histories(dag_ids), estate.now)
                if found := activity.quietest(
                    week, last + SOAK, self._config, estate.maintenance, self._wishes.timezone
                ):
                    last, window = found[0] + activity.WINDOW, found[1]
                    usual = sum(week) / len(week)
                    reasons.append(
                        f"On average, {found[2]:.2f} runs go on in its window, and {usual:.2f} over the week."
                    )
                else:
                    reasons.append("Blackouts leave no window within a year.")
            words = ["canary"] if units is canary else [units[0].team, risk.name, "blocked" * risk.is_blocked]
            yield ProposedWave(_fresh_name(words, names), dag_ids, risk.name, reasons, window)

    def _reasons(self, units: list[Unit], dag_ids: list[str], *, is_canary: bool) -> Iterator[str]:
        risk, wishes = self._risks.of(dag_ids), self._wishes
        if is_canary:
            yield "The canary: a few of the least risky DAGs, to prove the way before more depends on it."
        failures = f"; {risk.failure_rate:.0%} of recent runs failed" if any(unit.runs for unit in units) else ""
        team = f" Mainly of {wishes.by} {units[0].team}." if units[0].team else ""
        findings = f"{counted(risk.blockers, 'blocker')}, {counted(risk.warnings, 'warning')}"
        yield f"Risk class {risk.name}; {findings}{failures}.{team}"
        if risk.is_blocked:
            yield "It comes late because `run` refuses it until the blockers that `check` lists are mended or waived."
        if units[0].is_never_idle:
            yield f"Its groups are never idle. {_BETWEEN_TASKS}"
        for unit in units:
            if unit.dag_ids[1:]:
                kinds = sorted(
                    {f"{link.kind} {link.via}".strip() for dag_id in unit.dag_ids for link in self._links_from[dag_id]}
                )
                over = (
                    f" That passes the limit of {wishes.max_dags}, but a group is never split."
                    if len(unit.dag_ids) > wishes.max_dags
                    else ""
                )
                yield f"{some(unit.dag_ids, 4)} move together: {some(kinds, 3)}.{over}"

    def _never_idle(self, units: list[Unit]) -> Iterator[Named]:
        gap = f"{activity.SHORTEST_GAP.seconds} s"
        busy = [dag_id for dag_id in self._estate.dags if self._is_never_idle([dag_id])]
        for dag_id in busy:
            why = (
                "Its schedule is continuous."
                if dag_id in self._estate.continuous
                else f"Its recent runs left no gap of {gap}."
            )
            yield Named(dag_id, f"{why} {_BETWEEN_TASKS}")
        for unit in units:
            if unit.is_never_idle and set(busy).isdisjoint(unit.dag_ids):
                yield Named(
                    unit.dag_ids[0], f"Its group ({some(unit.dag_ids, 4)}) never rested all at once. {_BETWEEN_TASKS}"
                )

    def _outside_triggered(self) -> Iterator[Named]:
        triggered = {link.downstream for link in self._links if link.kind == "trigger"}
        for dag_id, history in (self._estate.histories or {}).items():
            if dag_id not in triggered and (count := Counter(run.run_type for run in history.runs)["manual"]):
                yield Named(
                    dag_id,
                    f"{counted(count, 'manual run')} in {HISTORY_DAYS} days, and no DAG is known to trigger it. Point "
                    "its callers at the new side when it moves: a trigger on the old side waits there for ever.",
                )

    def _notes(self, *, has_canary: bool) -> Iterator[str]:
        dags, wave_of = self._estate.dags, self._wave_of
        split = set(self._graph.split(lambda dag_id: wave_of.get(dag_id, ""), allowed_splits(self._config)))
        for link in self._links:
            ends = link.upstream, link.downstream
            named = f"The {link.kind} link from {link.upstream} to {link.downstream}"
            if absent := [end for end in ends if end not in dags]:
                if len(absent) == 1:
                    yield f"{named} leads nowhere: there is no DAG {absent[0]}."
            elif link in split:
                name = wave_of.get(ends[0]) or wave_of.get(ends[1])
                yield f'{named} crosses the edge of wave "{name}". Put both in it.'
        for name, members in self._config.risk:
            for pattern in members.dags:
                if pattern not in dags and not any(matches_any(dag_id, [pattern]) for dag_id in dags):
                    yield f'"{pattern}" in risk.{name} matches no DAG.'
        if not has_canary and dags:
            yield "No small group is free of blockers and ever idle, so there is no canary wave."
        if general := sum(it.severity == "blocker" and not it.dag_ids for it in self._estate.findings):
            yield f"`check` has {counted(general, 'blocker')} that belong to no one DAG."

    def _in_place(self, units: list[Unit]) -> str | None:
        estate, total = self._estate, len(self._estate.dags)
        largest = max(len(unit.dag_ids) for unit in units)
        week = activity.week_of(self._histories(list(estate.dags)), estate.now)
        is_harmless = all(not unit.risk.is_blocked and unit.risk.name != "regulatory" for unit in units)
        if total > packing.CANARY_DAGS and largest >= MOST * total:
            why = f"{largest} of your {total} DAGs are linked and must move at once, so waves spread little risk."
        elif total <= FEW_DAGS and is_harmless and estate.histories is not None and activity.least_load(week) == 0:
            why = f"You have only {counted(total, 'DAG')}, none blocked or regulatory, and two idle hours a week."
        else:
            return None
        first = (
            ""
            if self._config.old.version >= (2, 11)
            else f" It starts from 2.11, so {self._config.old.airflow_version} needs a minor upgrade first."
        )
        return f"{why} {_IN_PLACE}{first}"


def _fresh_name(words: list[str], taken: set[str]) -> str:
    stem = re.sub(r"[^\w.]+", "-", " ".join(word[:30] for word in words), flags=re.ASCII).strip("-.").lower()[:56]
    name, number = stem, 1
    while name in taken:
        number += 1
        name = f"{stem}-{number}"
    taken.add(name)
    return name
