"""The receipts that each copy leaves in the transfer bucket."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel, ValidationError

from mwaa_cutover.aws.store import Store
from mwaa_cutover.config import SideName
from mwaa_cutover.model.records import Note
from mwaa_cutover.report.evidence import Change
from mwaa_cutover.waiting import in_parallel

_KEPT = "; the original is in "


class Receipt(BaseModel):
    format: Literal[1]
    source: SideName
    notes: list[Note]
    renamed: list[tuple[str, str, str]]


def read_receipts(store: Store) -> tuple[list[Receipt], list[str]]:
    """Those that can be read, and the keys of the others."""

    def read(key: str) -> Receipt | None:
        stored = store.get(key)
        try:
            return Receipt.model_validate_json(stored.body if stored else b"")
        except ValidationError:
            return None

    keys = store.keys("receipts/")
    found = dict(zip(keys, in_parallel(read, keys, 16), strict=True))
    return [receipt for receipt in found.values() if receipt], [key for key in keys if not found[key]]


def changes(receipts: Iterable[Receipt]) -> list[Change]:
    """A value that was copied twice is listed once, with the later bundle."""
    by_reason: dict[str, dict[str, str]] = defaultdict(dict)
    for receipt in receipts:
        for note in receipt.notes:
            reason, _, bundle = note.reason.partition(_KEPT)
            by_reason[reason][note.item] = f"{note.item} (original in {bundle})" if bundle else note.item
        target = "new" if receipt.source == "old" else "old"
        for dag_id, before, after in receipt.renamed:
            item = f"run {dag_id} {before} is {after}"
            by_reason[f"renamed by the {target} side's rule for run ids"][item] = item
    return [Change(reason, sorted(items.values())) for reason, items in sorted(by_reason.items())]
