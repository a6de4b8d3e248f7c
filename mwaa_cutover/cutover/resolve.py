"""`resolve`: settle a variable, connection or pool that differs between the sides."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from mwaa_cutover.config import SideName
from mwaa_cutover.cutover.fallback import by_what_answers
from mwaa_cutover.errors import RefusedError, UsageError
from mwaa_cutover.model.settings import SettingUsers
from mwaa_cutover.proof.settings import merge_terms
from mwaa_cutover.sides.migration import Migration
from mwaa_cutover.sides.pair import SidesNotReadyError
from mwaa_cutover.sides.side import Delivery, Order


@dataclass(frozen=True)
class Resolution:
    item: str
    use: Literal["old", "new", "both"]
    target: str
    change: str | None  # to the target: added, overwritten or deleted
    executed: bool = False


def resolve(
    migration: Migration, item: str, use: Literal["old", "new", "both"], approve: Callable[[Resolution], None] | None
) -> Resolution:
    """Without `approve`, a dry run."""
    target: SideName = "old" if use == "new" else "new"
    session = migration.changing(f"resolve {item} --use {use}", target) if approve else migration.reading(target)
    with session as opened, by_what_answers(migration, opened, None) as pair:
        if problems := pair.old.problems(pair.old.dags()):
            raise SidesNotReadyError(problems)
        terms = merge_terms(pair, target, SettingUsers())
        copying = replace(terms, choices={item: "source"})
        bundle = pair.source.export(Order({}, with_settings=True), is_bulk=False).bundle
        try:
            preview = pair.target.preview_settings(bundle, copying)
            if preview.notes and use != "both":
                raise RefusedError(f"{item}: {preview.notes[0].reason}. Nothing was changed.")
            if not (preview.changed or preview.notes):
                raise UsageError(f"Neither side has {item}.")
            result = Resolution(item, use, pair.target.name, None if use == "both" else preview.changed[item])
            if approve:
                approve(result)
                chosen = replace(terms, choices={item: "both"}) if use == "both" else copying
                if notes := pair.target.load(Delivery(bundle, chosen), is_bulk=False).settings.notes:
                    pair.progress.say(f"{item}: {notes[0].reason}.")
            return replace(result, executed=bool(approve))
        finally:
            pair.source.erase(bundle, is_bulk=False)
