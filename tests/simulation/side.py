"""A `Side` over the Airflow in memory. Each call passes through the world, which takes time for it and may spoil it."""

from dataclasses import replace
from functools import wraps

from mwaa_cutover.aws.account import EnvironmentFacts
from mwaa_cutover.bundle.messages import NO_DAG, Exported, Imported
from mwaa_cutover.errors import CutoverError, DagGoneError
from mwaa_cutover.model.copies import RUN, XCOMS, Inventory, Repair, Retention, RunSum
from mwaa_cutover.model.records import (
    FINISHED,
    Activity,
    Dag,
    DagFacts,
    Event,
    History,
    Link,
    Look,
    OpenTask,
    Run,
    Settled,
    Survey,
    other_next_run,
)
from mwaa_cutover.model.settings import SettingChanges
from tests.simulation.airflow import DagRun, DagState, moment, second_of
from tests.simulation.settings import MemorySettings

CALLS = []
WITHOUT_OUR_TASK = ("unhealthy_parts", "stand_by", "dags", "rerun_failed_tasks")


def call(method):
    CALLS.append(method.__name__)

    @wraps(method)
    def through_the_world(self, *arguments, **options):
        if method.__name__ not in WITHOUT_OUR_TASK:
            self._await_task(120)
        return self._process.call(method.__name__, self.which, lambda: method(self, *arguments, **options))

    return through_the_world


