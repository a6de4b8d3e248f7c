"""Bundles, the journal and the lock, on moto."""

import json
import random
import tracemalloc
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mwaa_cutover.aws.store import LOCK_KEY, WriteConflictError
from mwaa_cutover.bundle.container import PART_BYTES, BundleReader, BundleWriter
from mwaa_cutover.bundle.values import storable_json, with_airflow_3_classes
from mwaa_cutover.errors import CutoverError, LeaseLostError
from mwaa_cutover.state import lock
from mwaa_cutover.state.journal import Journal

CONTENT = random.Random(1).randbytes(PART_BYTES * 2)
# As the first release writes it. Every later release must read this.
JOURNAL_1 = """{"format": 1, "revision": 7, "marks": {"f00d": {"old": {"a": 812}}},
"known_dags": ["a"], "accepted": ["unplanned b"],
"acts": [{"at": "2027-02-06T21:00:00Z", "command": "run w", "by": "arn", "ticket": "CHG-1", "plan": null}],
"moves": {"a": [{"wave": "w", "by": "arn", "source": "old", "home": "new", "stage": "opening", "was_running": true,
"turn": 0, "paused_at": "2027-02-06T21:00:01Z",
"due": {"start": "2027-02-06T00:00:00Z", "end": "2027-02-07T00:00:00Z", "run_after": "2027-02-07T00:00:00Z"},
"opening_at": "2027-02-06T21:00:02Z", "opened_at": null, "settled_until": null, "owed_runs": 0}]}}"""


class Quiet:
    say = status = staticmethod(print)


@pytest.fixture
def bundle(store, keyring):
    writer = BundleWriter(store, keyring)
    for half in (CONTENT[:PART_BYTES], CONTENT[PART_BYTES:]):
        with writer.stream("rows") as sink:
            sink.write(half)
    writer.finish()
    return writer.id


def test_a_bundle_comes_back_whole_and_is_sealed(store, keyring, bundle):
    assert BundleReader(store, keyring, bundle).stream("rows").read() == CONTENT
    assert CONTENT[1000:1032] not in store.get(f"bundles/{bundle}/data/rows.0").body


@pytest.mark.parametrize("damage", ["flip a bit", "drop a part", "cut the manifest"])
def test_a_damaged_bundle_is_refused(store, keyring, bundle, damage):
    part, manifest = (f"bundles/{bundle}/data/{name}" for name in ("rows.1", "manifest.json"))
    if damage == "flip a bit":
        store.put(part, bytes([store.get(part).body[0] ^ 1]) + store.get(part).body[1:])
    elif damage == "drop a part":
        fields = json.loads(store.get(manifest).body)
        fields["streams"]["rows"]["parts"].pop()
        store.put(manifest, json.dumps(fields).encode())
    else:
        store.put(manifest, store.get(manifest).body[:-9])
    with pytest.raises(CutoverError, match="damaged"):
        BundleReader(store, keyring, bundle).stream("rows").read()


@given(
    st.recursive(
        st.floats() | st.text(st.characters(codec=None)) | st.integers(),
        lambda inner: st.dictionaries(st.text(), inner),
    )
)
def test_any_json_becomes_storable_and_good_json_is_left_alone(value):
    text, changes = storable_json(json.dumps(value))
    stored = json.dumps(json.loads(text), allow_nan=False, ensure_ascii=False).encode()
    assert b"\\u0000" not in stored.replace(b"\\\\", b"")
    assert changes or json.loads(text) == value


@given(st.floats(allow_nan=False, allow_infinity=False), st.text('1e+2. \\"'))
def test_a_float_stays_a_float_in_jsonb_and_text_that_looks_like_one_stays_text(number, text):
    stored, changes = storable_json(json.dumps([text, number]))
    # JSONB writes a number out in full, with as many decimal places as it was given.
    as_jsonb_gives_it = json.loads(stored, parse_float=lambda digits: json.loads(f"{Decimal(digits):f}"))
    assert (repr(as_jsonb_gives_it), changes) == (repr([text, number]), set())


def test_airflows_classes_are_renamed_there_and_back_and_a_lost_name_is_noted():
    def serialized(name, /, **data):
        return json.dumps([{"__classname__": name, "__version__": 1, "__data__": data}])

    dataset = serialized("airflow.datasets.Dataset", uri="s3://x", extra={"a": 1})
    assert "airflow.sdk.definitions.asset.Asset" in with_airflow_3_classes(dataset)
    assert storable_json(with_airflow_3_classes(dataset)) == (dataset, set())
    named = serialized("airflow.sdk.definitions.asset.Asset", name="n", uri="s3://x", group="asset", extra={"a": 1})
    assert storable_json(named) == (dataset, {"an asset lost its name, as a dataset has only a URI"})


def test_the_first_journal_format_opens_and_a_later_one_is_refused(store):
    store.put("journal.json", JOURNAL_1.encode())
    assert json.loads(Journal(store).entries.model_dump_json(by_alias=True, exclude_unset=True)) == json.loads(
        JOURNAL_1
    )
    store.put("journal.json", b'{"format": 2}')
    with pytest.raises(CutoverError, match="later release"):
        Journal(store)


def test_a_stale_writer_cannot_change_the_journal(store):
    first, second = Journal(store), Journal(store)
    with second.change() as entries:
        entries.checkpoints_of("pair", "old")["a"] = 1
    with pytest.raises(WriteConflictError), first.change():
        pass


def test_a_lease_that_ran_out_is_taken_and_its_holder_is_stopped(store, monkeypatch):
    monkeypatch.setattr(lock, "TRUSTED_SECONDS", 0)
    first = lock.Lease(store, "first")
    first.take(Quiet)
    first.check()
    store.put(LOCK_KEY, json.dumps({"token": first.token, "seconds": 1}).encode())
    lock.Lease(store, "second").take(Quiet)
    with pytest.raises(LeaseLostError):
        first.check()
    first.release()
    assert lock.current_holder(store).description == "second"


def test_erasing_a_bundle_makes_the_sandbox_copy_nothing_else(store):
    store.put("journal.json", CONTENT)
    store.put("bundles/a/data/part", b"sealed")
    tracemalloc.start()
    store.erase("bundles/a/")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (store.keys(""), peak < len(CONTENT)) == (["journal.json"], True)
