"""The three-way merge of one variable, connection or pool. Values are digests; None means absent."""

from enum import Enum, auto


class MergeAction(Enum):
    SAME = auto()
    TAKE = auto()
    KEEP = auto()
    DELETED_ON_SOURCE = auto()
    CONFLICT = auto()


def merge(base: str | None, source: str | None, target: str | None) -> MergeAction:
    """`base` is what both sides last agreed on."""
    if source == target:
        return MergeAction.SAME
    if source == base:
        return MergeAction.KEEP
    if target == base:
        return MergeAction.DELETED_ON_SOURCE if source is None else MergeAction.TAKE
    return MergeAction.CONFLICT
