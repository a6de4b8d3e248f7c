"""What the protocol asks of a side's metadata, answered by a task of ours that runs there."""

import math
import threading
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple, TypeVar

from pydantic import TypeAdapter

from mwaa_cutover import kit
from mwaa_cutover.airflow_api.client import Airflow
from mwaa_cutover.aws.store import Store
from mwaa_cutover.bundle.messages import EXPORT_DAG, IMPORT_DAG, VERSION_TAG, Exported, Imported
from mwaa_cutover.model.records import Caller, Dag, Ending, History, Look, PastRun, RunSum, Settled, Survey, Tick
from mwaa_cutover.sides.mwaa.standby import Standby
from mwaa_cutover.state.journal import Move

START_SECONDS = 900
# The limit on each step that DAGs may be paused for.
DARK_STEP_SECONDS = 30

Answer = TypeVar("Answer")
Checkpoints = Mapping[str, int | None]


class KitProblem(NamedTuple):
    fault: str
    remedy: str


def kit_problem(dags: Mapping[str, Dag]) -> KitProblem | None:
    """Why our DAGs, as a side lists them, cannot serve this release of the CLI."""
    ours = [dags[dag_id] for dag_id in (EXPORT_DAG, IMPORT_DAG) if dag_id in dags]
    if len(ours) < 2:
        return KitProblem(
            "our DAGs are missing",
            f"Run `cdk deploy --all`, and keep `aws s3 sync --delete` and .airflowignore away from {kit.FOLDER}/ in "
            "the DAG folder. MWAA takes up to 5 minutes to see them.",
        )
    if not all(VERSION_TAG.format(kit.version()) in dag.tags for dag in ours):
        return KitProblem("our DAGs there are from another release of mwaa-cutover", "Run `cdk deploy --all`.")
    if paused := [dag.dag_id for dag in ours if dag.paused]:
        return KitProblem("our DAGs are paused", f"Unpause {' and '.join(paused)}.")
    return None


class TaskAgent:
    def __init__(self, airflow: Airflow, store: Store, history_days: float | None = None) -> None:
        self._airflow, self._store, self._history_days = airflow, store, history_days
        self._standby: Standby | None = None
        self._lock = threading.Lock()
        self.dag_id = EXPORT_DAG
        self.is_in_bulk = False
        self.holder: str | None = None  # the start of our lease's token, if we hold the lock

    def stand_by(self, timeout: float = START_SECONDS) -> Standby:
        """Start the task, or another one if it was lost."""
        with self._lock:
            if self._standby is None or self._standby.has_ended:
                self._standby = Standby(self._airflow, self._store, self.dag_id)
                self._standby.start(timeout, self.holder)
            return self._standby

    def dismiss(self) -> None:
        if self._standby:
            self._standby.stop()

    def survey(self, dag_ids: Collection[str]) -> Survey:
        return self._ask(Survey, "survey", math.inf, dag_ids=list(dag_ids))

    def look(self, dag_ids: Collection[str]) -> Look:
        return self._ask(Look, "look", DARK_STEP_SECONDS, dag_ids=list(dag_ids))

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

    def record_forwarded(self, dag_id: str, run_id: str, lease: str) -> None:
        self._ask(type(None), "record_forwarded", math.inf, dag_id=dag_id, run_id=run_id, lease=lease)

    def ticks(self, gaps: Mapping[str, list[tuple[Tick, datetime]]]) -> dict[str, list[Tick]]:
        return self._ask(dict[str, list[Tick]], "ticks", math.inf, gaps=gaps)

    def checksums(self, checkpoints: Checkpoints, with_tries: bool) -> dict[str, list[RunSum]]:
        return self._ask(dict[str, list[RunSum]], "checksums", math.inf, checkpoints=checkpoints, with_tries=with_tries)

    def fingerprints(self, checkpoints: Checkpoints) -> dict[str, str]:
        return self._ask(dict[str, str], "fingerprints", DARK_STEP_SECONDS, checkpoints=checkpoints)

    def export(self, checkpoints: Checkpoints, *, with_settings: bool, is_fenced: bool) -> Exported:
        timeout = DARK_STEP_SECONDS if is_fenced else math.inf
        return self._ask(
            Exported,
            "export",
            timeout,
            checkpoints=checkpoints,
            is_fenced=is_fenced,
            with_settings=with_settings,
            days=self._history_days,
        )

    def load(
        self, bundle: str, *, pair: str, arrival_count: str, lease: str, handing_over: Mapping[str, Tick | None]
    ) -> Imported:
        arguments = {
            "bundle_id": bundle,
            "pair": pair,
            "arrival_count": arrival_count,
            "lease": lease,
            "handing_over": handing_over,
        }
        return self._ask(Imported, "load", DARK_STEP_SECONDS if handing_over else math.inf, **arguments)

    def erase(self, bundle: str) -> None:
        if self._standby and not self._standby.has_ended:
            with suppress(Exception):  # it is sealed, and the bucket expires it
                self._standby.tell("erase", {"bundle_id": bundle}, is_bulk=self.is_in_bulk)

    def settle(self, moves: Mapping[str, Move], until: Mapping[str, datetime | None], lease: str) -> dict[str, Settled]:
        pauses = {
            dag_id: {"due": move.due, "paused_at": move.paused_at, "until": until.get(dag_id)}
            for dag_id, move in moves.items()
        }
        return self._ask(dict[str, Settled], "settle", DARK_STEP_SECONDS, pauses=pauses, lease=lease)

    def _ask(self, kind: type[Answer], operation: str, timeout: float, **arguments: Any) -> Answer:
        standby = self.stand_by(min(timeout * 4, START_SECONDS))
        reply = standby.ask(operation, arguments, timeout, is_bulk=self.is_in_bulk)
        answer: Answer = _adapter(kind).validate_python(reply)  # type: ignore[arg-type]
        return answer


_adapter = cache(TypeAdapter)