class SimulatedSide:
    api = None

    def __init__(self, process, airflow, session):
        self._process, self._world, self._airflow, self._session = process, process.world, airflow, session
        self.which, self.name = airflow.which, f"the {airflow.which} side"
        self.facts = EnvironmentFacts("AVAILABLE", "2.10.3" if self.which == "old" else "3.3.1", airflow.which, None)
        self._in_doubt = set()
        # Read through its API, the new side needs no task of ours.
        self.database = None if session.fallback_since and self.which == "new" else self

    @call
    def unhealthy_parts(self, retry_seconds=0):
        return []

    def problems(self, dags, *, must_be_available=False):
        return []

    def why_cannot_pause(self, dag_id):
        return None

    @call
    def stand_by(self, timeout=900):
        self._await_task(timeout)

    def _await_task(self, timeout):
        if self.database and not self._airflow.can_start_tasks:
            self._process.sleep(timeout)
            raise CutoverError("Our task did not start.")

    def wait_for_rate_limit(self):
        self._process.sleep(0.5)

    def close(self):
        pass

    @call
    def dags(self, retry_seconds=0):
        return {
            dag_id: Dag(dag_id, dag.paused, is_stale=dag.is_stale)
            for dag_id, dag in self._airflow.dags.items()
            if self._session.is_going_back or not dag.is_stale
        }

    @call
    def survey(self, dag_ids):
        facts = {
            dag_id: DagFacts(period, period, "UTC", it.spec.catchup, None, None, len(it.runs), None, moment(it.created))
            for dag_id, it in self._some(dag_ids)
            for period in [str(it.spec.period)]
        }
        specs = [dag.spec for dag in self._airflow.dags.values()]
        links = [Link(it.consumes, it.dag_id, "dataset") for it in specs if it.consumes]
        return Survey(facts, {}, links + [Link(it.senses, it.dag_id, "sensor") for it in specs if it.senses])

    @call
    def look(self, dag_ids):
        now = self._world.now
        return Look(moment(now), {dag_id: _activity(dag, now) for dag_id, dag in self._some(dag_ids)})

    @call
    def first_own_runs(self, dag_ids):
        own = {dag_id: [at for at, run in it.runs.items() if not run.is_copy] for dag_id, it in self._some(dag_ids)}
        return {dag_id: moment(min(moments)) for dag_id, moments in own.items() if moments}

    @call
    def history(self, since, *, with_events=False):
        return {dag_id: History() for dag_id in since} | {
            dag_id: History([_run(run) for _, run in sorted(dag.runs.items())], self._events(dag) * with_events)
            for dag_id, dag in self._some(since)
        }

    @call
    def ticks(self, gaps):
        return {
            dag_id: [
                dag.spec.tick(start)
                for after, before in gaps[dag_id]
                if dag.spec.period
                for start in range(0, int(second_of(before)) + 1, dag.spec.period)
                if second_of(after.end) <= start < second_of(before)
            ]
            for dag_id, dag in self._some(gaps)
        }

    @call
    def code(self, dag_ids):
        return {f"{dag_id}.py": repr(dag.spec) for dag_id, dag in self._some(dag_ids)}

    @call
    def checksums(self, since, with_tries):
        return {dag_id: [] for dag_id in since} | {
            dag_id: [_run_sum(run, since[dag_id]) for run in dag.runs.values()] for dag_id, dag in self._some(since)
        }

    @call
    def retention(self, dag_ids):
        return {
            dag_id: Retention(
                moment(max(dag.cleaned_before, dag.created)),
                moment(0),
                moment(0),
                {f"manual__{at}": moment(when) for at, when in dag.deleted.items()},
            )
            for dag_id in dag_ids
            for dag in [self._airflow.dags.get(dag_id) or DagState(None, self._world.now)]
        }

    @call
    def inventories(self, earlier):
        """A run's date stands for its id."""

        def take(runs, before):
            known = before.open_runs[1:] if before else [run.at for run in runs.values()]
            unfinished = before.open_runs[0] if before else [at for at in known if runs[at].state not in FINISHED]
            content = [at in unfinished or (runs[at].state, runs[at].xcom) for at in known if at in runs]
            return Inventory(0, [unfinished, *known], str(content))

        return {it: take(getattr(self._airflow.dags.get(it), "runs", {}), earlier[it]) for it in earlier}

    @call
    def preview_settings(self, bundle, terms):
        return self._merge_settings(bundle, replace(terms, is_preview=True))

    def _merge_settings(self, bundle, terms):
        source = self._world.bundles[bundle][1]
        return MemorySettings(self._airflow).merge(source, self._world.objects, terms) if source else SettingChanges()

    @call
    def export(self, order, *, is_bulk):
        since, edits = order.since, {} if self.database or not order.is_fenced else self._audited_edits(order.since)
        resent = {(d, run_id) for d, repair in (order.repairs | edits).items() for run_id in repair.resend}
        content = {
            dag_id: (
                [
                    replace(run)
                    for run in dag.runs.values()
                    if (run.version > (since[dag_id] or 0) if run.state in FINISHED else order.is_fenced)
                    or (dag_id, _run_id(run)) in resent
                ],
                list(self._airflow.events.get(dag.spec.consumes, ())),
                dag.is_queued,
            )
            for dag_id, dag in self._some(since.keys() - {NO_DAG})
        }
        settings = order.with_settings and MemorySettings(self._airflow).changed_since(order.settings_since)
        self._world.bundles[bundle := str(self._airflow.stamp()) + self.which] = content, settings
        return Exported(bundle, self._airflow.version, self._fingerprints(since), [], {}, edits)

    @call
    def load(self, delivery, *, is_bulk):
        self._session.held_lease.check()
        airflow, content, unconfirmed = self._airflow, self._world.bundles[delivery.bundle][0], {}
        if unready := [dag_id for dag_id in content if dag_id not in airflow.dags or not airflow.dags[dag_id].paused]:
            raise CutoverError(f"History goes only to DAGs that are parsed and paused here, unlike {unready}.")
        for dag_id, (runs, events, is_queued) in content.items():
            dag = airflow.dags[dag_id]
            removed = delivery.repairs[dag_id].remove if dag_id in delivery.repairs else ()
            for at in [at for at, run in dag.runs.items() if _run_id(run) in removed] if removed else ():
                dag.remove(at)
            for run in runs:
                present = dag.runs.get(run.at)
                if not present or present.is_copy or run.is_copy:
                    # No worker here holds a task that came as running, so Airflow reaps it and tries it again.
                    airflow.add_run(dag, replace(run, is_copy=not present or present.is_copy, busy_until=None))
                    assert not run.is_sensing, "a sensor goes on poking on the source"
            for at in events:
                airflow.events[dag.spec.consumes].setdefault(at, airflow.stamp())
            if dag_id in delivery.own_schedule:
                dag.is_queued = is_queued
            elif dag_id in delivery.handing_over:
                dag.is_queued, due = is_queued, delivery.handing_over[dag_id]
                actual = dag.due(self._world.now)
                if actual != due and (dag.spec.catchup or not (actual and due and due.start < actual.start)):
                    unconfirmed[dag_id] = other_next_run(actual, due)
        own = {dag_id: dag.due(self._world.now) for dag_id, dag in self._some(delivery.own_schedule)}
        return Imported(
            airflow.version, {}, [], self._merge_settings(delivery.bundle, delivery.terms), [], unconfirmed, own
        )

    @call
    def erase(self, bundle, *, is_bulk):
        del self._world.bundles[bundle]

    @call
    def fingerprints(self, since):
        return self._fingerprints(since)

    def set_paused(self, dag_id, paused):
        def send():
            self._session.held_lease.check()
            if dag_id not in self._airflow.dags:
                raise DagGoneError(dag_id)
            self._world.set_paused(self.which, dag_id, paused)

        def send_again():
            self._session.held_lease.check()
            self._in_doubt.add((dag_id, paused))
            self._world.on_their_way.append((self.which, dag_id, paused))
            send()

        self._process.call("pause" if paused else "unpause", self.which, send, sent_twice=send_again)

    def may_yet_become(self, dag_id, *, paused):
        return (dag_id, paused) in self._in_doubt

    @call
    def settle(self, moves, until):
        self._session.held_lease.check()
        return {
            dag_id: self._settle(dag, moves[dag_id], second_of(until[dag_id]) if dag_id in until else self._world.now)
            for dag_id, dag in self._some(moves)
        }

    @call
    def stop_tasks(self, tasks, abandoned):
        self._session.held_lease.check()
        for dag_id, dag in self._some(tasks):
            for run in dag.open if tasks[dag_id] else ():
                run.is_sensing = False
                self._airflow.stamp(run)

    @call
    def leave_runs(self, dag_ids):
        pass

    @call
    def rerun_failed_tasks(self, dag_id, run_id):
        self._session.held_lease.check()
        dag = self._airflow.dags[dag_id]
        run = dag.runs[float(run_id.partition("__")[2])]
        if run.state == "failed":
            run.state, run.started, run.ended, run.clears = "queued", None, None, run.clears + 1
            self._airflow.add_run(dag, run)

    def _audited_edits(self, dag_ids):
        return {
            dag_id: Repair(
                {_run_id(dag.runs[at]): [XCOMS] for at in dag.touched & dag.runs.keys()},
                [f"manual__{at}" for at in dag.deleted.keys() - dag.runs.keys()],
            )
            for dag_id, dag in self._some(dag_ids)
        }

    def _settle(self, dag, move, end):
        spec, added, coming = dag.spec, 0, move.due
        while coming and spec.period and not spec.catchup and second_of(coming.run_after) <= end:
            if (start := second_of(coming.start)) not in dag.runs:
                self._airflow.add_run(dag, DagRun(start, "scheduled", start + spec.period, is_late=True))
                added += 1
            coming = spec.tick(start + spec.period)
        unseen_from = max(second_of(move.paused_at) - 5, dag.last_consumed())
        dag.is_queued |= any(at > unseen_from for at in self._airflow.events.get(spec.consumes, ()))
        is_behind = sum(run.is_late and not run.is_copy for run in dag.open) > 1
        keeps_up = spec.period and sum(spec.tasks) + len(spec.tasks) < spec.period * spec.max_active_runs
        is_full = is_behind and keeps_up and not dag.paused and len(dag.open) >= spec.max_active_runs
        return Settled(moment(end), added, coming, is_behind, is_full=bool(is_full))

    def _some(self, dag_ids):
        return [(dag_id, dag) for dag_id, dag in self._airflow.dags.items() if dag_id in dag_ids]

    def _fingerprints(self, since):
        return dict.fromkeys(since, "") | {
            dag_id: str(sum(version for version in versions if version > (since[dag_id] or 0)))
            for dag_id, dag in self._some(since)
            for events in [self._airflow.events.get(dag.spec.consumes, {})]
            for versions in [[*events.values(), *(run.version for run in dag.runs.values())]]
        }

    def _events(self, dag):
        takers = {at: run for run in dag.runs.values() for at in run.events}
        return [
            Event(
                dag.spec.consumes,
                moment(at),
                [str(run.at)] if run and not run.is_copy else [],
                bool(run),
                dag.is_queued,
            )
            for at in self._airflow.events.get(dag.spec.consumes, ())
            for run in [takers.get(at)]
        ]


