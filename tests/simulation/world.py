"""Two Airflows, a transfer bucket and a virtual clock, and the processes that run the real commands against them."""

from collections import Counter
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from unittest.mock import patch

from mwaa_cutover import waiting
from mwaa_cutover.aws.store import Stored, WriteConflictError
from mwaa_cutover.config import Config
from mwaa_cutover.cutover import run
from mwaa_cutover.cutover.request import Request
from mwaa_cutover.cutover.resolve import resolve
from mwaa_cutover.errors import CutoverError, Exit, LeaseLostError, RefusedError
from mwaa_cutover.sides.migration import Migration
from mwaa_cutover.state.lock import LEASE_SECONDS
from tests.simulation import side
from tests.simulation.airflow import Airflow, moment
from tests.simulation.people import ACTS, People

CALLS = [*side.CALLS, "read the bucket", "write the journal", "renew the lock"]
FAULTS = [
    "kill before",
    "kill after",
    "error before",
    "error after",
    "outage",
    "interrupt",
    "bug",
    "slow",
    "taken over",
]
FAULTS += ["sent twice", "trigger", "people"]
LATENCY = 0.12


def config_with(wave=(), **settings):
    sides = {
        which: {"name": which, "airflow_version": version, "existing": True}
        for which, version in (("old", "2.10.3"), ("new", "3.3.1"))
    }
    waves = [{"name": "w", "dags": "*", "idle_timeout": "20s", **dict(wave)}]
    return Config.model_validate({"name": "sim", "region": "eu-west-1", **sides, "waves": waves, **settings})


class Killed(BaseException):
    """A dead process has no effect, so each call that its clean-up code makes raises this again."""


class PlantedBugError(Exception):
    pass


@dataclass(frozen=True)
class Fault:
    kind: str
    call: str
    nth: int = 0
    seconds: int = 10


@dataclass
class Ending:
    code: Exit | None  # None if it was killed, or a bug surfaced
    outcome: object = None
    error: BaseException | None = None
    fired: list = field(default_factory=list)

    def __repr__(self):
        said = self.error or {it: getattr(self.outcome, it) for it in ("moved", "stayed", "dark", "unsettled", "error")}
        ledger = self.outcome and self.outcome.ledger and self.outcome.ledger.totals
        return f"exit {self.code}: {said!r} {self.outcome and self.outcome.plan.problems} {ledger}, after {self.fired}"

    @property
    def named_dark(self):
        return str(self.error) if self.error else self.outcome.dark


class World:
    def __init__(self, specs, config=None):
        self.config, self.now, self.record = config or config_with(), 0.0, []
        self.people = People(self)
        self.airflow = {which: Airflow(which, self.record, self.people) for which in ("old", "new")}
        self.objects, self.bundles, self.lock_holder = {}, {}, None
        self.on_their_way = []  # pauses and unpauses that timed out, and will still arrive
        self.had_two_owners, self.triggered, self.unpaused_at = set(), [], {}
        for airflow in self.airflow.values():
            for spec in specs:
                airflow.deploy(spec)

    def pass_time(self, seconds):
        before, self.now = self.now, self.now + seconds
        for second in range(int(before) + 1, int(self.now) + 1):
            for airflow in self.airflow.values():
                airflow.step(second)

    def running_on(self, dag_id):
        return [which for which, it in self.airflow.items() if dag_id in it.dags and not it.dags[dag_id].paused]

    def set_paused(self, which, dag_id, paused):
        self.airflow[which].dags[dag_id].paused = paused
        self.unpaused_at |= {} if paused else {dag_id: self.now}
        if len(self.running_on(dag_id)) == 2:
            self.had_two_owners.add(dag_id)

    def trigger(self, dag_id):
        for which in self.running_on(dag_id):
            if (dag_id, self.now) not in self.triggered:
                self.triggered.append((dag_id, self.now))
                self.airflow[which].trigger(dag_id, self.now)

    def command(self, target, *faults, approve=lambda plan: None, **options):
        process, self.last_command_at = Process(self, faults), self.now
        request = Request(self.config.waves[0], target, **options)
        try:
            with one_thread():
                migration = process.migration()
                with run.naming_dark_dags(migration, request):
                    outcome = run.execute(migration, request, approve)
            return Ending(outcome.exit_code, outcome, None, process.fired)
        except (CutoverError, KeyboardInterrupt) as error:
            return Ending(getattr(error, "exit_code", Exit.FAILED), None, error, process.fired)
        except (Killed, PlantedBugError) as error:
            return Ending(None, None, error, process.fired)
        finally:
            self.on_their_way = []

    def resolve(self, item, use):
        with one_thread():
            return resolve(Process(self).migration(), item, use, lambda plan: None)


