"""Schedule arithmetic, by asking each DAG's own timetable."""

import hashlib
import json
import zlib
from collections.abc import Collection, Iterator
from datetime import UTC, datetime, timedelta
from functools import cached_property
from itertools import chain, islice, takewhile
from typing import Any

import pendulum
from airflow.timetables.base import DataInterval

from mwaa_cutover.bundle.conditions import plain_condition
from mwaa_cutover.bundle.database import Database
from mwaa_cutover.dags.agent import host
from mwaa_cutover.model.records import AUTOMATED, FINISHED, CallbackUse, Tick

_TICKS_SEARCHED = 10_000
_CALLBACKS = {"success": "on_success_callback", "failed": "on_failure_callback", "up_for_retry": "on_retry_callback"}


class Schedule:
    def __init__(self, serialized: dict[str, Any], edited_at: datetime) -> None:
        self.edited_at = edited_at
        self.sensors = _sensors(serialized["dag"]["tasks"])
        dag = host.deserialize_dag(serialized)
        self._timetable, self._restriction = dag.timetable, dag._time_restriction
        self.run_timeout: timedelta | None = dag.dagrun_timeout
        self.starts_unpaused = _starts_unpaused(serialized["dag"].get("is_paused_upon_creation"))
        self.callbacks = CallbackUse(
            [state for state in FINISHED if _has_callback(dag, state)],
            [
                f"{it.task_id} {state}"
                for it in dag.tasks
                for state in ("success", "up_for_retry")
                if _has_callback(it, state)
            ],
        )
        self.tasks_with_callbacks = {
            it.task_id for it in dag.tasks if any(_has_callback(it, end) for end in _CALLBACKS)
        }
        self.max_active_runs: int = dag.max_active_runs
        self._datasets = getattr(dag, "dataset_triggers", None) or []
        self.summary = (
            str(self._timetable.summary).replace("Unresolved DatasetAlias", "Asset").replace("Dataset", "Asset")
        )
        self.has_event_dates = hasattr(getattr(self._timetable, "timetable", self._timetable), "event_dates")
        self.timezone = str(dag.timezone.name)
        self.catchup = bool(self._restriction.catchup)
        self.earliest, self.latest = _plain(self._restriction.earliest), _plain(self._restriction.latest)

    def condition(self, expression: Any) -> Any:
        """From the `dag` table, because on Airflow 2 a timetable does not serialize an alias by its name."""
        # Before 2.9 that table has no expression, and a DAG waits for all of its datasets.
        found = expression or (self._datasets and {"all": [it.uri for it in self._datasets]})
        return plain_condition(found) if found else None

    def describe(self, condition: Any) -> str:
        """Text that is the same on both versions for the same schedule."""
        kind, details = _behaviour(self._timetable)
        details |= {"asset_condition": condition} if condition else {}
        return f"{kind} {json.dumps(details, sort_keys=True)}" if details else kind

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.describe(None).encode()).hexdigest()[:12]

    def next_run(self, last: Tick | None) -> Tick | None:
        """The run that Airflow would make next. With catchup off, that depends on the clock."""
        return self._ask(last, self._restriction)

    def ticks_after(self, last: Tick) -> Iterator[Tick]:
        """Every later tick, whether Airflow would skip it or not."""
        restriction = self._restriction._replace(catchup=True)
        while (tick := self._ask(last, restriction)) and tick.start > last.start:
            yield (last := tick)

    def tick_around_end_of(self, last: Tick) -> Tick | None:
        """If `last` was made by another schedule, it may end in the middle of one of this schedule's intervals."""
        tick = self._ask(last, self._restriction._replace(catchup=True))
        return tick if tick and tick.start < last.end < tick.end else None

    def ticks_at(self, first: Tick | None, moments: Collection[datetime]) -> list[Tick]:
        """Those of the ticks from `first` on that start at one of these moments."""
        if not (first and moments):
            return []
        end, coming = max(moments), islice(chain([first], self.ticks_after(first)), _TICKS_SEARCHED)
        return [tick for tick in takewhile(lambda tick: tick.start <= end, coming) if tick.start in moments]

    def _ask(self, last: Tick | None, restriction: Any) -> Tick | None:
        interval = last and DataInterval(_in_pendulum(last.start), _in_pendulum(last.end))
        info = self._timetable.next_dagrun_info(last_automated_data_interval=interval, restriction=restriction)
        if info is None:
            return None
        moments = (info.data_interval.start, info.data_interval.end, info.run_after)
        return Tick(*(_plain(moment) for moment in moments))


