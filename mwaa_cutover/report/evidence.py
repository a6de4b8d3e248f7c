"""What a report says. The JSON file is this, and the page shows nothing else."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal

from mwaa_cutover.config import SideName
from mwaa_cutover.errors import Exit
from mwaa_cutover.model.ownership import Owner
from mwaa_cutover.model.proven import RunSpan
from mwaa_cutover.preflight.findings import Severity, Waived
from mwaa_cutover.proof.compare import Content
from mwaa_cutover.proof.ledger import LedgerVerdict, Line

FORMAT = 1
KIND = "mwaa-cutover report"

# Only `good` is green, and it takes proof: where nothing is wrong and nothing is proven, the tone is `plain`.
Tone = Literal["fault", "caution", "plain", "good"]
Part = Literal["dags", "ledger", "runs", "survey", "check", "receipts"]
Place = Literal["old", "unproven", "paused", "proven", "written-off", "unknown"]


@dataclass(frozen=True)
class Standing:
    tone: Tone
    label: str


@dataclass(frozen=True)
class Concern:
    kind: str
    tone: Literal["fault", "caution"]
    dag_id: str | None
    detail: str


@dataclass(frozen=True)
class Timeline:
    start: datetime
    end: datetime
    runs: list[RunSpan]


@dataclass(frozen=True)
class Pause:
    """A move, or an attempt at one that ended back on its source."""

    wave: str
    by: str
    source: SideName
    home: SideName
    was_running: bool
    paused_at: datetime
    opened_at: datetime | None
    dark_seconds: float | None


@dataclass(frozen=True)
class DagEvidence:
    dag_id: str
    wave: str | None
    description: str
    owners: tuple[str, ...]
    schedule: str | None
    owner: Owner | None
    place: Place
    written_off: str | None  # the reason
    standing: Standing
    pauses: list[Pause]
    ran_once: dict[SideName, int] | None
    faults: list[Line]
    stored_runs: dict[SideName, int]
    content: Content | None
    timeline: Timeline | None

    @property
    def dark_seconds(self) -> float | None:
        return max((pause.dark_seconds for pause in self.pauses if pause.dark_seconds is not None), default=None)


@dataclass(frozen=True)
class WaveEvidence:
    name: str | None  # None gathers the DAGs of no wave
    standing: Standing
    dags: int
    moved: int
    window_opens: datetime | None
    moved_at: datetime | None
    longest_dark_seconds: float | None
    ledger: dict[LedgerVerdict, int] | None
    rolled_back: int
    rolled_back_at: datetime | None


@dataclass(frozen=True)
class LinkEvidence:
    upstream: str
    downstream: str
    kinds: list[str]
    is_split: bool


@dataclass(frozen=True)
class FindingEvidence:
    rule: str
    severity: Severity
    dag_ids: tuple[str, ...]
    file: str
    line: int
    message: str
    waived: Waived | None


@dataclass(frozen=True)
class WaiverEvidence:
    rule: str
    dags: tuple[str, ...]
    files: tuple[str, ...]
    reason: str
    owner: str
    expires: date


@dataclass(frozen=True)
class Change:
    """Values that were altered, renamed or left behind for one reason."""

    reason: str
    items: list[str]


@dataclass(frozen=True)
class ActEvidence:
    at: datetime
    command: str
    by: str
    ticket: str | None
    plan: str | None
    moved: int
    put_back: int
    unfinished: int


@dataclass(frozen=True)
class SideEvidence:
    name: str
    airflow_version: str


@dataclass(frozen=True)
class Evidence:
    kind: str
    format: int
    name: str
    region: str
    sides: dict[SideName, SideEvidence]
    mode: str
    history: str
    made_at: datetime
    made_by: str
    tool_version: str
    standing: Standing
    unread: dict[Part, str]
    concerns: list[Concern]
    ledger: dict[LedgerVerdict, int] | None
    waves: list[WaveEvidence]
    dags: list[DagEvidence]
    links: list[LinkEvidence]
    findings: list[FindingEvidence]
    waivers: list[WaiverEvidence]
    changes: list[Change]
    acts: list[ActEvidence]

    @property
    def exit_code(self) -> Exit:
        if "dags" in self.unread or any(concern.kind == "dark" for concern in self.concerns):
            return Exit.DARK
        return Exit.REFUSED if self.unread or self.standing.tone == "fault" else Exit.DONE
