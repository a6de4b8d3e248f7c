"""Where a sandbox keeps its files, and how it was asked to behave."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from mwaa_cutover.config import Config, SideName

ACCOUNT = "123456789012"  # moto's
SIDES: tuple[SideName, ...] = ("old", "new")


class Switches(BaseModel):
    """Ways to make the sandbox as slow or as closed as the service can be."""

    task_start_delay: float = 0
    sync_interval: float = 2
    block_new_database: bool = False
    worst_case_api: bool = False


class Order(BaseModel):
    """What `up` tells the supervisor."""

    config: Config
    switches: Switches
    pythons: dict[SideName, Path]
    postgres: Path
    parent_pid: int
    ends_with_parent: bool


class Running(BaseModel):
    """What the supervisor says once both sides are up."""

    variables: dict[str, str]
    webservers: dict[SideName, str]
    import_errors: dict[SideName, list[str]]


@dataclass(frozen=True)
class SandboxFolder:
    root: Path

    @property
    def config(self) -> Path:
        return self.root / "cutover.yaml"

    @property
    def env(self) -> Path:
        return self.root / "env"

    @property
    def private(self) -> Path:
        return self.root / ".sandbox"

    @property
    def running(self) -> Path:
        return self.private / "running.json"

    @property
    def failure(self) -> Path:
        return self.private / "failure.txt"

    @property
    def processes(self) -> Path:
        return self.private / "processes"

    @property
    def database_link(self) -> Path:
        return self.private / "database"

    def log(self, name: str) -> Path:
        return self.private / "logs" / f"{name}.log"
