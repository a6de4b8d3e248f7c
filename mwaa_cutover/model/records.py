"""What a side reports about its DAGs, runs and ticks. Our DAGs use these too, so this file is shipped to MWAA."""

import re
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

OUR_PREFIX = "mwaa_cutover_"
FINISHED = ("success", "failed")
AUTOMATED = ("scheduled", "backfill")
# The states of a task that a worker holds.
LIVE = ("running", "restarting", "queued")
# Those of a task that only its own side can go on with. "resuming" is our word for one whose trigger has fired.
TIED = ("deferred", "resuming", "awaiting_input")
# A task that no worker has taken after this long is waiting for a slot, not about to start.
STUCK_IN_QUEUE = timedelta(seconds=10)
# Between asking a task's process to end and killing it, Airflow 3 waits this long.
KILL_SECONDS = 5


@dataclass(frozen=True)
class Dag:
    dag_id: str
    paused: bool
    has_import_errors: bool = False
    tags: tuple[str, ...] = ()
    owners: tuple[str, ...] = ()
    description: str = ""
    is_stale: bool = False  # its file is gone or no longer loads. Only a rollback lists such DAGs


@dataclass(frozen=True, order=True)
class Tick:
    """One run that a timetable calls for. Its logical date is `start`."""

    start: datetime
    end: datetime
    run_after: datetime

    @classmethod
    def read(cls, fields: dict[str, str]) -> "Tick":
        return cls(**{name: datetime.fromisoformat(text) for name, text in fields.items()})


@dataclass(frozen=True)
class DagFacts:
    schedule: str | None  # in full; the REST API gives only the summary
    summary: str
    timezone: str | None  # the REST API shows the environment's, not the DAG's
    catchup: bool
    earliest: datetime | None
    latest: datetime | None
    runs: int
    # Where the side knows: when its code last changed, and when it was first parsed, or parsed anew after a deletion.
    changed_at: datetime | None = None
    created_at: datetime | None = None
    is_summary_free_text: bool = False  # an EventsTimetable's is its description, which Airflow 2 does not store
    condition: Any = None  # on datasets; it is part of `schedule` too
    starts_unpaused: bool = False  # if it were deleted, and parsed again


@dataclass(frozen=True, order=True)
class Link:
    upstream: str
    downstream: str
    kind: str
    via: str = ""  # the dataset, variable or pool
    file: str = ""
    line: int = 0
    is_in_code_only: bool = False  # Airflow itself does not know of it
    demand: int = 0  # on a pool: the most slots that its DAGs could fill at once


@dataclass(frozen=True)
class Survey:
    dags: dict[str, DagFacts]
    unreadable: dict[str, str]
    links: list[Link]
    pool_slots: dict[str, int] = field(default_factory=dict)
    xcom_backend: str | None = None  # where the side says


@dataclass(frozen=True)
class OpenTask:
    task_id: str
    state: str  # one of LIVE or TIED, or for a sensor also scheduled or up_for_reschedule
    only_waits: bool = False  # so it may be stopped here, and started again on the other side
    waits_soon: bool = False  # a sensor that cannot be stopped just now: it is queued, or in the middle of one poke

    def __str__(self) -> str:
        return f"task `{self.task_id}` is {self.state}"


def is_plain_sensor(operator: str, is_sensor: bool | None = None) -> bool:
    """Where Airflow does not say whether a task is a sensor, its class's name does."""
    # These take the messages that they find, so stopping one could lose some.
    if re.search("Sqs|PubSub|AwaitMessage|Kafka|ServiceBus|Receive", operator):
        return False
    return bool(re.search("Sensor(Async|Operator)?$", operator)) if is_sensor is None else is_sensor


@dataclass(frozen=True)
class Activity:
    paused: bool
    catchup: bool
    due: Tick | None  # the run that this side would make next
    open_run: str | None = None
    tasks: tuple[OpenTask, ...] = ()
    has_backfill: bool = False
    times_out_at: datetime | None = None  # when `dagrun_timeout` would fail an open run
    last_started: datetime | None = None
    callback: str | None = None  # one that may still be running, though its task or run has ended
    # Where the side knows: a digest of its timetable, and when the DAG was last edited.
    timetable: str | None = None
    edited_at: datetime | None = None

    def work(self, *states: str) -> str | None:
        return next((str(task) for task in self.tasks if task.state in states and not task.only_waits), None)

    @property
    def tied_work(self) -> str | None:
        return "a backfill is open" if self.has_backfill else self.work(*TIED)

    @property
    def working(self) -> str | None:
        """What must be waited for, even if open runs may travel."""
        return self.tied_work or self.work(*LIVE) or self.callback

    @property
    def to_stop(self) -> list[OpenTask]:
        return [task for task in self.tasks if task.only_waits and task.state in LIVE + TIED]

    @property
    def busy(self) -> str | None:
        """Why it is not idle."""
        return self.working or next(map(str, self.to_stop), None) or self.open_run


# What a DAG that has been deleted is doing.
GONE = Activity(paused=True, catchup=False, due=None)


def calling_back(kind: str, name: str) -> str:
    return f"a callback of {kind} `{name}` may be running"


@dataclass(frozen=True)
class CallbackUse:
    """Which ends of one DAG's runs and tasks have callbacks."""

    run_states: list[str]
    # Each as `<task id> <state>`. Only success and retry, because Airflow 3 stores a failure after its callbacks.
    tasks: list[str]


@dataclass(frozen=True)
class Look:
    at: datetime
    dags: dict[str, Activity]


@dataclass(frozen=True)
class Run:
    run_id: str
    run_type: str
    moment: datetime  # the logical date, or `run_after` for a run without one
    start: datetime | None
    end: datetime | None
    state: str
    started_at: datetime | None
    clear_number: int | None
    is_copy: bool
    ended_at: datetime | None = None


@dataclass(frozen=True)
class PastRun:
    start: datetime
    end: datetime | None
    state: str
    run_type: str


@dataclass(frozen=True)
class Event:
    uri: str
    at: datetime
    consumed_by: list[str]  # runs that were made on this side
    is_consumed: bool  # by those, or by copies
    is_queued: bool
    is_copy: bool = False  # the run that produced it was on the other side


@dataclass(frozen=True)
class History:
    runs: list[Run] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)


@dataclass(frozen=True)
class Caller:
    kind: str  # trigger or event
    target: str  # a DAG's id, or a dataset's URI
    calls: int
    last: datetime


@dataclass(frozen=True)
class Ending:
    """How a DAG's last scheduled run ended, and anything else of it that a placeholder run could not stand for."""

    last: Tick | None
    state: str
    tasks: dict[str, str]
    obstacle: str | None


@dataclass(frozen=True)
class Note:
    """Something that was changed on the way, or not carried."""

    item: str
    reason: str


@dataclass(frozen=True)
class Settled:
    at: datetime
    late_runs: int  # made just now, for ticks that fell in the pause
    coming: Tick | None
    may_skip_coming: bool  # Airflow is still behind, so it may skip that tick too
    awaits_sensor: bool = False  # one that has moved has not deferred again yet, so it cannot be given its deadline
    is_full: bool = False  # late runs fill `max_active_runs`, and the DAG would keep up without them


def other_next_run(actual: Tick | None, expected: Tick | None) -> str:
    here, there = (tick.start.isoformat() if tick else "none" for tick in (actual, expected))
    return f"its next run would be {here} on the target, but {there} on the source"
