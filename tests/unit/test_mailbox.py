"""Both ends of the exchange with our task, on moto. No wait for an answer may last for ever."""

import math
import threading
import time
from types import SimpleNamespace

import pytest

from mwaa_cutover import kit
from mwaa_cutover.bundle.messages import Mailbox
from mwaa_cutover.dags.agent import mailbox
from mwaa_cutover.errors import CutoverError
from mwaa_cutover.sides.mwaa import standby
from mwaa_cutover.sides.mwaa.standby import Standby, TaskLostError

SERVICE = SimpleNamespace(unerased=set(), slow=lambda: time.sleep(6) or "late", odd=object, plain=lambda: 1)


class Worker:
    """Runs our task's loop in a thread, as a worker would in a process."""

    name = "somewhere"

    def __init__(self, store, *, tells_when_it_fails=True):
        self._store, self._tells, self._state = store, tells_when_it_fails, "running"

    def trigger(self, dag_id, run_id):
        threading.Thread(target=self._run, args=[Mailbox(run_id)], daemon=True).start()

    def run_state(self, dag_id, run_id):
        return self._state if self._tells else "running"

    def _run(self, keys):
        try:
            mailbox.stand_by({"version": kit.version(), "key": ""}, self._store, lambda: SERVICE, keys, None)
        except CutoverError:
            self._state = "failed"


@pytest.fixture
def started(store, monkeypatch):
    monkeypatch.setattr(mailbox, "KEEP_ALIVE_SECONDS", 0.3)
    monkeypatch.setattr(standby, "ABANDONED_AFTER_SECONDS", 3)
    tasks = []

    def start(**options):
        tasks.append(task := Standby(Worker(store, **options), store, "ours"))
        task.start(30, None)
        return task

    yield start
    for task in tasks:
        task.stop()


@pytest.mark.parametrize(("is_told", "said"), [(True, "has ended"), (False, "no sign of life")])
def test_a_reply_that_cannot_be_written_ends_the_wait(started, store, monkeypatch, is_told, said):
    def put(key, body, put=store.put):
        if key.endswith("/1.reply"):
            raise CutoverError("denied")
        put(key, body)

    monkeypatch.setattr(store, "put", put)
    with pytest.raises(TaskLostError, match=said):
        started(tells_when_it_fails=is_told).ask("plain", {}, 60)


def test_a_result_without_a_json_form_is_answered_with_an_error(started):
    with pytest.raises(CutoverError, match="AttributeError; the task's log"):
        started().ask("odd", {}, 20)


def test_a_slow_answer_is_waited_for_while_the_task_shows_life(started):
    assert started().ask("slow", {}, math.inf) == "late"
