"""What the first release really wrote must open whole."""

import json
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import pytest

from mwaa_cutover.aws.sealing import Keyring
from mwaa_cutover.bundle.load_settings import MergeBase
from mwaa_cutover.bundle.settings import digest
from mwaa_cutover.cutover.plan.approval import load_plan
from mwaa_cutover.model.moves import Stage
from mwaa_cutover.model.ownership import Ownership
from mwaa_cutover.report.receipts import changes, read_receipts
from mwaa_cutover.state.journal import Journal
from mwaa_cutover.state.lock import current_holder

FOLDER = Path(__file__).with_name("format_1")


@pytest.fixture
def released(store):
    for path in FOLDER.rglob("*.json"):
        store.put(path.relative_to(FOLDER).as_posix(), path.read_bytes())
    return store


def test_the_journal_means_what_it_meant(released):
    entries = Journal(released).entries
    states = {dag_id: Ownership.of(dag_id, {}, entries) for dag_id in entries.moves}
    assert {dag_id: (it.last_move.stage, it.owner, it.is_dark) for dag_id, it in states.items()} == {
        "moved": (Stage.DONE, "new", False),
        "returned": (Stage.DONE, "old", False),
        "forced": (Stage.FORCED, "old", True),
        "fenced": (Stage.FENCED, "old", True),
        "opening": (Stage.RELEASING, "new", True),
        "open": (Stage.RELEASED, "new", False),
    }
    moved = states["moved"].arrival
    assert datetime(2027, 1, 4, tzinfo=UTC) < moved.paused_at < moved.decided_at < moved.unpaused_at
    assert [set(by_side["old"]) >= set(states) for by_side in entries.checkpoints.values()] == [True]


def test_the_journal_is_written_back_with_all_that_it_held(released):
    def holds(written, stored):
        if isinstance(stored, dict):
            return all(holds(written[key], value) for key, value in stored.items())
        if isinstance(stored, list):
            return all(holds(*items) for items in zip(written, stored, strict=True))
        return written == stored

    Journal(released).save()
    stored = json.loads((FOLDER / "journal.json").read_bytes())
    assert holds(json.loads(released.get("journal.json").body), stored | {"revision": stored["revision"] + 1})


def test_the_merge_base_opens(released):
    kms = SimpleNamespace(decrypt=lambda **_: {"Plaintext": bytes.fromhex((FOLDER / "data-key.hex").read_text())})
    (path,) = (FOLDER / "merge-base").iterdir()
    base = MergeBase(released, Keyring(kms, "key"), path.stem)
    assert {"connection payments", "pool warehouse"} < base.items.keys()
    assert base.agreed("variable currency", {}) == digest({"val": "EUR"})


def test_the_plan_the_receipts_and_the_lock_open(released):
    plan = load_plan(FOLDER / "plan.json", "moved")
    assert plan.hash in [act.plan for act in Journal(released).entries.acts]
    receipts, damaged = read_receipts(released)
    assert ([len(change.items) for change in changes(receipts)], damaged) == ([2], [])
    assert current_holder(released).description.startswith("`run fenced`")
