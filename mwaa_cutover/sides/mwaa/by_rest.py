"""The new side in api-only mode, read and written through its REST API alone.

It has no timetables of its own, so it asks the old side's, which the gates have shown to be the same.
"""

import hashlib
import time
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cache, cached_property

from mwaa_cutover.airflow_api.placeholders import Placeholders
from mwaa_cutover.airflow_api.records import DagRecord, Records, RunRecord
from mwaa_cutover.airflow_api.settings import RestSettings
from mwaa_cutover.aws.account import Account
from mwaa_cutover.aws.errors import SERVICE_ERRORS
from mwaa_cutover.aws.sealing import Keyring
from mwaa_cutover.bundle.conditions import plain_condition
from mwaa_cutover.bundle.container import BundleReader, BundleWriter
from mwaa_cutover.bundle.load_settings import MergeBase, SettingsLoad
from mwaa_cutover.bundle.messages import Exported, Imported, MergeTerms
from mwaa_cutover.bundle.settings import SourceSettings
from mwaa_cutover.config import Config
from mwaa_cutover.model.moves import SETTLE_PERIOD, Move
from mwaa_cutover.model.records import (
    FINISHED,
    Dag,
    DagFacts,
    Ending,
    Event,
    History,
    Look,
    OpenTask,
    Run,
    Settled,
    Survey,
    Tick,
    other_next_run,
)
from mwaa_cutover.model.settings import SettingChanges
from mwaa_cutover.sides.mwaa import rest_activity
from mwaa_cutover.sides.mwaa.by_task import TaskSide
from mwaa_cutover.sides.mwaa.environment import Environment
from mwaa_cutover.sides.mwaa.rest_activity import OPEN
from mwaa_cutover.sides.mwaa.rest_callbacks import RestCallbacks
from mwaa_cutover.sides.mwaa.rest_edits import Edits, read_edits
from mwaa_cutover.sides.mwaa.rest_export import RestExport
from mwaa_cutover.sides.side import START_SECONDS, Checkpoints, Delivery, Gaps, Order, Session
from mwaa_cutover.waiting import in_parallel, pause

PARSE_SECONDS = 45
# A run's end is stamped a moment before it is committed, and by another machine's clock.
_OVERLAP = timedelta(minutes=1)


