"""`verify`: read what both sides ran, and make the ledger."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import datetime

from mwaa_cutover.config import SideName, Wave
from mwaa_cutover.errors import Exit
from mwaa_cutover.model.ownership import Listings, Ownership
from mwaa_cutover.model.proven import failing_streak, real_runs
from mwaa_cutover.model.records import GONE, History
from mwaa_cutover.model.selection import select, users_dags
from mwaa_cutover.model.settings import SettingUsers
from mwaa_cutover.proof.compare import Content, compare_sides
from mwaa_cutover.proof.ledger import FAULTS, DagLedger, LedgerVerdict, Observed, gaps, ledger_lines
from mwaa_cutover.proof.settings import conflict_problems, preview_settings
from mwaa_cutover.sides.pair import Pair

VERDICTS: tuple[LedgerVerdict, ...] = ("once", "doubled", "missed", "stray", "pending", "skipped")


@dataclass(frozen=True)
class Ledger:
    totals: dict[LedgerVerdict, int]
    dags: list[DagLedger]
    content: dict[str, Content] = field(default_factory=dict)
    conflicts: list[str] = field(default_factory=list)  # of settings that the DAGs might use, a sentence each

    @property
    def exit_code(self) -> Exit:
        if any(dag.is_dark for dag in self.dags):
            return Exit.DARK
        has_faults = any(self.totals[verdict] for verdict in FAULTS) or any(dag.owner == "both" for dag in self.dags)
        differs = self.conflicts or any(dag.differences for dag in self.content.values())
        return Exit.REFUSED if has_faults or differs else Exit.DONE


def verify(pair: Pair, wave: Wave | None) -> Ledger:
    dags = pair.dags()
    everything = users_dags(dags, pair.journal.entries)
    dag_ids = select(wave, everything) if wave else list(everything)
    pair.stand_by(dags)
    pair.journal.reload()
    return replace(make_ledger(pair, dag_ids, pair.dags()), content=compare_sides(pair, dag_ids))


def with_conflicts(pair: Pair, ledger: Ledger) -> Ledger:
    conflicts, dag_ids = preview_settings(pair, "new", SettingUsers()).conflicts, [dag.dag_id for dag in ledger.dags]
    return replace(ledger, conflicts=conflict_problems(conflicts, pair.journal.entries.settings_used, dag_ids))


def read_histories(
    pair: Pair, dag_ids: Collection[str], *, with_events: bool = False
) -> dict[SideName, dict[str, History]]:
    """From just before the first sign of the migration: a pause of ours, or a run that the new side made."""
    since: dict[str, datetime | None] = dict.fromkeys(dag_ids)
    firsts = pair.new.first_own_runs(dag_ids)
    for dag_id in dag_ids:
        pauses = [move.due.start if move.due else move.paused_at for move in pair.journal.entries.moves.get(dag_id, [])]
        since[dag_id] = min(pauses + ([firsts[dag_id]] if dag_id in firsts else []), default=None)
    return pair.on_both(lambda side: side.history(since, with_events=with_events))


def make_ledger(pair: Pair, dag_ids: Collection[str], dags: Listings) -> Ledger:
    pair.progress.status("Reading what both sides ran")
    journal = pair.journal.entries
    states = {dag_id: Ownership.of(dag_id, dags, journal) for dag_id in dag_ids}
    # Each DAG's timetable is read where the DAG lives now.
    asked = {
        "old": [dag_id for dag_id in dag_ids if states[dag_id].owner != "new" and dag_id in dags["old"]],
        "new": [dag_id for dag_id in dag_ids if states[dag_id].owner == "new" or dag_id not in dags["old"]],
    }
    looks = pair.on_both(lambda side: side.look(asked[side.which]))
    activities, now = looks["old"].dags | looks["new"].dags, min(look.at for look in looks.values())
    histories = read_histories(pair, dag_ids, with_events=True)
    observed = {
        dag_id: Observed(
            histories={side: found[dag_id] for side, found in histories.items()},
            state=states[dag_id],
            catchup=dag_id in activities and activities[dag_id].catchup,
            now=now,
        ).by_todays_timetable(activities.get(dag_id, GONE))
        for dag_id in dag_ids
    }
    answers = pair.on_both(lambda side: side.ticks({d: gaps(observed[d]) for d in looks[side.which].dags}))
    ticks = answers["old"] | answers["new"]
    ledgers = [
        DagLedger(
            dag_id,
            dag.state.owner,
            dag.state.is_dark,
            ledger_lines(dag, ticks.get(dag_id, [])),
            failing_streak(real_runs(dag.histories), dag.state.arrival) if dag.state.owner == "new" else [],
        )
        for dag_id, dag in observed.items()
    ]
    return Ledger({verdict: sum(dag.count(verdict) for dag in ledgers) for verdict in VERDICTS}, ledgers)
