"""A bundle in S3: named streams, cut into compressed and sealed parts, and a manifest that is written last."""

import base64
import hashlib
import io
import json
import re
import secrets
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, BinaryIO

from mwaa_cutover.aws.sealing import Keyring
from mwaa_cutover.aws.store import Store
from mwaa_cutover.errors import CutoverError
from mwaa_cutover.model.records import Note

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer, WriteableBuffer

Keep = Callable[[str, str, bytes], None]  # what it is, why it is kept, its bytes

FORMAT = 1
PART_BYTES = 8 * 1024 * 1024
# Small streams travel inside the manifest: a delta is then one object, and S3's latency is paid once.
INLINE_BYTES = 256 * 1024


class BundleWriter:
    def __init__(self, store: Store, keyring: Keyring) -> None:
        self.id = f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{secrets.token_hex(4)}"
        self._store, self._key = store, keyring.own
        self._streams: dict[str, dict[str, Any]] = {}
        self.notes: list[Note] = []

    @contextmanager
    def stream(self, name: str, *, keep: bool = False) -> Iterator[BinaryIO]:
        """Append to a stream. With `keep`, it stays in S3 after the import."""
        entry = self._streams.setdefault(name, {"rows": 0, "parts": []})
        writer = self

        class Parts(io.RawIOBase):
            def writable(self) -> bool:
                return True

            def write(self, data: "ReadableBuffer") -> int:
                content = bytes(data)
                entry["rows"] += content.count(b"\n")
                key = f"bundles/{writer.id}/{'kept' if keep else 'data'}/{name}.{len(entry['parts'])}"
                entry["parts"].append(writer._put(key, content, may_inline=not keep))
                return len(content)

        # The buffer is C code, so COPY's write for each row never enters Python.
        with io.BufferedWriter(Parts(), PART_BYTES) as buffered:
            yield buffered

    @contextmanager
    def originals(self) -> Iterator[Keep]:
        """For values that were changed or left out. They stay in S3 after the import, and each gets a note."""
        with self.stream("originals", keep=True) as sink:

            def keep(item: str, reason: str, stored: bytes) -> None:
                self.notes.append(Note(item, f"{reason}; the original is in bundle {self.id}"))
                sink.write(json.dumps({"item": item, "base64": base64.b64encode(stored).decode()}).encode() + b"\n")

            yield keep
        if self.notes:
            self._put_manifest(f"bundles/{self.id}/kept/manifest.json", {"originals": self._streams.pop("originals")})

    def write_json(self, name: str, value: Any) -> None:
        with self.stream(name) as sink:
            sink.write(json.dumps(value).encode() + b"\n")

    def finish(self, **about: Any) -> None:
        self._put_manifest(_manifest_key(self.id), self._streams, **about)

    def _put_manifest(self, key: str, streams: dict[str, Any], **about: Any) -> None:
        self._store.put(
            key, json.dumps({"format": FORMAT, "key": self._key.wrapped, **about, "streams": streams}).encode()
        )

    def _put(self, key: str, content: bytes, *, may_inline: bool) -> dict[str, str]:
        sealed = self._key.seal(zlib.compress(content, 1), key)
        part = {"key": key, "sha256": hashlib.sha256(sealed).hexdigest()}
        if may_inline and len(sealed) <= INLINE_BYTES:
            return part | {"inline": sealed.hex()}
        self._store.put(key, sealed)
        return part


class BundleReader:
    def __init__(self, store: Store, keyring: Keyring, bundle_id: str) -> None:
        self.id, self._store = bundle_id, store
        if not (re.fullmatch(r"[\w-]+", bundle_id) and (stored := store.get(_manifest_key(bundle_id)))):
            raise CutoverError(f"There is no bundle {bundle_id!r} in s3://{store.bucket}/bundles/.")
        try:
            self.manifest: dict[str, Any] = json.loads(stored.body)
            if self.manifest["format"] > FORMAT:
                raise CutoverError(f"Bundle {bundle_id} has format {self.manifest['format']}; deploy a later release.")
            self._key = keyring.unwrap(self.manifest["key"])
        except (ValueError, KeyError, TypeError):
            raise CutoverError(f"Bundle {bundle_id} is damaged: its manifest cannot be read.") from None

    def rows(self, name: str) -> int:
        return int(self.manifest["streams"].get(name, {}).get("rows", 0))

    def stream(self, name: str) -> BinaryIO:
        chunks = self._chunks(name)

        class Joined(io.RawIOBase):
            current = io.BytesIO()

            def readable(self) -> bool:
                return True

            def readinto(self, buffer: "WriteableBuffer") -> int:
                while not (size := self.current.readinto(buffer)) and (chunk := next(chunks, None)) is not None:
                    self.current = io.BytesIO(chunk)
                return size

        return io.BufferedReader(Joined(), 1024 * 1024)

    def _chunks(self, name: str) -> Iterator[bytes]:
        rows = 0
        for part in self.manifest["streams"].get(name, {}).get("parts", []):
            if "inline" in part:
                sealed = bytes.fromhex(part["inline"])
            else:
                sealed = stored.body if (stored := self._store.get(part["key"])) else b""
            if hashlib.sha256(sealed).hexdigest() != part["sha256"]:
                raise CutoverError(f"Bundle {self.id} is damaged: {part['key']} does not match its checksum.")
            chunk = zlib.decompress(self._key.open(sealed, part["key"]))
            rows += chunk.count(b"\n")
            yield chunk
        if rows != self.rows(name):
            raise CutoverError(f"Bundle {self.id} is damaged: {name} has {rows} rows, not {self.rows(name)}.")


def erase(store: Store, bundle_id: str) -> None:
    """Delete every version of all but the originals."""
    store.erase(f"bundles/{bundle_id}/data/")


def _manifest_key(bundle_id: str) -> str:
    return f"bundles/{bundle_id}/data/manifest.json"