class Process:
    """One command's view of the world. It stands for the account, its clock and its bucket, the lease and the terminal."""

    caller, bucket, token = "someone", "transfer", "token"

    def __init__(self, world, faults=()):
        self.world, self._faults, self.fired = world, faults, []
        self.clock = self.store = self
        self._counts, self._is_dead, self._down_until = Counter(), False, {}

    def migration(self):
        def open_sides(session):
            return tuple(side.SimulatedSide(self, airflow, session) for airflow in self.world.airflow.values())

        return Migration(self.world.config, self, self, open_sides, self._locked)

    def call(self, name, service, effect, sent_twice=None):
        self.sleep(LATENCY)
        nth = self._counts[name]
        self._counts[name] += 1
        if self.world.now < self._down_until.get(service, 0):
            self.sleep(3)
            raise CutoverError(f"{service} is down.")
        fault = next((it for it in self._faults if (it.call, it.nth) == (name, nth)), None)
        if fault is None or (fault.kind == "sent twice" and not sent_twice):
            return effect()
        self.fired.append(fault)
        return self._spoil(fault, service, sent_twice if fault.kind == "sent twice" else effect)

    def _spoil(self, fault, service, effect):
        world = self.world
        if fault.kind in ("kill after", "error after", "interrupt"):
            effect()
        if fault.kind.startswith("kill"):
            self._is_dead = True
            raise Killed
        if fault.kind == "outage":
            self._down_until[service] = world.now + fault.seconds
        if fault.kind in ("error before", "error after", "outage"):
            raise CutoverError(f"{service} did not answer.")
        if fault.kind in ("interrupt", "bug"):
            raise KeyboardInterrupt if fault.kind == "interrupt" else PlantedBugError
        if fault.kind == "slow":
            world.pass_time(fault.seconds)
        elif fault.kind == "taken over":
            # As when a laptop sleeps: the lease runs out, and someone else runs a command to its end.
            world.pass_time(LEASE_SECONDS)
            world.lock_holder, world.on_their_way = None, []
            world.command("old" if fault.seconds % 2 else "new")
        elif fault.kind == "people":
            world.people.act(ACTS[fault.seconds % len(ACTS)])
        elif fault.kind == "trigger":
            for dag_id, dag in world.airflow["old"].dags.items():
                if not dag.spec.senses:
                    world.trigger(dag_id)
        return effect()

    # The clock.

    def now(self):
        return moment(self.world.now)

    def sleep(self, seconds):
        if self._is_dead:
            raise Killed
        self.world.pass_time(seconds)
        # A call that timed out arrives at the worst moment: just after the opposite one.
        for late in list(self.world.on_their_way):
            which, dag_id, paused = late
            if getattr(self.world.airflow[which].dags.get(dag_id), "paused", paused) != paused:
                self.world.on_their_way.remove(late)
                self.world.set_paused(*late)

    # The bucket.

    def get(self, key):
        return self.call("read the bucket", "S3", lambda: self.world.objects.get(key))

    def put(self, key, body):
        self.world.objects[key] = Stored(body, "", 0)

    def replace(self, key, body, etag):
        def write():
            if getattr(self.world.objects.get(key), "etag", None) != etag:
                raise WriteConflictError(f"Someone else changed {key}.")
            self.world.objects[key] = Stored(body, str(int(etag or 0) + 1), 0)
            return self.world.objects[key].etag

        return self.call("write the journal", "S3", write)

    def live_lock(self):
        return {}

    # The lease.

    @contextmanager
    def _locked(self, command, wave):
        if (holder := self.world.lock_holder) and not holder._is_dead:
            raise RefusedError("The lock is held.")
        self.world.lock_holder = self
        try:
            yield self
        finally:
            if self.world.lock_holder is self and not self._is_dead:
                self.world.lock_holder = None

    def check(self):
        if self.world.lock_holder is not self:
            raise LeaseLostError("Another command has taken the lock.")

    def renew(self):
        self.call("renew the lock", "S3", self.check)

    # The terminal.

    def say(self, line):
        pass

    status = say


class _InlinePool:
    """Does at once what a thread would do, so that a seed gives the same order of calls each time."""

    def __init__(self, _workers):
        self._has_failed = False

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def submit(self, work, item):
        future, outer = Future(), dict(vars(waiting._local))
        try:
            future.set_result(None if self._has_failed else work(item))
        except BaseException as error:
            self._has_failed = True
            future.set_exception(error)
        vars(waiting._local).clear()
        vars(waiting._local).update(outer)
        return future


def one_thread():
    return patch.multiple(waiting, ThreadPoolExecutor=_InlinePool, as_completed=iter)
