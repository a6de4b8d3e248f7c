"""The lock that keeps two commands from changing things at once: a lease in S3, renewed while its holder lives."""

import os
import secrets
import socket
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import BaseModel

from mwaa_cutover.aws.store import LOCK_KEY, Store, WriteConflictError
from mwaa_cutover.errors import LeaseLostError, RefusedError
from mwaa_cutover.progress import Progress
from mwaa_cutover.waiting import pause

LEASE_SECONDS = 45
RENEW_SECONDS = 3
# What is left of the lease after this covers a call that has just been sent.
TRUSTED_SECONDS = 25


class Holder(BaseModel):
    format: int = 1
    token: str | None = None
    seconds: int = LEASE_SECONDS
    renewals: int = 0
    description: str = ""
    wave: str | None = None  # the one that it is moving


def current_holder(store: Store) -> Holder | None:
    return Holder.model_validate(lock) if (lock := store.live_lock()) else None


class Lease:
    def __init__(self, store: Store, description: str, wave: str | None = None) -> None:
        self.token = secrets.token_hex(16)
        self._store, self._holder = store, Holder(token=self.token, description=description, wave=wave)
        self._etag: str | None = None
        self._renewed_at, self.is_taken = 0.0, False
        self._lock = threading.RLock()

    def check(self) -> None:
        """Call before each change. A lease that has run out is still good if no one has taken it."""
        # The wall clock, because the monotonic one stands still while a laptop sleeps.
        if not 0 <= time.time() - self._renewed_at < TRUSTED_SECONDS:
            self.renew()

    def renew(self) -> None:
        with self._lock:
            if not self.is_taken:
                raise LeaseLostError("This command no longer holds the lock.")
            started = time.time()
            self._holder.renewals += 1
            try:
                self._etag = self._store.replace(LOCK_KEY, self._holder.model_dump_json().encode(), self._etag)
            except WriteConflictError:
                # An earlier renewal may have gone through with its answer lost.
                stored = self._store.get(LOCK_KEY)
                if not stored or Holder.model_validate_json(stored.body).token != self.token:
                    self._renewed_at = 0
                    raise LeaseLostError("Another command has taken the lock, so this one has stopped.") from None
                self._etag = stored.etag
                self.renew()
            else:
                self._renewed_at = started

    def take(self, progress: Progress) -> None:
        first_etag, holder = None, Holder()
        while stored := self._store.get(LOCK_KEY):
            holder, self._etag = Holder.model_validate_json(stored.body), stored.etag
            if not holder.token or stored.age > holder.seconds or _died_here(holder.token):
                break
            if (first_etag := first_etag or stored.etag) != stored.etag:
                raise RefusedError(f"The lock is held by {holder.description}. Nothing was changed.")
            progress.status(f"The lock is held by {holder.description}; waiting to see whether it is still alive")
            pause(0.5)
        try:
            self.is_taken = True
            self.renew()
        except LeaseLostError:
            self.is_taken = False
            winner = other.description if (other := current_holder(self._store)) else "another command"
            raise RefusedError(f"The lock is held by {winner}. Nothing was changed.") from None
        if holder.token and holder.token.isalnum():
            _remove_life_sign(holder.token)

    def release(self) -> bool:
        try:
            with self._lock:
                self.is_taken = False
                self._store.replace(LOCK_KEY, Holder().model_dump_json().encode(), self._etag)
        except Exception as error:  # it runs out by itself
            return isinstance(error, WriteConflictError)
        return True


@contextmanager
def locked(store: Store, command: str, wave: str | None, caller: str, progress: Progress) -> Iterator[Lease]:
    where = f"{socket.gethostname()}, process {os.getpid()}"
    lease = Lease(store, f"`{command}` ({caller}, {where}, since {datetime.now(UTC):%Y-%m-%d %H:%M:%S} UTC)", wave)
    finished = threading.Event()

    def keep_renewing() -> None:
        while not finished.wait(RENEW_SECONDS):
            with suppress(Exception):  # `check` tells the main thread when it matters
                lease.renew()

    is_free = True
    try:
        with FileLock(f"{_life_sign(lease.token)}.lock"):
            _life_sign(lease.token).touch()
            try:
                lease.take(progress)
                threading.Thread(target=keep_renewing, daemon=True).start()
                yield lease
            finally:
                finished.set()
                is_free = not lease.is_taken or lease.release()
    finally:
        # If the lock could not be given back, the sign spares the next command here the wait.
        if is_free:
            _remove_life_sign(lease.token)


def _life_sign(token: str) -> Path:
    return Path(tempfile.gettempdir(), f"mwaa-cutover-{token}")


def _died_here(token: str) -> bool:
    """The system frees a file lock when its process dies, so a holder on this machine need not be waited out."""
    if not (token.isalnum() and _life_sign(token).exists()):
        return False
    try:
        with FileLock(f"{_life_sign(token)}.lock", blocking=False):
            return True
    except Timeout, OSError:
        return False


def _remove_life_sign(token: str) -> None:
    for suffix in ("", ".lock"):
        with suppress(OSError):
            Path(f"{_life_sign(token)}{suffix}").unlink()
