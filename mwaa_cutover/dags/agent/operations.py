"""Everything that the CLI can ask of a side. Each public method is one request."""

import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, nullcontext
from datetime import datetime
from itertools import islice, takewhile
from typing import Any

from mwaa_cutover.aws.sealing import Keyring
from mwaa_cutover.aws.store import Store
from mwaa_cutover.bundle import load
from mwaa_cutover.bundle.changes import count_as_changed, find_changes
from mwaa_cutover.bundle.checksums import run_checksums
from mwaa_cutover.bundle.container import BundleReader, BundleWriter, erase
from mwaa_cutover.bundle.database import Database
from mwaa_cutover.bundle.export import HistoryExport
from mwaa_cutover.bundle.inventory import take_inventories
from mwaa_cutover.bundle.load_events import load_events, unqueued_consumers
from mwaa_cutover.bundle.load_settings import MergeBase, SettingsLoad
from mwaa_cutover.bundle.messages import NO_DAG, Exported, Imported, MergeTerms
from mwaa_cutover.bundle.retention import read_retention
from mwaa_cutover.bundle.settings import DatabaseSettings, SourceSettings
from mwaa_cutover.bundle.statistics import analyze_outgrown
from mwaa_cutover.dags.agent import activity, callers, host, observe, settle, stopping
from mwaa_cutover.dags.agent.callbacks import Callbacks
from mwaa_cutover.dags.agent.code import code_digests
from mwaa_cutover.dags.agent.deadlines import Deadlines
from mwaa_cutover.dags.agent.schedules import Schedule, Schedules
from mwaa_cutover.errors import CutoverError, LeaseLostError
from mwaa_cutover.model.copies import Inventory, Repair, Retention, RunSum
from mwaa_cutover.model.records import CallbackUse, Caller, Ending, History, Look, Note, PastRun, Settled, Survey, Tick
from mwaa_cutover.model.settings import SettingChanges

MAX_TICKS_PER_GAP = 10_000
# The database is live. Further bundles wait here rather than in the CLI, so that the next one starts without a gap.
_LOADS_AT_ONCE = 2
# Both end before the CLI's wait for their answers does. Airflow 2 takes three heartbeats to end a task.
_STOP_SECONDS = 25
_RESUME_SECONDS = 10
Json = dict[str, Any]


