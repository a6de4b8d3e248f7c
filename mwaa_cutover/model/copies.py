"""What the sides report so that a history can be compared with its copy. This file is shipped to MWAA."""

from dataclasses import dataclass
from datetime import datetime

# The parts of a run that have a checksum each, and that tasks can read.
RUN, TASKS, XCOMS = "run", "task instances", "XComs"


@dataclass(frozen=True)
class RunSum:
    run_id: str
    moment: datetime
    is_copy: bool
    is_finished: bool
    is_carried: bool  # it has not changed here since the last copy to the other side
    written: datetime | None  # when Airflow last changed any of it
    parts: dict[str, int]
    run_type: str = "scheduled"
    started_at: datetime | None = None
    ended_at: datetime | None = None


@dataclass(frozen=True)
class Retention:
    """Of one DAG on one side: what is missing from before these times has been cleaned up, not deleted by a person."""

    runs: datetime
    tasks: datetime
    xcoms: datetime
    named_runs: dict[str, datetime]  # when, by the audit log, someone last deleted each run or something of it


@dataclass(frozen=True)
class Inventory:
    """A digest of the runs that a DAG had at one moment, and of the tasks and XComs of the finished ones."""

    last_run: int  # the side's own ids
    open_runs: list[int]
    digest: str


@dataclass(frozen=True)
class Repair:
    """What makes the target's history of one DAG equal to the source's."""

    resend: dict[str, list[str]]  # by the source's run id, the parts that replace the target's
    remove: list[str]  # the target's run ids
