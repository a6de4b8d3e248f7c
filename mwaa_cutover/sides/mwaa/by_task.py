"""A side whose metadata database is read and written by a task of ours that runs there."""

import math
import threading
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cache
from typing import Any

from pydantic import TypeAdapter

from mwaa_cutover.aws.account import Account
from mwaa_cutover.aws.errors import SERVICE_ERRORS
from mwaa_cutover.bundle.messages import EXPORT_DAG, IMPORT_DAG, Exported, Imported, MergeTerms
from mwaa_cutover.config import Config, SideName
from mwaa_cutover.model.copies import Inventory, Retention, RunSum
from mwaa_cutover.model.moves import Move
from mwaa_cutover.model.records import (
    CallbackUse,
    Caller,
    Dag,
    Ending,
    History,
    Look,
    OpenTask,
    PastRun,
    Settled,
    Survey,
    Tick,
)
from mwaa_cutover.model.settings import SettingChanges
from mwaa_cutover.sides.mwaa.environment import Environment
from mwaa_cutover.sides.mwaa.kit_check import kit_problem
from mwaa_cutover.sides.mwaa.standby import Standby, TaskLostError
from mwaa_cutover.sides.side import START_SECONDS, Checkpoints, Database, Delivery, Gaps, Order, Session

# The limit on each step that DAGs may be paused for.
DARK_STEP_SECONDS = 30


