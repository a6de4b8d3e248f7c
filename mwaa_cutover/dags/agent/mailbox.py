"""Our task's end of the mailbox: read a command's requests from the transfer bucket, and write the answers there."""

import json
import logging
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Protocol

from mwaa_cutover.aws.store import Store
from mwaa_cutover.bundle.messages import ABANDONED_AFTER_SECONDS, KEEP_ALIVE_SECONDS, Mailbox, encode
from mwaa_cutover.errors import CutoverError, LeaseLostError

log = logging.getLogger(__name__)

_AT_ONCE = 4
_CHECK_SECONDS = 2
_CLOSE_SECONDS = 3


class Service(Protocol):
    """Each of its public methods answers the request of that name."""

    unerased: set[str]

    def erase(self, bundle_id: str) -> None: ...


def stand_by(
    kit: dict[str, str], store: Store, connect: Callable[[], Service], mailbox: Mailbox, holder: str | None
) -> None:
    try:
        service = connect()
    except Exception as error:
        store.put(mailbox.reply(0), _failure(error))
        raise
    store.put(mailbox.reply(0), encode({"result": {"version": kit["version"], "key": kit["key"]}}))
    try:
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            _listen(store, mailbox, holder, lambda *request: pool.submit(_answer, store, mailbox, service, *request))
    finally:
        # A command that is killed cannot ask for its last bundle to be erased.
        for bundle_id in list(service.unerased):
            service.erase(bundle_id)


def _listen(
    store: Store, mailbox: Mailbox, holder: str | None, begin: Callable[[int, dict[str, Any]], Future[None]]
) -> None:
    number, is_in_bulk, answers = 1, False, set[Future[None]]()
    checked_at = beat_at = time.monotonic()
    listens_closely_until = checked_at + _CLOSE_SECONDS
    while True:
        for answer in [it for it in answers if it.done()]:
            answers.remove(answer)
            # A reply that could not be written fails the task. That tells the command to stop waiting for it.
            answer.result()
        if time.monotonic() - beat_at > KEEP_ALIVE_SECONDS:
            store.put(mailbox.heartbeat, b"")
            beat_at = time.monotonic()
        if stored := store.get(mailbox.request(number)):
            request = json.loads(stored.body)
            if request["operation"] == "stop":
                return
            answers.add(begin(number, request))
            number, is_in_bulk = number + 1, request["is_bulk"]
            listens_closely_until = time.monotonic() + (0 if is_in_bulk else _CLOSE_SECONDS)
            continue
        if time.monotonic() - checked_at > _CHECK_SECONDS:
            if _command_has_gone(store, mailbox, holder):
                log.info("The command that started this task has gone")
                return
            checked_at = time.monotonic()
        time.sleep(0.04 if time.monotonic() < listens_closely_until else 0.5 if is_in_bulk else 0.25)


def _command_has_gone(store: Store, mailbox: Mailbox, holder: str | None) -> bool:
    alive = store.get(mailbox.keep_alive)
    # If another command has taken the lock, it is resuming after a crash, and needs this worker slot.
    is_replaced = holder is not None and not store.live_lock().get("token", holder).startswith(holder)
    return not alive or alive.age > ABANDONED_AFTER_SECONDS or is_replaced


def _answer(store: Store, mailbox: Mailbox, service: Service, number: int, request: dict[str, Any]) -> None:
    started = time.monotonic()
    try:
        reply = encode({"result": getattr(service, request["operation"].lstrip("_"))(**request["arguments"])})
    except Exception as error:
        reply = _failure(error)
        log.error("%s\n%s", _safe_message(error), "".join(traceback.format_tb(error.__traceback__)))
    store.put(mailbox.reply(number), reply)
    log.info("Request %d, %s: %.2f s", number, request["operation"], time.monotonic() - started)


def _failure(error: Exception) -> bytes:
    return encode({"error": _safe_message(error), "lease_lost": isinstance(error, LeaseLostError)})


def _safe_message(error: Exception) -> str:
    """Other errors' text may quote the value that they tripped over."""
    is_safe = isinstance(error, CutoverError) or type(error).__module__.startswith(("botocore", "sqlalchemy"))
    return str(error) if is_safe else f"{type(error).__name__}; the task's log has the traceback"
