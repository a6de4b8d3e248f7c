"""What a merge of the variables, connections and pools would do, without doing it."""

import shlex
from collections.abc import Iterable, Mapping

from mwaa_cutover.bundle.messages import MergeTerms
from mwaa_cutover.config import SideName
from mwaa_cutover.model.setting_users import used_by
from mwaa_cutover.model.settings import SettingChanges, SettingsUsed, SettingUsers
from mwaa_cutover.sides.pair import Pair
from mwaa_cutover.sides.side import Order


def merge_terms(pair: Pair, target: SideName, users: SettingUsers) -> MergeTerms:
    moves = (move for moves in pair.journal.entries.moves.values() for move in moves)
    return MergeTerms(pair.identity, str(sum(move.is_arrival and move.home == target for move in moves)), users)


def preview_settings(pair: Pair, target: SideName, users: SettingUsers) -> SettingChanges:
    source = pair.old if target == "new" else pair.new
    bundle = source.export(Order({}, with_settings=True), is_bulk=False).bundle
    try:
        return pair[target].preview_settings(bundle, merge_terms(pair, target, users))
    finally:
        source.erase(bundle, is_bulk=False)


def conflict_problems(
    conflicts: Iterable[str], in_code: Mapping[str, SettingsUsed], dag_ids: Iterable[str]
) -> list[str]:
    """One sentence for each conflict that these DAGs might notice."""
    users = SettingUsers(moving=used_by(dag_ids, in_code))
    return [
        f"{item} differs between the sides, and a merge cannot tell which is right. "
        f"Settle that with `mwaa-cutover resolve {shlex.join(item.split(' ', 1))} --use old|new|both --execute`"
        for item in conflicts
        if users.would_notice(item)
    ]
