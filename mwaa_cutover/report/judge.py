"""From what was read to what the report says. Pure."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from importlib.metadata import version

from mwaa_cutover.config.schema import SIDES
from mwaa_cutover.model.links import allowed_splits, link_graph
from mwaa_cutover.model.moves import Stage, last_stay_on_new
from mwaa_cutover.model.ownership import Ownership
from mwaa_cutover.model.proven import RunSpan, is_proven, real_runs
from mwaa_cutover.model.records import Dag, History, Link
from mwaa_cutover.model.selection import is_in, matches_any, users_dags
from mwaa_cutover.preflight.findings import Finding
from mwaa_cutover.proof.ledger import FAULTS
from mwaa_cutover.proof.verify import VERDICTS
from mwaa_cutover.report import concerns, standings
from mwaa_cutover.report.concerns import concern
from mwaa_cutover.report.evidence import (
    FORMAT,
    KIND,
    ActEvidence,
    Concern,
    DagEvidence,
    Evidence,
    FindingEvidence,
    LinkEvidence,
    Pause,
    Place,
    SideEvidence,
    WaiverEvidence,
    WaveEvidence,
)
from mwaa_cutover.report.masking import masked
from mwaa_cutover.report.reading import Reading
from mwaa_cutover.report.receipts import changes
from mwaa_cutover.report.timeline import timeline


def judge(reading: Reading) -> Evidence:
    return masked(_Judge(reading).evidence(), reading.subject)


class _Judge:
    def __init__(self, reading: Reading) -> None:
        self._reading, self._config, self._journal = reading, reading.config, reading.journal
        self._listings = {side: reading.listings.get(side, {}) for side in SIDES}
        self._states = {dag.dag_id: dag for dag in reading.status.dags} if reading.status else {}
        self._ledgers = {dag.dag_id: dag for dag in reading.ledger.dags} if reading.ledger else {}
        self._checked = {dag.dag_id for dag in reading.check.dags} if reading.check else None
        self._findings: dict[str | None, list[Finding]] = defaultdict(list)
        for finding in reading.check.findings if reading.check else ():
            for dag_id in finding.dag_ids or [None]:
                self._findings[dag_id].append(finding)
        in_code = reading.check.links if reading.check and reading.check.dags else None
        graph = link_graph(self._config, self._journal, in_code, reading.surveys)
        self._links = _link_evidence(graph.links, graph.split(self._side_of))
        self._general = list(self._general_concerns())
        self._concerns: dict[str | None, list[Concern]] = defaultdict(list)
        unwanted = graph.split(self._side_of, allowed_splits(self._config))
        for link in _link_evidence(unwanted, unwanted):
            for it in concerns.of_split(link):
                self._concerns[it.dag_id].append(it)

    def evidence(self) -> Evidence:
        reading, config = self._reading, self._config
        # A DAG that the journal knows stays in the report, even if no side lists it now.
        known = {dag_id: Dag(dag_id, True) for dag_id in (*self._journal.moves, *self._states)}
        dags = [self._dag(dag) for _, dag in sorted((known | users_dags(self._listings, self._journal)).items())]
        found = concerns.gravest_first(self._general + [it for dag in dags for it in self._concerns[dag.dag_id]])
        return Evidence(
            KIND,
            FORMAT,
            config.name,
            config.region,
            {side: SideEvidence(config.side(side).name, config.side(side).airflow_version) for side in SIDES},
            config.mode,
            config.history,
            reading.at,
            reading.by,
            version("mwaa-cutover"),
            standings.of_all(dags, found),
            reading.unread,
            found,
            reading.ledger.totals if reading.ledger else None,
            list(self._waves(dags)),
            dags,
            self._links,
            [
                FindingEvidence(it.rule, it.severity, it.dag_ids, it.file, it.line, it.message, it.waived)
                for it in (reading.check.findings if reading.check else ())
            ],
            [WaiverEvidence(it.rule, it.dags, it.files, it.reason, it.owner, it.expires) for it in config.waivers],
            changes(reading.receipts),
            self._acts(),
        )

    def _general_concerns(self) -> Iterator[Concern]:
        reading = self._reading
        yield from (concern("unread", None, f"{concerns.PARTS[part]}: {why}") for part, why in reading.unread.items())
        if reading.status and reading.status.lock:
            yield concern("locked", None, reading.status.lock)
        has_moved = any(state.owner != "old" for state in self._states.values())
        yield from concerns.of_findings(None, self._findings[None], has_moved=has_moved)

    def _dag(self, dag: Dag) -> DagEvidence:
        reading, dag_id = self._reading, dag.dag_id
        state, ledger, moves = self._states.get(dag_id), self._ledgers.get(dag_id), self._journal.moves.get(dag_id, [])
        content = reading.ledger.content.get(dag_id) if reading.ledger else None
        runs = real_runs({side: (reading.histories or {}).get(side, {}).get(dag_id, History()) for side in SIDES})
        ownership = Ownership.of(dag_id, {}, self._journal)  # the pause flags come from `state`, which was read last
        place = self._place(dag_id, runs)
        write_offs = self._config.retirement.written_off if place == "old" else ()
        written_off = next((it.reason for it in write_offs if matches_any(dag_id, it.dags)), None)

        found, on_new = self._concerns[dag_id], self._listings["new"].get(dag_id)
        found += concerns.of_ownership(dag_id, state, ownership, loads=bool(on_new and not on_new.has_import_errors))
        found += concerns.of_ledger(ledger, content) if ledger else ()
        found += concerns.of_runs(dag_id, runs, ownership, is_on_new=place in standings.ON_NEW)
        if written_off is None:
            found += concerns.of_findings(dag_id, self._findings[dag_id], has_moved=place in standings.ON_NEW)
            found += self._unchecked_parts(dag_id)
        else:
            place = "written-off"

        faults = [line for line in ledger.lines if line.verdict in FAULTS] if ledger else []
        facts = {side: survey.dags[dag_id] for side, survey in sorted(reading.surveys.items()) if dag_id in survey.dags}
        planned = next((wave.name for wave in self._config.waves if is_in(wave, dag)), None)
        return DagEvidence(
            dag_id,
            wave=state.wave if state else moves[-1].wave if moves else planned,
            description=dag.description,
            owners=dag.owners,
            schedule=next((it.summary for it in facts.values()), None),
            owner=state.owner if state else None,
            place=place,
            written_off=written_off,
            standing=standings.of_dag(place, found, is_in_doubt=bool(self._general)),
            pauses=[
                Pause(it.wave, it.by, it.source, it.home, it.was_running, it.paused_at, it.unpaused_at, it.dark_seconds)
                for it in moves
            ],
            ran_once={side: ledger.count("once", side) for side in SIDES} if ledger else None,
            faults=faults,
            stored_runs={side: it.runs for side, it in facts.items()},
            content=content,
            timeline=timeline(runs, moves, [line.at for line in faults], reading.at) if reading.histories else None,
        )

    def _place(self, dag_id: str, runs: list[RunSpan]) -> Place:
        state, last = self._states.get(dag_id), self._journal.last_move(dag_id)
        if state is None or state.owner == "both" or state.is_dark or state.state == "moving":
            return "unknown"
        if state.owner == "old":
            return "old"
        if dag_id in self._ledgers and is_proven(runs, self._journal.last_arrival(dag_id)):
            return "proven"
        return "paused" if state.state == "paused" and last and not last.was_running else "unproven"

    def _unchecked_parts(self, dag_id: str) -> Iterator[Concern]:
        for side, survey in sorted(self._reading.surveys.items()):
            if dag_id in survey.unreadable:
                yield concern("no-schedule", dag_id, f"on the {side} side: {survey.unreadable[dag_id]}")
        is_checked = self._checked is None or dag_id in self._checked or self._findings[dag_id]
        if not is_checked and "check" not in self._reading.unread:
            yield concern("unchecked", dag_id)
        if self._reading.status and dag_id not in self._states:
            yield concern("gone", dag_id, "neither side lists it")

    def _waves(self, dags: list[DagEvidence]) -> Iterator[WaveEvidence]:
        windows = {wave.name: wave.window.opens for wave in self._config.waves if wave.window}
        members: dict[str | None, list[DagEvidence]] = {wave.name: [] for wave in self._config.waves}
        for dag in sorted(dags, key=lambda dag: dag.wave is None):
            members.setdefault(dag.wave, []).append(dag)
        for name, part in members.items():
            lines = Counter(line.verdict for d in part if (it := self._ledgers.get(d.dag_id)) for line in it.lines)
            arrivals = [self._states[dag.dag_id].moved_at for dag in part if dag.place in standings.ON_NEW]
            stays = [stay for dag in part if (stay := last_stay_on_new(self._journal.moves.get(dag.dag_id, [])))]
            arrivals += [there.decided_at for there, _ in stays]
            yield WaveEvidence(
                name,
                standings.of_wave(part, is_in_doubt=bool(self._general)),
                len(part),
                standings.moved(part),
                windows.get(name or ""),
                max(filter(None, arrivals), default=None),
                max((dag.dark_seconds for dag in part if dag.dark_seconds is not None), default=None),
                {verdict: lines[verdict] for verdict in VERDICTS} if self._reading.ledger else None,
                len(stays),
                max((back.paused_at for _, back in stays), default=None),
            )

    def _side_of(self, dag_id: str) -> str | None:
        return state.owner if (state := self._states.get(dag_id)) and state.owner != "both" else None

    def _acts(self) -> list[ActEvidence]:
        """A move belongs to the last command that took the lock before it."""
        acts = [
            ActEvidence(act.at, act.command, act.by, act.ticket, act.plan, moved=0, put_back=0, unfinished=0)
            for act in self._journal.acts
        ]
        times = [act.at for act in acts]
        outcomes: dict[int, Counter[str]] = defaultdict(Counter)
        for move in (move for moves in self._journal.moves.values() for move in moves):
            outcome = "unfinished" if move.stage is not Stage.DONE else "moved" if move.is_arrival else "put_back"
            outcomes[bisect_right(times, move.paused_at) - 1][outcome] += 1
        return [
            replace(act, moved=counts["moved"], put_back=counts["put_back"], unfinished=counts["unfinished"])
            for number, act in enumerate(acts)
            for counts in [outcomes[number]]
        ]


def _link_evidence(links: list[Link], split: list[Link]) -> list[LinkEvidence]:
    """One for each pair of DAGs, however many links they have."""
    kinds, split_pairs = defaultdict(set), {(link.upstream, link.downstream) for link in split}
    for link in links:
        kinds[link.upstream, link.downstream].add(link.kind)
    return [LinkEvidence(*pair, sorted(found), pair in split_pairs) for pair, found in sorted(kinds.items())]
