"""The journal: what was about to be done to each DAG, written before it was done."""

import json
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import ValidationError

from mwaa_cutover.aws.store import Store
from mwaa_cutover.errors import CutoverError
from mwaa_cutover.model.moves import FORMAT, Entries

KEY = "journal.json"

log = logging.getLogger(__name__)


class Journal:
    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, threading.Lock()
        self.reload()

    def reload(self) -> None:
        stored = self._store.get(KEY)
        try:
            if stored and (found := json.loads(stored.body)["format"]) > FORMAT:
                raise CutoverError(f"The journal has format {found}, from a later release. Upgrade mwaa-cutover.")
            self.entries = Entries.model_validate_json(stored.body) if stored else Entries()
        except ValidationError, ValueError, KeyError, TypeError:
            where = f"s3://{self._store.bucket}/{KEY}"
            raise CutoverError(
                f"{where} is damaged. Restore its previous version; the bucket keeps them all."
            ) from None
        self._etag = stored.etag if stored else None

    def save(self) -> None:
        with self.change():
            pass

    @contextmanager
    def change(self) -> Iterator[Entries]:
        """Nothing that was changed here may be acted on unless this ends without an error."""
        with self._lock:
            yield self.entries
            self.entries.revision += 1
            self._etag = self._store.replace(KEY, self.entries.model_dump_json(by_alias=True).encode(), self._etag)
            log.debug("Wrote revision %d", self.entries.revision)