class TaskSide(Environment):
    def __init__(self, account: Account, config: Config, which: SideName, session: Session) -> None:
        super().__init__(account, config, which, session)
        self._history_days = config.history_days if which == "old" else None
        self._standby: Standby | None = None
        self._lock = threading.Lock()

    @property
    def database(self) -> Database:
        return self

    @property
    def transfer_key(self) -> str:
        return self._task().key_arn

    def problems(self, dags: Mapping[str, Dag], *, must_be_available: bool = False) -> list[str]:
        found = [f"its {part} is not healthy" for part in self.unhealthy_parts()]
        if problem := kit_problem(dags):
            found.append(f"{problem.fault}. {problem.remedy.removesuffix('.')}")
        return self._problems(found, must_be_available=must_be_available)

    def stand_by(self, timeout: float = START_SECONDS) -> None:
        self._task(timeout)

    def close(self) -> None:
        if self._standby:
            self._standby.stop()

    def survey(self, dag_ids: Collection[str]) -> Survey:
        return self._ask(Survey, "survey", math.inf, dag_ids=list(dag_ids))

    def look(self, dag_ids: Collection[str]) -> Look:
        may_write = self._session.lease is not None
        look = self._ask(Look, "look", DARK_STEP_SECONDS, dag_ids=list(dag_ids), may_ask_for_parse=may_write)
        # The journal's times are compared with the database's, so they are taken from its clock.
        self._account.clock.set(look.at)
        return look

    def callback_uses(self, dag_ids: Collection[str]) -> dict[str, CallbackUse]:
        return self._ask(dict[str, CallbackUse], "callback_uses", DARK_STEP_SECONDS, dag_ids=list(dag_ids))

    def endings(self, dag_ids: Collection[str]) -> dict[str, Ending]:
        return self._ask(dict[str, Ending], "endings", DARK_STEP_SECONDS, dag_ids=list(dag_ids))

    def first_own_runs(self, dag_ids: Collection[str]) -> dict[str, datetime]:
        return self._ask(dict[str, datetime], "first_own_runs", math.inf, dag_ids=list(dag_ids))

    def latest_runs(self, since: datetime, limit: int) -> dict[str, list[PastRun]]:
        return self._ask(dict[str, list[PastRun]], "latest_runs", math.inf, since=since, limit=limit)

    def history(self, since: Mapping[str, datetime | None], *, with_events: bool = False) -> dict[str, History]:
        return self._ask(dict[str, History], "history", math.inf, since=since, with_events=with_events)

    def code(self, dag_ids: Collection[str]) -> dict[str, str]:
        return self._ask(dict[str, str], "code", math.inf, dag_ids=list(dag_ids))

    def callers(self, since: datetime) -> list[Caller]:
        return self._ask(list[Caller], "callers", math.inf, since=since)

    def record_forwarded(self, dag_id: str, run_id: str) -> None:
        self._ask(
            type(None), "record_forwarded", math.inf, dag_id=dag_id, run_id=run_id, lease=self._session.held_lease.token
        )

    def ticks(self, gaps: Gaps) -> dict[str, list[Tick]]:
        return self._ask(dict[str, list[Tick]], "ticks", math.inf, gaps=gaps)

    def checksums(self, since: Checkpoints, with_tries: bool) -> dict[str, list[RunSum]]:
        return self._ask(dict[str, list[RunSum]], "checksums", math.inf, checkpoints=since, with_tries=with_tries)

    def retention(self, dag_ids: Collection[str]) -> dict[str, Retention]:
        return self._ask(dict[str, Retention], "retention", math.inf, dag_ids=list(dag_ids))

    def inventories(self, earlier: Mapping[str, Inventory | None]) -> dict[str, Inventory]:
        limit = DARK_STEP_SECONDS if any(earlier.values()) else math.inf
        return self._ask(dict[str, Inventory], "inventories", limit, earlier=earlier)

    def fingerprints(self, since: Checkpoints) -> dict[str, str]:
        return self._ask(dict[str, str], "fingerprints", DARK_STEP_SECONDS, checkpoints=since)

    def export(self, order: Order, *, is_bulk: bool) -> Exported:
        return self._ask(
            Exported,
            "export",
            DARK_STEP_SECONDS if order.is_fenced else math.inf,
            is_bulk=is_bulk,
            checkpoints=order.since,
            is_fenced=order.is_fenced,
            with_settings=order.with_settings,
            settings_since=order.settings_since,
            repairs=order.repairs,
            days=self._history_days,
        )

    def load(self, delivery: Delivery, *, is_bulk: bool) -> Imported:
        return self._ask(
            Imported,
            "load",
            DARK_STEP_SECONDS if delivery.handing_over else math.inf,
            is_bulk=is_bulk,
            bundle_id=delivery.bundle,
            terms=delivery.terms,
            repairs=delivery.repairs,
            handing_over=delivery.handing_over,
            own_schedule=delivery.own_schedule,
            lease=self._session.held_lease.token,
        )

    def preview_settings(self, bundle: str, terms: MergeTerms) -> SettingChanges:
        return self._ask(SettingChanges, "preview_settings", math.inf, bundle_id=bundle, terms=terms)

    def erase(self, bundle: str, *, is_bulk: bool) -> None:
        if self._standby and not self._standby.has_ended:
            with suppress(*SERVICE_ERRORS):  # it is sealed, and the bucket expires it
                self._standby.tell("erase", {"bundle_id": bundle}, is_bulk=is_bulk)

    def settle(self, moves: Mapping[str, Move], until: Mapping[str, datetime]) -> dict[str, Settled]:
        pauses = {
            dag_id: {
                "due": move.due,
                "paused_at": move.paused_at,
                "until": until.get(dag_id),
                "stops_tasks": move.stops_tasks,
            }
            for dag_id, move in moves.items()
        }
        lease = self._session.held_lease.token
        settled = self._ask(dict[str, Settled], "settle", DARK_STEP_SECONDS, pauses=pauses, lease=lease)
        if present := [result.at for dag_id, result in settled.items() if dag_id not in until]:
            self._account.clock.set(max(present))
        return settled

    def stop_tasks(self, tasks: Mapping[str, Sequence[OpenTask]], abandoned: Mapping[str, Collection[str]]) -> None:
        listed, lease = {dag_id: list(task_ids) for dag_id, task_ids in abandoned.items()}, self._session.held_lease
        self._ask(type(None), "stop_tasks", DARK_STEP_SECONDS, tasks=tasks, abandoned=listed, lease=lease.token)

    def resume_tasks(self, dag_ids: Collection[str]) -> None:
        lease = self._session.held_lease
        self._ask(type(None), "resume_tasks", DARK_STEP_SECONDS, dag_ids=list(dag_ids), lease=lease.token)

    def leave_runs(self, dag_ids: Collection[str]) -> None:
        self._ask(type(None), "leave_runs", DARK_STEP_SECONDS, dag_ids=list(dag_ids))

    def _task(self, timeout: float = START_SECONDS) -> Standby:
        """Start the task, or another one if it was lost."""
        with self._lock:
            if self._standby is None or self._standby.has_ended:
                if not timeout:
                    raise TaskLostError(f"No task of ours is running on {self.name}.")
                self._standby = Standby(self.api, self._account.store, IMPORT_DAG if self._is_target else EXPORT_DAG)
                # The start of the token is enough for the task to notice another command's lock.
                self._standby.start(timeout, lease.token[:8] if (lease := self._session.lease) else None)
            return self._standby

    def _ask[Answer](
        self, kind: type[Answer], operation: str, timeout: float, *, is_bulk: bool = False, **arguments: Any
    ) -> Answer:
        reply = self._task(min(timeout * 4, START_SECONDS)).ask(operation, arguments, timeout, is_bulk=is_bulk)
        answer: Answer = _adapter(kind).validate_python(reply)  # type: ignore[arg-type]
        return answer


_adapter = cache(TypeAdapter)
