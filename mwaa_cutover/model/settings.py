"""Which DAGs use a variable, connection or pool, and what a merge does to it. This file is shipped to MWAA."""

from collections.abc import Collection
from dataclasses import dataclass, field
from enum import Enum, auto

from mwaa_cutover.model.records import Note

DEFAULT_POOL = "pool default_pool"


class Use(Enum):
    """Whether some DAGs use a setting: a variable, connection or pool, named as `<kind> <key>`."""

    NO = auto()
    MAYBE = auto()
    KNOWN = auto()

    @classmethod
    def of(cls, item: str, names: Collection[str]) -> "Use":
        """Among `names`, a kind alone stands for settings of that kind whose keys the code does not show."""
        return cls.KNOWN if item in names else cls.MAYBE if item.partition(" ")[0] in names else cls.NO


@dataclass(frozen=True)
class SettingsUsed:
    """By one DAG, as far as its code shows."""

    used: tuple[str, ...] = ()
    written: tuple[str, ...] = ()


@dataclass(frozen=True)
class SettingUsers:
    """The settings that the moving DAGs use and write, and those that the target's other DAGs use."""

    moving: Collection[str] = ()
    written: Collection[str] = ()
    staying: Collection[str] = ()

    def would_notice(self, item: str) -> bool:
        """Whether the moving DAGs need it to be the same on both sides. A connection may rightly differ."""
        return not item.startswith("connection ") and Use.of(item, self.moving) is not Use.NO


@dataclass(frozen=True)
class SettingChanges:
    """What a merge does to the target."""

    changed: dict[str, str] = field(default_factory=dict)  # by item: added, overwritten or deleted
    conflicts: list[str] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