class RestSide(Environment):
    def __init__(self, account: Account, config: Config, session: Session, old: TaskSide) -> None:
        super().__init__(account, config, "new", session)
        self._old, self._old_records, self._since = old, Records(old.api), session.fallback_since
        self._records, self._placeholders = Records(self.api), Placeholders(self.api)
        self._consumers = cache(self._records.consumers)
        self._callbacks = RestCallbacks(self.api, old.callback_uses, may_write=session.lease is not None)

    @property
    def database(self) -> None:
        return None

    def problems(self, dags: Mapping[str, Dag], *, must_be_available: bool = False) -> list[str]:
        # Only DAGs that are to run here need the scheduler.
        parts = [part for part in self.unhealthy_parts() if self._is_target or part != "scheduler"]
        return self._problems((f"its {part} is not healthy" for part in parts), must_be_available=must_be_available)

    def stand_by(self, timeout: float = START_SECONDS) -> None:
        """Nothing of ours runs there."""

    def close(self) -> None:
        """Nothing of ours runs there."""

    def survey(self, dag_ids: Collection[str]) -> Survey:
        runs = Counter(run.dag_id for run in self._runs(dag_ids))
        pauses_new_dags = self.facts.options.get("core.dags_are_paused_at_creation", "true").lower() in (
            "true",
            "t",
            "1",
        )
        facts = {
            dag.dag_id: DagFacts(
                None,
                str(dag.timetable_summary),
                None,
                dag.catchup,
                dag.start_date,
                dag.end_date,
                runs[dag.dag_id],
                dag.latest_dag_version.created_at if dag.latest_dag_version else None,
                # Only a paused DAG can be one that was deleted and parsed anew.
                self._records.created_at(dag) if dag.is_paused and self._session.is_going_back else None,
                condition=plain_condition(dag.asset_expression) if dag.asset_expression else None,
                starts_unpaused=not (
                    pauses_new_dags if dag.is_paused_upon_creation is None else dag.is_paused_upon_creation
                ),
            )
            for dag in self._records.present_dags(dag_ids)
        }
        return Survey(facts, {dag_id: "it is not parsed" for dag_id in dag_ids if dag_id not in facts}, [])

    def look(self, dag_ids: Collection[str]) -> Look:
        dags = self._records.present_dags(dag_ids)
        look = rest_activity.look(self._records, dags, self._account.clock.now())
        # Second, so that a task or run that ends meanwhile is seen by one of the two.
        callbacks = self._callbacks.find(dags, look.at, self.facts.options)
        return Look(look.at, {dag_id: replace(it, callback=callbacks.get(dag_id)) for dag_id, it in look.dags.items()})

    def first_own_runs(self, dag_ids: Collection[str]) -> dict[str, datetime]:
        latest_first = sorted(self._runs(dag_ids), key=lambda run: run.moment, reverse=True)
        return {run.dag_id: run.moment for run in latest_first if not run.is_copy}

    def history(self, since: Mapping[str, datetime | None], *, with_events: bool = False) -> dict[str, History]:
        histories = {dag_id: History() for dag_id in since}
        own = set()
        for run in sorted(self._runs(since), key=lambda run: run.moment):
            own |= set() if run.is_copy else {(run.dag_id, run.dag_run_id)}
            histories[run.dag_id].runs.append(_as_run(run))
        for asset in self._assets_of(since) if with_events else ():
            queued, events = self._records.queued_for(asset), self._records.events(asset, self._since)
            for dag_id in set(self._consumers()[asset]) & since.keys():
                for event in events:
                    runs = [run["run_id"] for run in event.created_dagruns if run["dag_id"] == dag_id]
                    ours = [run_id for run_id in runs if (dag_id, run_id) in own]
                    histories[dag_id].events.append(
                        Event(event.uri, event.timestamp, ours, bool(runs), dag_id in queued)
                    )
        return histories

    def code(self, dag_ids: Collection[str]) -> dict[str, str]:
        """The API shows each DAG's own file, and none that it imports."""
        sources = in_parallel(self._records.source, dag_ids)
        return {
            f"the file of {dag_id}": hashlib.sha256(source.encode()).hexdigest()[:16]
            for dag_id, source in zip(dag_ids, sources, strict=True)
        }

    def ticks(self, gaps: Gaps) -> dict[str, list[Tick]]:
        return self._old.ticks(gaps)

    def fingerprints(self, since: Checkpoints) -> dict[str, str]:
        return _fingerprints(since, self._runs(since))

    def export(self, order: Order, *, is_bulk: bool) -> Exported:
        """A checkpoint is a time here: runs that had ended well before it have been carried."""
        since, is_fenced = order.since, order.is_fenced
        checkpoint, runs = int(self._account.clock.now().timestamp()), self._runs(since)
        starts = {d: datetime.fromtimestamp(at, UTC) - _OVERLAP if at else self._since for d, at in since.items()}
        # A run that was handed over between tasks is a copy here, and the old side must not go on with its half.
        halves = {
            (run["dag_id"], datetime.fromisoformat(run["logical_date"]))
            for run in self._old_records.listed_runs(since, states=OPEN)
        }

        def is_fresh(run: RunRecord) -> bool:
            if run.state not in FINISHED:
                return is_fenced
            start = starts[run.dag_id]
            is_recent = start is None or (run.end_date or run.moment) > start
            return (run.dag_id, run.moment) in halves or (is_recent and bool(start or not run.is_copy))

        bundle = BundleWriter(self._account.store, self._keyring)
        edits, unread = self._edits(since) if is_fenced else (Edits(), {})
        fresh = [run for run in runs if not run.is_placeholder and is_fresh(run)] + edits.runs
        fresh += self._lost_on_old(since.keys(), self._since) if self._since and not is_fenced else []
        export = RestExport(bundle, self._records, list({(run.dag_id, run.dag_run_id): run for run in fresh}.values()))
        export.write_runs()
        if is_fenced:
            consumers = [dag.dag_id for dag in self._records.present_dags(since) if dag.asset_expression]
            export.write_events({dag_id: self._assets_of([dag_id]) for dag_id in consumers}, self._since)
        if order.with_settings:
            RestSettings(self.api).everything().write(bundle)
        bundle.finish(source="new", dag_ids=list(since), has_all_settings=False)
        # XComs that could not be read must not pass for deleted.
        repairs = {dag_id: repair for dag_id, repair in edits.repairs.items() if dag_id not in export.incomplete}
        return Exported(bundle.id, checkpoint, _fingerprints(since, runs), [], unread | export.incomplete, repairs)

    def load(self, delivery: Delivery, *, is_bulk: bool) -> Imported:
        reader, handing_over = BundleReader(self._account.store, self._keyring, delivery.bundle), delivery.handing_over
        settings = self._merge_settings(reader, delivery.terms) if reader.rows("settings") else SettingChanges()
        endings = self._old.endings(handing_over) if handing_over else {}
        problems = in_parallel(lambda dag_id: self._take_over(dag_id, endings[dag_id], handing_over[dag_id]), endings)
        unconfirmed = {dag_id: problem for dag_id, problem in zip(endings, problems, strict=True) if problem}
        checkpoint = int(self._account.clock.now().timestamp())
        return Imported(checkpoint, {}, [], settings, [], unconfirmed)

    def preview_settings(self, bundle: str, terms: MergeTerms) -> SettingChanges:
        reader = BundleReader(self._account.store, self._keyring, bundle)
        return self._merge_settings(reader, replace(terms, is_preview=True))

    def erase(self, bundle: str, *, is_bulk: bool) -> None:
        self._old.erase(bundle, is_bulk=is_bulk)

    def settle(self, moves: Mapping[str, Move], until: Mapping[str, datetime]) -> dict[str, Settled]:
        return {
            dag.dag_id: self._settle(dag, moves[dag.dag_id].due, until.get(dag.dag_id))
            for dag in self._records.present_dags(moves)
        }

    def stop_tasks(self, tasks: Mapping[str, Sequence[OpenTask]], abandoned: Mapping[str, Collection[str]]) -> None:
        def stop(dag_id: str) -> None:
            for task in tasks[dag_id]:
                abandon = task.task_id in abandoned.get(dag_id, ())
                rest_activity.stop_task(self.api, dag_id, task, self._account.clock.now(), abandon=abandon)

        in_parallel(stop, tasks)

    def leave_runs(self, dag_ids: Collection[str]) -> None:
        rest_activity.leave_runs(self.api, dag_ids)

    def _lost_on_old(self, dag_ids: Collection[str], moved_at: datetime) -> list[RunRecord]:
        """If a DAG was deleted on the old side after it moved, its latest runs from before the move go back too."""
        histories = self._old.history(dict.fromkeys(dag_ids, moved_at)) if dag_ids else {}
        lost = [
            d for d, it in histories.items() if not any(run.started_at and run.started_at < moved_at for run in it.runs)
        ]
        return [run for runs in in_parallel(self._records.latest_runs, lost) for run in runs if not run.is_placeholder]

    def _edits(self, dag_ids: Collection[str]) -> tuple[Edits, dict[str, str]]:
        """And by DAG, why they are unknown."""
        try:
            return read_edits(self._records, self._old, dag_ids, self._since), {}
        except SERVICE_ERRORS as error:
            return Edits(), dict.fromkeys(dag_ids, f"what people have deleted or edited cannot be read ({error})")

    def _merge_settings(self, bundle: BundleReader, terms: MergeTerms) -> SettingChanges:
        base = MergeBase(self._account.store, self._keyring, terms.pair)
        changes = SettingsLoad(RestSettings(self.api), base, "new", terms).load(SourceSettings.read(bundle))
        if not terms.is_preview:
            base.confirm_offers()
        return changes

    def _settle(self, dag: DagRecord, due: Tick | None, until: datetime | None) -> Settled:
        end = until or self._account.clock.now()
        if dag.catchup or not due or due.run_after > end:
            return Settled(end, 0, None, may_skip_coming=False)
        runs = self._records.runs([dag.dag_id], logical_date_gte=due.start.isoformat())
        # After the reading, so that whatever Airflow skipped to make one of these runs is due by now.
        end = until or self._account.clock.now()
        ticks = self._ticks_from(dag.dag_id, due, end + SETTLE_PERIOD)
        skipped = [tick for tick in ticks if tick.run_after <= end][:-1]
        added = sum(self._placeholders.post_late_run(dag.dag_id, tick) for tick in skipped)
        # Airflow runs the last tick itself, unless the next one falls due before it gets to that.
        has_caught_up = {run.moment for run in runs if run.kind == "scheduled"} - {tick.start for tick in skipped}
        coming = next((tick for tick in ticks if tick.run_after > end), None)
        return Settled(end, added, coming, may_skip_coming=not has_caught_up)

    def _take_over(self, dag_id: str, ending: Ending, due: Tick | None) -> str | None:
        dag = self._records.dag(dag_id)
        if not dag.is_paused:
            return "someone unpaused it on the target"
        if ending.obstacle:
            return f"{ending.obstacle}, which api-only mode cannot carry"
        if dag.asset_expression:
            self._placeholders.drop_queued_events(dag_id)
        # Airflow backfills no DAG that no clock starts, and such a DAG has no interval to run again.
        if ending.last and dag.timetable_summary not in (None, "Asset"):
            self._placeholders.place(dag, ending)
        self._placeholders.ask_for_parse(dag)
        # Airflow steps over a date that has a run, so the placeholder's own date will do as the next one.
        fitting = [(tick.start, tick.end) for tick in (ending.last, due) if tick]
        deadline = time.monotonic() + PARSE_SECONDS
        while True:
            planned = self._records.dag(dag_id).next_run
            if (planned.start, planned.end) in fitting if planned else due is None:
                return None
            if planned and due and not dag.catchup and planned in self._ticks_from(dag_id, due, planned.end):
                return None
            if time.monotonic() > deadline:
                return other_next_run(planned, due)
            pause(0.5)

    def _ticks_from(self, dag_id: str, first: Tick, before: datetime) -> list[Tick]:
        return [
            first,
            *(self._old.ticks({dag_id: [(first, before)]}).get(dag_id, []) if first.run_after <= before else []),
        ]

    def _runs(self, dag_ids: Collection[str]) -> list[RunRecord]:
        if not self._since:
            return self._records.runs(dag_ids)
        # In full mode the side has each DAG's whole history, which would take minutes to list.
        # Open runs first, so that one which ends meanwhile is not missed.
        runs = self._records.runs(dag_ids, states=OPEN)
        runs += self._records.runs(dag_ids, states=list(FINISHED), end_date_gte=self._since.isoformat())
        return list({(run.dag_id, run.dag_run_id): run for run in runs}.values())

    def _assets_of(self, dag_ids: Collection[str]) -> list[int]:
        return [asset for asset, consumers in self._consumers().items() if set(consumers) & set(dag_ids)]

    @cached_property
    def _keyring(self) -> Keyring:
        return Keyring(self._account.kms, self._old.transfer_key)


def _as_run(run: RunRecord) -> Run:
    started = None if run.is_placeholder else run.start_date
    interval = (run.data_interval_start, run.data_interval_end)
    return Run(run.dag_run_id, run.kind, run.moment, *interval, run.state, started, None, run.is_copy, run.end_date)


def _fingerprints(dag_ids: Collection[str], runs: list[RunRecord]) -> dict[str, str]:
    digests = {dag_id: hashlib.sha256() for dag_id in dag_ids}
    for run in sorted(runs, key=lambda run: run.dag_run_id):
        digests[run.dag_id].update(f"{run.dag_run_id} {run.state} {run.end_date}\n".encode())
    return {dag_id: digest.hexdigest() for dag_id, digest in digests.items()}