CALLS += ["pause", "unpause"]


def _activity(dag, now):
    started = [run.started for run in dag.runs.values() if run.started]
    return Activity(
        dag.paused,
        dag.spec.catchup,
        dag.due(now),
        open_run="a run is open" if dag.open else None,
        tasks=(OpenTask("work", "running"),) * any(run.busy_until is not None for run in dag.open)
        + (OpenTask("sense", "running", only_waits=True),) * any(run.is_sensing for run in dag.open),
        last_started=moment(max(started)) if started else None,
        timetable=str(dag.spec.period),
        edited_at=moment(dag.edited),
    )


def _run_id(run):
    return f"{run.kind}__{float(run.at)}"


def _run_sum(run, checkpoint):
    is_carried, started = checkpoint is not None and run.version <= checkpoint, run.started and moment(run.started)
    parts = {RUN: hash((run.state, run.started, run.ended)), XCOMS: hash(run.xcom)}
    return RunSum(
        _run_id(run), moment(run.at), run.is_copy, run.state in FINISHED, is_carried, None, parts, run.kind, started
    )


def _run(run):
    at, started, ended = moment(run.at), run.started and moment(run.started), run.ended and moment(run.ended)
    return Run(
        _run_id(run),
        run.kind,
        at,
        at,
        moment(run.end),
        run.state,
        started,
        run.clears,
        run.is_copy,
        ended,
    )
