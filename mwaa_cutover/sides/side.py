"""What a command may ask of one side, whatever kind of side it is."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Protocol

from mwaa_cutover.airflow_api.client import RETRY_SECONDS, Airflow
from mwaa_cutover.aws.account import EnvironmentFacts
from mwaa_cutover.bundle.messages import Exported, Imported, MergeTerms
from mwaa_cutover.config import SideName
from mwaa_cutover.errors import CutoverError
from mwaa_cutover.model.copies import Inventory, Repair, Retention, RunSum
from mwaa_cutover.model.moves import Move
from mwaa_cutover.model.records import Caller, Dag, History, Look, OpenTask, PastRun, Settled, Survey, Tick
from mwaa_cutover.model.settings import SettingChanges
from mwaa_cutover.state.lock import Lease

START_SECONDS = 900

# By DAG, how far its history has been copied from a side. None means not at all. Only that side can read the number.
Checkpoints = Mapping[str, int | None]
Gaps = Mapping[str, list[tuple[Tick, datetime]]]


@dataclass(frozen=True)
class Session:
    """What the sides are opened for. It does not change while they are open."""

    target: SideName | None = None  # the side that DAGs or their history go to
    lease: Lease | None = None  # without one, nothing may be changed
    # Set in a rollback when the new side cannot run our task. Its API is then read instead, for what ended since then.
    fallback_since: datetime | None = None

    @property
    def is_going_back(self) -> bool:
        return self.target == "old"

    @property
    def held_lease(self) -> Lease:
        assert self.lease, "only a command that holds the lock may change things"
        return self.lease


@dataclass(frozen=True)
class Order:
    """What the source is to put into one bundle."""

    since: Checkpoints
    is_fenced: bool = False  # only then do open runs go
    with_settings: bool = False
    settings_since: int | None = None  # a checkpoint. A side that can tell sends only the settings that have changed
    repairs: Mapping[str, Repair] = field(default_factory=dict)


@dataclass(frozen=True)
class Delivery:
    """What the target needs to know to load one bundle."""

    bundle: str
    terms: MergeTerms
    # For each fenced DAG, the run that the source would have made next. Empty for a copy ahead of the fence.
    handing_over: Mapping[str, Tick | None] = field(default_factory=dict)
    own_schedule: tuple[str, ...] = ()  # those of them that go on by the target's schedule, whatever the source's was
    repairs: Mapping[str, Repair] = field(default_factory=dict)


class Side(Protocol):
    """One side, opened for one session."""

    @property
    def which(self) -> SideName: ...

    @property
    def name(self) -> str: ...

    @property
    def facts(self) -> EnvironmentFacts: ...

    # Capabilities. A side that lacks one gives None.

    @property
    def database(self) -> Database | None: ...

    @property
    def api(self) -> Airflow | None: ...

    # Getting ready.

    def unhealthy_parts(self, retry_seconds: float = RETRY_SECONDS) -> list[str]: ...

    def problems(self, dags: Mapping[str, Dag], *, must_be_available: bool = False) -> list[str]:
        """Why this session could not rely on the side. `dags` is its listing."""

    def why_cannot_pause(self, dag_id: str) -> str | None: ...

    def stand_by(self, timeout: float = START_SECONDS) -> None:
        """Wait until questions will be answered without delay. With a timeout of 0, only raise if they would not."""

    def wait_for_rate_limit(self) -> None:
        """Wait until a batch of DAGs could be paused or unpaused at once."""

    def close(self) -> None: ...

    # Reading.

    def dags(self, retry_seconds: float = RETRY_SECONDS) -> dict[str, Dag]:
        """The DAGs whose files are present. Going back, the new side lists its stale ones too."""

    def survey(self, dag_ids: Collection[str]) -> Survey:
        """These DAGs' schedules, and all the links and pools that the side knows."""

    def look(self, dag_ids: Collection[str]) -> Look:
        """What these DAGs are doing now. It leaves out any that the side has no record of."""

    def first_own_runs(self, dag_ids: Collection[str]) -> dict[str, datetime]:
        """The logical date of each DAG's earliest run that is no copy."""

    def history(self, since: Mapping[str, datetime | None], *, with_events: bool = False) -> dict[str, History]: ...

    def ticks(self, gaps: Gaps) -> dict[str, list[Tick]]:
        """For each DAG, the ticks that come after a given one and start before a given moment."""

    def code(self, dag_ids: Collection[str]) -> dict[str, str]:
        """A digest of each file that these DAGs may depend on."""

    # Copying. With `is_bulk` a call is one of many long ones, and its answer is not urgent.

    def export(self, order: Order, *, is_bulk: bool) -> Exported: ...

    def load(self, delivery: Delivery, *, is_bulk: bool) -> Imported: ...

    def preview_settings(self, bundle: str, terms: MergeTerms) -> SettingChanges:
        """What loading the bundle would do to the variables, connections and pools. It changes nothing."""

    def erase(self, bundle: str, *, is_bulk: bool) -> None: ...

    def fingerprints(self, since: Checkpoints) -> dict[str, str]:
        """By DAG, a digest that differs from that of the fenced export if anything has changed since."""

    # Pausing and unpausing.

    def set_paused(self, dag_id: str, paused: bool) -> None:
        """Raises `DagGoneError` if the side has no record of the DAG."""

    def may_yet_become(self, dag_id: str, *, paused: bool) -> bool:
        """Whether such a call of ours got no answer. It may still take effect, even after the opposite call."""

    def settle(self, moves: Mapping[str, Move], until: Mapping[str, datetime]) -> dict[str, Settled]:
        """Make runs for the ticks, and queue the events, that fell in each pause: up to `until`, or else to now.

        It leaves out any DAG that the side cannot schedule.
        """

    # Open runs.

    def stop_tasks(self, tasks: Mapping[str, Sequence[OpenTask]], abandoned: Mapping[str, Collection[str]]) -> None:
        """Of paused DAGs, with no failure or callback. Each will run again, or fails if it is `abandoned`."""

    def leave_runs(self, dag_ids: Collection[str]) -> None:
        """These DAGs' open runs have moved. This side must not finish them, or their callbacks would fire twice."""

    def rerun_failed_tasks(self, dag_id: str, run_id: str) -> None: ...


class Database(Protocol):
    """The capability of a side whose metadata database we can reach, and which can therefore store history."""

    def checksums(self, since: Checkpoints, with_tries: bool) -> dict[str, list[RunSum]]: ...

    def retention(self, dag_ids: Collection[str]) -> dict[str, Retention]: ...

    def inventories(self, earlier: Mapping[str, Inventory | None]) -> dict[str, Inventory]:
        """One that is taken over the runs of an earlier one equals it, unless someone has changed those runs."""

    def latest_runs(self, since: datetime, limit: int) -> dict[str, list[PastRun]]: ...

    def callers(self, since: datetime) -> list[Caller]: ...

    def record_forwarded(self, dag_id: str, run_id: str) -> None: ...

    def resume_tasks(self, dag_ids: Collection[str]) -> None:
        """Let the deferred tasks of paused DAGs go on, once their triggers have fired, and start no new run."""


def database_of(side: Side) -> Database:
    if side.database is None:
        raise CutoverError(f"This needs the metadata database of {side.name}, which cannot be reached.")
    return side.database


def api_of(side: Side) -> Airflow:
    if side.api is None:
        raise CutoverError(f"This needs Airflow's REST API, which {side.name} does not have.")
    return side.api
