"""A task of our export or import DAG that stands by, and the exchange of requests with it."""

import json
import logging
import math
import secrets
import threading
import time
from contextlib import suppress
from typing import Any

from mwaa_cutover import kit
from mwaa_cutover.airflow_api.client import Airflow
from mwaa_cutover.aws.errors import SERVICE_ERRORS
from mwaa_cutover.aws.store import Store
from mwaa_cutover.bundle.messages import ABANDONED_AFTER_SECONDS, KEEP_ALIVE_SECONDS, Mailbox, encode
from mwaa_cutover.errors import CutoverError, LeaseLostError
from mwaa_cutover.model.records import FINISHED
from mwaa_cutover.waiting import pause

log = logging.getLogger(__name__)

_CHECK_RUN_SECONDS = 2
_BULK_POLL_SECONDS = 0.2  # for each request that is open


class TaskLostError(CutoverError):
    pass


class Standby:
    def __init__(self, airflow: Airflow, store: Store, dag_id: str) -> None:
        self._airflow, self._store, self._dag_id = airflow, store, dag_id
        # Short, so that the run's path fits InvokeRestApi.
        self._run_id = f"cutover_{secrets.token_hex(8)}"
        self._mailbox = Mailbox(self._run_id)
        self._sent, self._unsent = 0, list[bytes]()
        self._checked_at = 0.0
        self._why_lost: str | None = None
        self._open_in_bulk: set[int] = set()
        self._lock, self._ended = threading.Lock(), threading.Event()

    @property
    def has_ended(self) -> bool:
        return self._ended.is_set()

    def start(self, timeout: float, holder: str | None, *, is_checkup: bool = False) -> None:
        """With `is_checkup`, the task answers `doctor`'s requests instead of the protocol's."""
        try:
            purpose = encode({"holder": holder, "checkup": is_checkup})
            self._store.put(self._mailbox.keep_alive, purpose)
            threading.Thread(target=self._keep_alive, args=[purpose], daemon=True).start()
            self._airflow.trigger(self._dag_id, self._run_id)
            greeting = self._reply(0, timeout)
            self.key_arn = str(greeting["key"])
            if greeting["version"] != kit.version():
                raise CutoverError(
                    f"A worker of {self._airflow.name} still has another release of our DAGs. Try again soon."
                )
        except BaseException:
            self.stop()
            raise

    def ask(self, operation: str, arguments: dict[str, Any], timeout: float, *, is_bulk: bool = False) -> Any:
        """For a request that is one of many long ones, neither end listens closely."""
        number = self._send({"operation": operation, "arguments": arguments, "is_bulk": is_bulk})
        log.debug("%s: request %d is %s", self._airflow.name, number, operation)
        if is_bulk:
            self._open_in_bulk.add(number)
        try:
            return self._reply(number, timeout)
        finally:
            self._open_in_bulk.discard(number)

    def tell(self, operation: str, arguments: dict[str, Any], *, is_bulk: bool) -> None:
        """Ask, without waiting for the answer."""
        self._send({"operation": operation, "arguments": arguments, "is_bulk": is_bulk})

    def stop(self) -> None:
        if not self.has_ended:
            self._ended.set()
            with suppress(*SERVICE_ERRORS):  # without our keep-alive, the task ends by itself
                self._send({"operation": "stop"})

    def _send(self, request: dict[str, Any]) -> int:
        # The task reads requests in order, so one whose write was cut short is written again before the next.
        with self._lock:
            self._unsent.append(encode(request))
            while self._unsent:
                self._store.put(self._mailbox.request(self._sent + 1), self._unsent[0])
                self._sent, self._unsent = self._sent + 1, self._unsent[1:]
            return self._sent

    def _reply(self, number: int, timeout: float) -> Any:
        started, why_lost = time.monotonic(), None
        while not (stored := self._store.get(self._mailbox.reply(number))):
            waited = time.monotonic() - started
            if why_lost or waited > timeout:
                self.stop()
                what = why_lost or f"did not {'answer' if number else 'start'} in {timeout:.0f} s"
                raise TaskLostError(f"The task of {self._dag_id} on {self._airflow.name} (run {self._run_id}) {what}.")
            # A task that has just ended may have answered first, so the reply is looked for once more.
            why_lost = self._check_on_task(waiting_since=started, has_started=number > 0)
            closely = min(0.02 + waited / 15, 0.5 if timeout == math.inf else 0.25)
            pause(_BULK_POLL_SECONDS * len(self._open_in_bulk) if number in self._open_in_bulk else closely)
        log.debug("%s: reply %d came after %.2f s", self._airflow.name, number, time.monotonic() - started)
        reply = json.loads(stored.body)
        if "error" in reply:
            raise (LeaseLostError if reply.get("lease_lost") else CutoverError)(
                f"On {self._airflow.name}: {reply['error']}"
            )
        return reply["result"]

    def _check_on_task(self, *, waiting_since: float, has_started: bool) -> str | None:
        """Says why no answer will come. All who wait share one check, and its result."""
        now = time.monotonic()
        waited = now - waiting_since
        if not self._why_lost and now - max(waiting_since, self._checked_at) > min(_CHECK_RUN_SECONDS + waited / 2, 5):
            self._checked_at = now
            with suppress(*SERVICE_ERRORS):  # the task needs no web server to answer us
                if self._airflow.run_state(self._dag_id, self._run_id) in FINISHED:
                    self._why_lost = "has ended; see its log"
            # Airflow may say "running" of a task whose worker is gone, or may say nothing.
            if not self._why_lost and has_started and waited > ABANDONED_AFTER_SECONDS:
                heartbeat = self._store.get(self._mailbox.heartbeat)
                if not heartbeat or heartbeat.age > ABANDONED_AFTER_SECONDS:
                    self._why_lost = f"has given no sign of life for {ABANDONED_AFTER_SECONDS} s"
        return self._why_lost

    def _keep_alive(self, purpose: bytes) -> None:
        while not self._ended.wait(KEEP_ALIVE_SECONDS):
            with suppress(*SERVICE_ERRORS):
                self._store.put(self._mailbox.keep_alive, purpose)
