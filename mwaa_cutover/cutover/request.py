"""What the user asked of one `run` or `rollback`."""

from dataclasses import dataclass

from mwaa_cutover.config import SideName, Wave
from mwaa_cutover.cutover.plan.approval import ApprovedPlan

TaskName = tuple[str, str]  # a DAG's id and a task's


@dataclass(frozen=True)
class Request:
    wave: Wave
    target: SideName
    only: tuple[str, ...] = ()
    wait: bool = False
    ignore_window: bool = False
    release_strays: bool = False
    hold_new_runs: bool = False
    repeated_tasks: tuple[TaskName, ...] = ()  # they may be stopped, and run again on the target
    abandoned_tasks: tuple[TaskName, ...] = ()  # they may be stopped, and count as failed
    ok_to_run_twice: bool = False
    rerun_failed: bool = False
    approved: ApprovedPlan | None = None

    @property
    def verb(self) -> str:
        return "run" if self.target == "new" else "rollback"

    @property
    def command(self) -> str:
        return f"{self.verb} {self.wave.name}"

    @property
    def is_timed(self) -> bool:
        """A rollback is for when things have gone wrong, and waits for no window."""
        return self.target == "new" and not self.ignore_window
