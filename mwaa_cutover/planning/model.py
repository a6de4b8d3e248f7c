"""What goes into a proposal, and what comes out."""

from dataclasses import dataclass, field
from datetime import datetime

from mwaa_cutover.config.window import known_zone
from mwaa_cutover.errors import UsageError
from mwaa_cutover.model.records import Dag, Link, PastRun
from mwaa_cutover.preflight.findings import Finding, UnknownLink

HISTORY_DAYS = 14


@dataclass(frozen=True)
class History:
    runs: list[PastRun] = field(default_factory=list)
    is_cut: bool = False  # only the newest runs of the period were read


@dataclass(frozen=True)
class Estate:
    """All that is known about the user's DAGs."""

    now: datetime
    dags: dict[str, Dag]
    links: list[Link] = field(default_factory=list)  # those in the code
    unknown_links: list[UnknownLink] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    continuous: frozenset[str] = frozenset()
    histories: dict[str, History] | None = None
    airflow_links: list[Link] = field(default_factory=list)
    pool_slots: dict[str, int] = field(default_factory=dict)
    maintenance: tuple[str, ...] = ()
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Wishes:
    max_dags: int = 50
    by: str = "owner"
    timezone: str = "UTC"

    @classmethod
    def checked(cls, max_dags: int, by: str, timezone: str) -> Wishes:
        try:
            return cls(max_dags, by, known_zone(timezone))
        except ValueError as error:
            raise UsageError(f"--timezone: {error}") from None


@dataclass(frozen=True)
class ProposedWindow:
    start: str
    duration: str
    timezone: str


@dataclass(frozen=True)
class ProposedWave:
    name: str
    dags: list[str]
    risk: str
    reasons: list[str]
    window: ProposedWindow | None


@dataclass(frozen=True)
class Named:
    dag_id: str
    reason: str


@dataclass(frozen=True)
class Proposal:
    waves: list[ProposedWave]
    kept_waves: dict[str, list[str]]
    links: list[Link]
    unknown_links: list[UnknownLink]
    never_idle: list[Named]
    outside_triggered: list[Named]
    notes: list[str]
    in_place: str | None
