"""The three-way merge of one variable, connection or pool. Values are digests; None means absent. Pure."""

from enum import Enum, auto

from mwaa_cutover.model.settings import SettingUsers, Use


class MergeAction(Enum):
    SAME = auto()
    TAKE = auto()
    KEEP = auto()  # only the target has changed it
    PROTECT = auto()  # only the source has, but DAGs outside the move may need it as it is
    CONFLICT = auto()


def merge(base: str | None, source: str | None, target: str | None) -> MergeAction:
    """`base` is what both sides last agreed on."""
    if source == target:
        return MergeAction.SAME
    if source == base:
        return MergeAction.KEEP
    return MergeAction.TAKE if target == base else MergeAction.CONFLICT


def judge_edit(item: str, users: SettingUsers, *, is_going_back: bool, is_new: bool) -> MergeAction:
    """Of an item that only the source has changed. An edit made by hand on the new side may be an experiment."""
    written, staying = Use.of(item, users.written), Use.of(item, users.staying)
    shadows_nothing = is_new and not _is_variable(item)
    if not is_going_back or written is Use.KNOWN or staying is Use.NO or shadows_nothing:
        return MergeAction.TAKE
    if written is Use.NO:
        return MergeAction.PROTECT
    return MergeAction.TAKE if staying is Use.MAYBE else MergeAction.CONFLICT


def judge_deletion(item: str, users: SettingUsers, *, is_going_back: bool) -> MergeAction:
    """People delete what one side no longer needs, though the other does. A task deletes a lock to release it."""
    written = Use.of(item, users.written)
    is_wanted = not is_going_back or (_is_variable(item) and users.would_notice(item))
    if written is Use.KNOWN or (is_wanted and Use.of(item, users.staying) is Use.NO):
        return MergeAction.TAKE
    is_in_doubt = written is Use.MAYBE if is_going_back else users.would_notice(item)
    return MergeAction.CONFLICT if is_in_doubt else MergeAction.PROTECT


def _is_variable(item: str) -> bool:
    return item.startswith("variable ")