class Schedules:
    """Each DAG's schedule, read from its serialized form and kept until that changes."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, str], Schedule | Exception] = {}

    def read(self, db: Database, dag_ids: Collection[str]) -> tuple[dict[str, Schedule], dict[str, str]]:
        """The schedules, and for the DAGs without one the reason."""
        hashes = dict(
            db.rows(f"SELECT dag_id, dag_hash FROM {current_dags(db)} WHERE dag_id = ANY(%(ids)s)", ids=list(dag_ids))
        )
        if unknown := [dag_id for dag_id, dag_hash in hashes.items() if (dag_id, dag_hash) not in self._known]:
            for dag_id, data, compressed, edited_at in db.each(
                f"""SELECT dag_id, data, data_compressed, last_updated FROM {current_dags(db)}
                    WHERE dag_id = ANY(%(ids)s)""",
                ids=unknown,
            ):
                try:
                    self._known[dag_id, hashes[dag_id]] = Schedule(data or unpack(compressed), edited_at)
                except Exception as error:  # a user's timetable can raise anything
                    self._known[dag_id, hashes[dag_id]] = error
        found = {dag_id: self._known.get((dag_id, hashes.get(dag_id, "")), "it is not parsed") for dag_id in dag_ids}
        schedules = {dag_id: item for dag_id, item in found.items() if isinstance(item, Schedule)}
        return schedules, {dag_id: str(item) for dag_id, item in found.items() if dag_id not in schedules}


def current_dags(db: Database) -> str:
    """SQL for the serialized form of each DAG's current version."""
    if not db.schema.is_airflow_3:
        return "serialized_dag"
    return f"""(SELECT s.* FROM dag d JOIN serialized_dag s
                ON s.dag_version_id = {db.schema.current_version("d.dag_id")}) serialized_dag"""


def unpack(compressed: bytes) -> Any:
    return json.loads(zlib.decompress(compressed))


def last_ticks(db: Database, dag_ids: Collection[str]) -> dict[str, Tick]:
    """The run from which Airflow works out each DAG's next one."""
    logical_date = db.schema.logical_date
    rows = db.rows(
        f"""SELECT d.dag_id, coalesce(r.data_interval_start, r.{logical_date}),
                   coalesce(r.data_interval_end, r.{logical_date}), {db.schema.run_after("r")}
            FROM unnest(%(ids)s::text[]) AS d (dag_id), LATERAL (
              SELECT * FROM dag_run WHERE dag_id = d.dag_id AND run_type IN {AUTOMATED} AND {logical_date} IS NOT NULL
              ORDER BY {logical_date} DESC LIMIT 1) r""",
        ids=list(dag_ids),
    )
    return {dag_id: Tick(*moments) for dag_id, *moments in rows}


def _starts_unpaused(is_paused_upon_creation: bool | None) -> bool:
    return not (host.pauses_new_dags() if is_paused_upon_creation is None else is_paused_upon_creation)


def _has_callback(dag_or_task: Any, state: str) -> bool:
    """A DAG has a flag for each callback, and so has a task from 3.1 on. Before, a task has the callback's source."""
    return any(getattr(dag_or_task, prefix + _CALLBACKS[state], None) for prefix in ("has_", ""))


def _sensors(tasks: list[dict[str, Any]]) -> set[str]:
    # Airflow 3 flags a sensor. On Airflow 2, only sensors have this dependency.
    return {
        task["task_id"]
        for task in (each.get("__var", each) for each in tasks)
        if task.get("_is_sensor") or any("ReadyToRescheduleDep" in name for name in task.get("deps", ()))
    }


def _behaviour(timetable: Any) -> tuple[str, dict[str, Any]]:
    """What decides when a timetable's runs are, without what only one version adds or spells in its own way."""
    kind = type(timetable).__name__.replace("Dataset", "Asset")
    if kind == "AssetTriggeredTimetable":
        return kind, {}
    if kind == "AssetOrTimeSchedule":
        return kind, {"timetable": _behaviour(timetable.timetable)}
    if kind == "EventsTimetable":
        dates = sorted(_plain(date).isoformat() for date in timetable.event_dates)
        return kind, {"event_dates": dates, "restrict_to_events": timetable.restrict_to_events}
    return kind, _without_defaults(json.loads(json.dumps(timetable.serialize(), default=str)))


def _without_defaults(value: Any) -> Any:
    """Later versions add options that are off unless asked for."""
    if not isinstance(value, dict):
        return value
    return {key: _without_defaults(item) for key, item in value.items() if item not in (False, None)}


def _in_pendulum(moment: datetime) -> Any:
    return pendulum.instance(moment).in_timezone("UTC")


def _plain(moment: Any) -> Any:
    return moment and datetime.fromisoformat(moment.isoformat()).astimezone(UTC)
