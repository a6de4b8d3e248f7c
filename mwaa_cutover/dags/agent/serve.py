"""The body of our task: stand by for a command's requests, or do one job by hand."""

import json
import logging
import re
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import boto3
from botocore.config import Config

from mwaa_cutover.aws.sealing import Keyring
from mwaa_cutover.aws.store import Store
from mwaa_cutover.bundle.messages import ABANDONED_AFTER_SECONDS, Mailbox, encode
from mwaa_cutover.dags.agent.checkup import Checkup
from mwaa_cutover.dags.agent.operations import Operations
from mwaa_cutover.errors import CutoverError, LeaseLostError

log = logging.getLogger(__name__)

_AT_ONCE = 4
_CHECK_SECONDS = 2
_CLOSE_SECONDS = 3
_BY_HAND = "by-hand"


def run_task(kit: dict[str, str], task_id: str, conf: dict[str, Any]) -> None:
    aws, config = boto3.Session(region_name=kit["region"]), Config(retries={"mode": "standard", "max_attempts": 8})
    store = Store(aws.client("s3", config=config), kit["bucket"], owner=kit["key"].split(":")[4])
    keyring = Keyring(aws.client("kms", config=config), kit["key"])
    if session := conf.get("session"):
        if not re.fullmatch(r"[\w-]+", session):
            raise CutoverError("`session` is for the CLI alone.")
        service = Checkup if conf.get("checkup") else Operations
        _stand_by(kit, store, lambda: service(kit["side"], store, keyring), Mailbox(session), conf.get("holder"))
        return
    operations = Operations(kit["side"], store, keyring)
    if task_id == "export":
        dag_ids = [conf["dag_ids"]] if isinstance(conf["dag_ids"], str) else conf["dag_ids"]
        exported = operations.export(dict.fromkeys(dag_ids), is_fenced=False, with_settings=True, days=None)
        log.info("Exported bundle %s. Notes: %s", exported.bundle, exported.notes)
    else:
        imported = operations.load(
            conf["bundle"], pair=_BY_HAND, arrival_count=conf["bundle"], lease=None, handing_over={}
        )
        operations.erase(conf["bundle"])
        log.info("Imported %s. Conflicts: %s. Notes: %s", imported.rows, imported.conflicts, imported.notes)


def _stand_by(
    kit: dict[str, str], store: Store, connect: Callable[[], Operations | Checkup], mailbox: Mailbox, holder: str | None
) -> None:
    try:
        operations = connect()
    except Exception as error:
        store.put(mailbox.reply(0), encode({"error": _safe_message(error)}))
        raise
    store.put(mailbox.reply(0), encode({"result": {"version": kit["version"], "key": kit["key"]}}))

    def answer(number: int, request: dict[str, Any]) -> None:
        started = time.monotonic()
        try:
            reply = {"result": getattr(operations, request["operation"].lstrip("_"))(**request["arguments"])}
        except Exception as error:
            reply = {"error": _safe_message(error), "lease_lost": isinstance(error, LeaseLostError)}
            log.error("%s\n%s", reply["error"], "".join(traceback.format_tb(error.__traceback__)))
        store.put(mailbox.reply(number), encode(reply))
        log.info("Request %d, %s: %.2f s", number, request["operation"], time.monotonic() - started)

    number, is_in_bulk = 1, False
    checked_at, listens_closely_until = time.monotonic(), time.monotonic() + _CLOSE_SECONDS
    with _erasing_leftovers(operations), ThreadPoolExecutor(_AT_ONCE) as pool:
        while True:
            if stored := store.get(mailbox.request(number)):
                request = json.loads(stored.body)
                if request["operation"] == "stop":
                    return
                pool.submit(answer, number, request)
                number, is_in_bulk = number + 1, request["is_bulk"]
                listens_closely_until = time.monotonic() + (0 if is_in_bulk else _CLOSE_SECONDS)
                continue
            if time.monotonic() - checked_at > _CHECK_SECONDS:
                alive, checked_at = store.get(mailbox.keep_alive), time.monotonic()
                # A command that resumes after a crash needs this worker slot.
                is_replaced = holder and not store.live_lock().get("token", holder).startswith(holder)
                if not alive or alive.age > ABANDONED_AFTER_SECONDS or is_replaced:
                    log.info("The command that started this task has gone")
                    return
            time.sleep(0.04 if time.monotonic() < listens_closely_until else 0.5 if is_in_bulk else 0.25)


@contextmanager
def _erasing_leftovers(operations: Operations | Checkup) -> Iterator[None]:
    """A command that is killed cannot ask for its last bundle to be erased."""
    try:
        yield
    finally:
        for bundle_id in list(operations.unerased):
            operations.erase(bundle_id)


def _safe_message(error: Exception) -> str:
    """Other errors' text may quote the value that they tripped over."""
    is_safe = isinstance(error, CutoverError) or type(error).__module__.startswith(("botocore", "sqlalchemy"))
    return str(error) if is_safe else f"{type(error).__name__}; the task's log has the traceback"
