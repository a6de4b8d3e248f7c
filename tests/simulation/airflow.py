"""One Airflow in memory, with the behaviour that a cutover must reckon with. `tests/contract.py` holds it to the real one."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from mwaa_cutover.model.records import FINISHED, Tick

EPOCH = datetime(2027, 2, 6, tzinfo=UTC)


def moment(second):
    return EPOCH + timedelta(seconds=second)


def second_of(at):
    return (at - EPOCH).total_seconds()


@dataclass(frozen=True)
class Spec:
    """A DAG's code. Its tasks form a chain, and the last one updates the DAG's own dataset."""

    dag_id: str
    period: int | None = None
    catchup: bool = False
    tasks: tuple[int, ...] = (1,)  # the seconds that each takes
    consumes: str | None = None  # the DAG whose dataset starts this one
    max_active_runs: int = 16
    senses: str | None = None  # a sensor ahead of the tasks waits for this DAG's run of the same date

    def tick(self, start):
        return Tick(moment(start), moment(start + self.period), moment(start + self.period))


@dataclass
class DagRun:
    at: float  # the logical date, in seconds
    kind: str
    end: float
    state: str = "queued"
    done: int = 0  # tasks
    busy_until: float | None = None  # while a worker holds its next task
    is_sensing: bool = False
    clears: int = 0
    events: tuple[float, ...] = ()
    started: float | None = None
    ended: float | None = None
    is_copy: bool = False
    is_late: bool = False
    version: int = 0
    xcom: float | None = None


@dataclass
class DagState:
    spec: Spec
    created: float = 0
    edited: float = 0
    paused: bool = True
    runs: dict[float, DagRun] = field(default_factory=dict)
    open: list[DagRun] = field(default_factory=list)
    last_scheduled: DagRun | None = None
    is_stale: bool = False  # its file is gone, or does not load
    fails: bool = False
    is_queued: bool = False  # an event of its dataset waits for a run
    cleaned_before: float = 0
    deleted: dict[float, float] = field(default_factory=dict)  # the audit log: when each run was deleted by hand
    touched: set[float] = field(default_factory=set)  # and the runs whose XComs were

    def put(self, run):
        self.runs[run.at] = run
        others = [it for it in self.open if it.at != run.at]
        self.open = sorted(others + [run] * (run.state not in FINISHED), key=lambda it: it.at)
        if run.kind == "scheduled" and (not self.last_scheduled or run.at >= self.last_scheduled.at):
            self.last_scheduled = run

    def remove(self, at):
        del self.runs[at]
        self.open = [run for run in self.open if run.at != at]
        scheduled = [run for run in self.runs.values() if run.kind == "scheduled"]
        self.last_scheduled = max(scheduled, key=lambda run: run.at, default=None)

    def next_start(self, now):
        """With catchup off, Airflow skips to the last interval that has ended."""
        if not (period := self.spec.period):
            return None
        start = self.last_scheduled.end // period * period if self.last_scheduled else 0
        while start in self.runs:
            start += period
        return start if self.spec.catchup else max(start, now // period * period - period)

    def due(self, now):
        return None if (start := self.next_start(now)) is None else self.spec.tick(start)

    def last_consumed(self):
        return max((run.at for run in self.runs.values() if run.kind == "asset_triggered"), default=-1)


class Airflow:
    def __init__(self, which, record, people):
        self.which, self._record, self._people = which, record, people
        self.settings, self.setting_versions = {}, {}
        self.dags: dict[str, DagState] = {}
        self.events: dict[str, dict[float, int]] = {}  # by producer and time, the version
        self.version, self.can_start_tasks = 0, True

    def deploy(self, spec, now=0):
        self.dags[spec.dag_id], self.events[spec.dag_id] = DagState(spec, now), {}

    def stamp(self, run=None):
        self.version += 1
        if run:
            run.version = self.version
        return self.version

    def set(self, item, values):
        self.settings[item], self.setting_versions[item] = values, self.stamp()
        if values is None:
            del self.settings[item]

    def add_run(self, dag, run):
        self.stamp(run)
        dag.put(run)

    def trigger(self, dag_id, now):
        """A paused DAG takes the run too, and leaves it queued."""
        self.add_run(self.dags[dag_id], DagRun(now + 1e-3, "manual", now + 1e-3))

    def step(self, now):
        for dag in self.dags.values():
            # A pause stops the scheduler, and no task that a worker already holds.
            for run in dag.open:
                if run.busy_until is not None and run.busy_until <= now:
                    self._end_task(dag, run, now)
            if not (dag.paused or dag.is_stale) and self.can_start_tasks:
                self._schedule(dag, now)

    def _schedule(self, dag, now):
        spec = dag.spec
        if len(dag.open) < spec.max_active_runs:
            if (start := dag.next_start(now)) is not None and start + spec.period <= now:
                self.add_run(dag, DagRun(start, "scheduled", start + spec.period))
            elif dag.is_queued:
                since, dag.is_queued = dag.last_consumed(), False
                events = tuple(at for at in sorted(self.events[spec.consumes]) if at > since)
                self.add_run(dag, DagRun(now + 2e-3, "asset_triggered", now + 2e-3, events=events))
        for run in dag.open[: spec.max_active_runs]:
            if run.busy_until is None and not (run.is_sensing and self._must_wait(dag, run)):
                self._advance(dag, run, now)

    def _must_wait(self, dag, run):
        return dag.spec.senses and getattr(self.dags[dag.spec.senses].runs.get(run.at), "state", None) != "success"

    def _advance(self, dag, run, now):
        self.stamp(run)
        run.is_sensing = False
        if run.state == "queued":
            run.state, run.started = "running", run.started or now
        elif run.done == len(dag.spec.tasks):
            run.state, run.ended, run.xcom = "success", now, now
            dag.put(run)
            self._people.run_ends(dag, run)
        elif not run.done and self._must_wait(dag, run):
            run.is_sensing = True
        elif dag.fails:
            run.state, run.ended = "failed", now
            dag.put(run)
        else:
            run.busy_until = now + dag.spec.tasks[run.done]
            self._record.append((dag.spec.dag_id, run.kind, run.at, run.done, self.which, run.events))
            self._people.task_starts(self, dag, run)

    def _end_task(self, dag, run, now):
        run.busy_until, run.done = None, run.done + 1
        self.stamp(run)
        if run.done == len(dag.spec.tasks):
            events = self.events[dag.spec.dag_id]
            events[now + 1e-6 * sum(int(at) == now for at in events)] = self.stamp()
            # A consumer that is paused is not queued, then or later.
            for consumer in self.dags.values():
                if consumer.spec.consumes == dag.spec.dag_id and not consumer.paused:
                    consumer.is_queued = True