class Operations:
    def __init__(self, side: str, store: Store, keyring: Keyring) -> None:
        self._side, self._store, self._keyring = side, store, keyring
        self._connector = host.connect()
        self._schedules, self._deadlines, self._callbacks = Schedules(), Deadlines(), Callbacks()
        self._load_turns = threading.Semaphore(_LOADS_AT_ONCE)
        self.unerased: set[str] = set()

    def survey(self, dag_ids: list[str]) -> Survey:
        with self._connector.transaction() as db:
            return observe.survey(db, *self._schedules.read(db, dag_ids))

    def look(self, dag_ids: list[str], may_ask_for_parse: bool) -> Look:
        with self._connector.transaction() as db:
            schedules, _ = self._schedules.read(db, dag_ids)
            callbacks, unparsed = self._callbacks.find(db, schedules)
            look = activity.look(db, dag_ids, schedules, callbacks)
        if unparsed and may_ask_for_parse:
            with self._connector.transaction(commit=True) as db:
                self._callbacks.ask_for_parse(db, unparsed)
        return look

    def callback_uses(self, dag_ids: list[str]) -> dict[str, CallbackUse]:
        with self._connector.transaction() as db:
            return {dag_id: it.callbacks for dag_id, it in self._schedules.read(db, dag_ids)[0].items()}

    def endings(self, dag_ids: list[str]) -> dict[str, Ending]:
        with self._connector.transaction() as db:
            return {dag_id: observe.ending(db, dag_id, it) for dag_id, it in self._schedules_of(db, dag_ids).items()}

    def first_own_runs(self, dag_ids: list[str]) -> dict[str, datetime]:
        with self._connector.transaction() as db:
            return observe.first_own_runs(db, dag_ids)

    def latest_runs(self, since: str, limit: int) -> dict[str, list[PastRun]]:
        with self._connector.transaction() as db:
            return observe.latest_runs(db, since, limit)

    def history(self, since: dict[str, str | None], with_events: bool) -> dict[str, History]:
        with self._connector.transaction() as db:
            return observe.history(db, since, with_events=with_events)

    def code(self, dag_ids: list[str]) -> dict[str, str]:
        with self._connector.transaction() as db:
            return code_digests(db, dag_ids)

    def callers(self, since: str) -> list[Caller]:
        with self._connector.transaction() as db:
            return callers.recent_callers(db, since)

    def record_forwarded(self, dag_id: str, run_id: str, lease: str) -> None:
        with self._connector.transaction(commit=True) as db:
            callers.record_forwarded(db, dag_id, run_id)
            self._check_lease(lease)

    def ticks(self, gaps: dict[str, list[tuple[Json, str]]]) -> dict[str, list[Tick]]:
        """For each DAG, the ticks that come after a given one and start before a given moment."""
        with self._connector.transaction() as db:
            schedules, _ = self._schedules.read(db, list(gaps))

        def between(schedule: Schedule, after: Json, before: str) -> list[Tick]:
            end = datetime.fromisoformat(before)
            later = islice(schedule.ticks_after(Tick.read(after)), MAX_TICKS_PER_GAP)
            return list(takewhile(lambda tick: tick.start < end, later))

        return {
            dag_id: [tick for gap in gaps[dag_id] for tick in between(it, *gap)] for dag_id, it in schedules.items()
        }

    def checksums(self, checkpoints: dict[str, int | None], with_tries: bool) -> dict[str, list[RunSum]]:
        with self._connector.transaction() as db:
            return run_checksums(db, host.READERS, checkpoints, with_tries)

    def retention(self, dag_ids: list[str]) -> dict[str, Retention]:
        with self._connector.transaction() as db:
            return read_retention(db, dag_ids)

    def inventories(self, earlier: dict[str, Json | None]) -> dict[str, Inventory]:
        with self._connector.transaction() as db:
            return take_inventories(db, {d: Inventory(**it) if it else None for d, it in earlier.items()})

    def fingerprints(self, checkpoints: dict[str, int | None]) -> dict[str, str]:
        with self._connector.transaction() as db:
            return find_changes(db, checkpoints, is_fenced=True)

    def export(
        self,
        checkpoints: dict[str, int | None],
        is_fenced: bool,
        with_settings: bool,
        days: float | None,
        settings_since: int | None = None,
        repairs: dict[str, Json] | None = None,
    ) -> Exported:
        bundle = BundleWriter(self._store, self._keyring)
        self.unerased.add(bundle.id)
        with self._connector.transaction() as db:
            checkpoint = db.checkpoint()
            fingerprints = find_changes(db, checkpoints, is_fenced=is_fenced)
            count_as_changed(db, _repairs(repairs))
            HistoryExport(db, bundle, host.READERS).write(days, is_fenced=is_fenced)
            if with_settings:
                DatabaseSettings(db, host.fernet()).changed_since(settings_since).write(bundle)
        dag_ids = sorted(checkpoints.keys() - {NO_DAG})
        bundle.finish(source=self._side, dag_ids=dag_ids, has_all_settings=True, has_all_xcoms=True)
        return Exported(bundle.id, checkpoint, fingerprints, bundle.notes)

    def load(
        self,
        bundle_id: str,
        terms: Json,
        lease: str | None,
        handing_over: dict[str, Json | None],
        own_schedule: Collection[str] = (),
        repairs: dict[str, Json] | None = None,
    ) -> Imported:
        """`handing_over` gives, for a fenced group's DAGs, the run that the source would have made next.

        Those of them in `own_schedule` go on by this side's schedule instead, after their last run.
        """
        bundle = BundleReader(self._store, self._keyring, bundle_id)
        if bundle.manifest["source"] == self._side:
            raise CutoverError(f"Bundle {bundle_id} was exported from this side; import it on the other.")
        base = MergeBase(self._store, self._keyring, terms["pair"]) if bundle.rows("settings") else None
        turn = nullcontext() if handing_over else self._turn_to_load(lease)
        with turn, self._connector.transaction(commit=True) as db:
            load.stage(db, bundle)
            history = load.HistoryLoad(db, bundle, load.Host(host.VERSION, host.READERS, bool(host.xcom_backend())))
            leftovers = BundleWriter(self._store, self._keyring)
            with leftovers.originals() as keep:
                history.load(_repairs(repairs), keep)
                rows = history.rows + load_events(db, keep, replace_queues=bool(handing_over))
            notes = history.notes + leftovers.notes
            settings = self._merge_settings(db, bundle, base, terms) if base else SettingChanges()
            unconfirmed = self._confirm(db, {d: it for d, it in handing_over.items() if d not in own_schedule}, notes)
            if handing_over:
                unconfirmed |= unqueued_consumers(db)
                self._deadlines.remember(db, handing_over)
            schedules = self._schedules_of(db, list(own_schedule))
            due = {dag_id: settle.go_on_by_own_schedule(db, dag_id, it, notes) for dag_id, it in schedules.items()}
            self._check_lease(lease)
        if base:
            base.confirm_offers()
        with self._connector.transaction(commit=True) as db:
            if not handing_over:
                analyze_outgrown(db, rows)
            return Imported(db.checkpoint(), dict(rows), notes, settings, history.renamed, unconfirmed, due)

    def preview_settings(self, bundle_id: str, terms: Json) -> SettingChanges:
        bundle = BundleReader(self._store, self._keyring, bundle_id)
        with self._connector.transaction() as db:
            base = MergeBase(self._store, self._keyring, terms["pair"])
            return self._merge_settings(db, bundle, base, terms | {"is_preview": True})

    def erase(self, bundle_id: str) -> None:
        erase(self._store, bundle_id)
        self.unerased.discard(bundle_id)

    def settle(self, pauses: dict[str, Json], lease: str) -> dict[str, Settled]:
        """It leaves out a DAG whose schedule cannot be read. No scheduler can run that one either."""
        settled = {}
        self._finish_stopping([dag_id for dag_id, pause in pauses.items() if pause["stops_tasks"]])
        with self._connector.transaction(commit=True) as db:
            schedules, _ = self._schedules.read(db, list(pauses))
            for dag_id, is_paused in settle.lock_dags(db, schedules).items():
                pause, now = pauses[dag_id], db.now()
                until = datetime.fromisoformat(pause["until"]) if pause["until"] else now
                paused_at, schedule = datetime.fromisoformat(pause["paused_at"]), schedules[dag_id]
                if pause["until"] and not is_paused:
                    until = settle.end_of_backlog(db, dag_id, paused_at, until)
                due = pause["due"] and Tick.read(pause["due"])
                added, coming = settle.add_late_runs(db, dag_id, schedule, due, until)
                if is_paused or added:
                    settle.set_next_run(db, dag_id, schedule)
                settle.queue_unseen_events(db, dag_id, paused_at)
                # One late run ends before a second tick can pass, unless the DAG overruns in any case.
                is_behind = settle.count_open_late_runs(db, dag_id) > 1
                is_full = bool(
                    is_behind
                    and coming
                    and not is_paused
                    and settle.is_full_of_late_runs(db, dag_id, schedule, coming, paused_at)
                )
                settled[dag_id] = Settled(until, added, coming, is_behind, self._deadlines.apply(db, dag_id), is_full)
            self._check_lease(lease)
        return settled

    def stop_tasks(self, tasks: dict[str, list[Json]], abandoned: dict[str, list[str]], lease: str) -> None:
        with self._connector.transaction(commit=True) as db:
            stopping.keep_runs_open(db, tasks)
            for dag_id, open_tasks in tasks.items():
                for task in open_tasks:
                    stopping.stop(db, dag_id, task, abandon=task["task_id"] in abandoned.get(dag_id, ()))
            self._check_lease(lease)
        self._finish_stopping(list(tasks))

    def resume_tasks(self, dag_ids: list[str], lease: str) -> None:
        """Only the scheduler resumes a deferred task, and only in an unpaused DAG."""

        def set_paused(paused: bool) -> None:
            with self._connector.transaction(commit=True) as db:
                stopping.set_paused_without_new_runs(db, dag_ids, paused)
                self._check_lease(lease)

        set_paused(False)
        self._wait_while(lambda db: stopping.have_tasks_to_resume(db, dag_ids), _RESUME_SECONDS)
        set_paused(True)

    def leave_runs(self, dag_ids: list[str]) -> None:
        with self._connector.transaction(commit=True) as db:
            stopping.keep_runs_open(db, dag_ids)

    def _merge_settings(self, db: Database, bundle: BundleReader, base: MergeBase, terms: Json) -> SettingChanges:
        settings = SettingsLoad(DatabaseSettings(db, host.fernet()), base, self._side, MergeTerms.read(terms))
        return settings.load(SourceSettings.read(bundle))

    def _finish_stopping(self, dag_ids: list[str]) -> None:
        if not dag_ids:
            return
        if not self._wait_while(lambda db: stopping.are_still_ending(db, dag_ids), _STOP_SECONDS):
            raise CutoverError(f"a task that was told to stop is still running, in one of {', '.join(dag_ids)}.")
        with self._connector.transaction(commit=True) as db:
            stopping.reset_stopped(db, dag_ids)

    def _wait_while(self, holds: Callable[[Database], bool], seconds: float) -> bool:
        """False if the time ran out."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            with self._connector.transaction() as db:
                if not holds(db):
                    return True
            time.sleep(0.1)
        return False

    @contextmanager
    def _turn_to_load(self, lease: str | None) -> Iterator[None]:
        with self._load_turns:
            self._check_lease(lease)
            yield

    def _confirm(self, db: Database, handing_over: dict[str, Json | None], notes: list[Note]) -> dict[str, str]:
        """The DAGs that would not go on here as they would have on the source, and why."""
        schedules, problems = self._schedules.read(db, handing_over)
        settle.lock_dags(db, handing_over)
        for dag_id, schedule in schedules.items():
            due = Tick.read(fields) if (fields := handing_over[dag_id]) else None
            if due and db.schema.is_airflow_3:
                notes += [
                    Note(
                        f"run {dag_id} {run_id}",
                        "it holds the date of a coming tick, and was given that tick's interval",
                    )
                    for run_id in settle.align_taken_ticks(db, dag_id, schedule, due)
                ]
            settle.set_next_run(db, dag_id, schedule)
            if problem := settle.rehearse(db, dag_id, schedule, due):
                problems[dag_id] = problem
        return problems

    def _schedules_of(self, db: Database, dag_ids: list[str]) -> dict[str, Schedule]:
        schedules, unreadable = self._schedules.read(db, dag_ids)
        if unreadable:
            raise CutoverError(
                "; ".join(f"cannot read the schedule of {dag}: {why}" for dag, why in unreadable.items())
            )
        return schedules

    def _check_lease(self, lease: str | None) -> None:
        """A request made by hand has no lease, and must not run beside a command that has."""
        if self._store.live_lock().get("token") != lease:
            raise LeaseLostError("the lock is held by another command, or has run out; nothing was written.")


def _repairs(fields: dict[str, Json] | None) -> dict[str, Repair]:
    return {dag_id: Repair(**it) for dag_id, it in (fields or {}).items()}
