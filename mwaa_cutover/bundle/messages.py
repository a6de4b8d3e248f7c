"""What the CLI and our DAGs say to each other through the transfer bucket."""

import dataclasses
import json
from dataclasses import dataclass, field
from typing import Any

from mwaa_cutover.model.copies import Repair
from mwaa_cutover.model.records import OUR_PREFIX, Note, Tick
from mwaa_cutover.model.settings import SettingChanges, SettingUsers

EXPORT_DAG = f"{OUR_PREFIX}export"
IMPORT_DAG = f"{OUR_PREFIX}import"
VERSION_TAG = "mwaa-cutover-{}"
# Stands among DAG ids for the audit log's entries that concern no DAG.
NO_DAG = "~"

# In the conf of a run that only stands for one of the other side, in api-only mode.
PLACEHOLDER_CONF = "mwaa_cutover_marker"

# The id of a run that stands by for a command. It names their mailbox, since MWAA may refuse a conf on a trigger.
SESSION_RUN_ID = "cutover_[0-9a-f]{16}"

KEEP_ALIVE_SECONDS = 15
ABANDONED_AFTER_SECONDS = 90


@dataclass(frozen=True)
class Mailbox:
    """The keys through which one command talks to one standing-by task. Reply 0 is the task's greeting."""

    session: str

    def request(self, number: int) -> str:
        return f"sessions/{self.session}/{number}.request"

    def reply(self, number: int) -> str:
        return f"sessions/{self.session}/{number}.reply"

    @property
    def keep_alive(self) -> str:
        """The command writes this now and then, so that the task knows that it is still wanted, and what for."""
        return f"sessions/{self.session}/keep-alive"

    @property
    def heartbeat(self) -> str:
        """The task writes this now and then, so that the command knows that an answer may still come."""
        return f"sessions/{self.session}/heartbeat.reply"


@dataclass(frozen=True)
class MergeTerms:
    """How the target is to merge a bundle's variables, connections and pools."""

    pair: str  # names the merge base
    # How many times a DAG has moved to the target. While it stays the same, no DAG has come that could use a copy.
    arrival_count: str
    users: SettingUsers = field(default_factory=SettingUsers)
    choices: dict[str, str] = field(default_factory=dict)  # if any, only these: each takes the "source", or "both" stay
    is_preview: bool = False

    @classmethod
    def read(cls, fields: dict[str, Any]) -> "MergeTerms":
        return dataclasses.replace(cls(**fields), users=SettingUsers(**fields["users"]))


@dataclass(frozen=True)
class Exported:
    bundle: str
    checkpoint: int
    fingerprints: dict[str, str]
    notes: list[Note]
    incomplete: dict[str, str] = field(default_factory=dict)  # by DAG, what could not be read
    repairs: dict[str, Repair] = field(default_factory=dict)  # those that the source itself knows to be needed


@dataclass(frozen=True)
class Imported:
    checkpoint: int
    rows: dict[str, int]
    notes: list[Note]
    settings: SettingChanges
    renamed: list[tuple[str, str, str]]  # DAG, run id on the source, run id on the target
    unconfirmed: dict[str, str]
    # For each DAG that goes on by the target's own schedule, its next run.
    due: dict[str, Tick | None] = field(default_factory=dict)


def encode(message: Any) -> bytes:
    def plain(value: Any) -> Any:
        return vars(value) if dataclasses.is_dataclass(value) else value.isoformat()

    return json.dumps(message, default=plain).encode()
