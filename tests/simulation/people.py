"""What people do to a DAG between a migration's steps, and one Airflow that never moved, to which they do the same."""

from mwaa_cutover.model.records import FINISHED

ACTS = [
    "delete a run",
    "delete an XCom",
    "mark a run",
    "clear a run",
    "db clean",
    "delete the twin's runs",
    "edit the twin's XCom",
    "edit a variable",
    "delete a variable",
    "edit a variable on both sides",
    "edit a pool",
]
# Other DAGs wait for `a`, so people change only this one.
DAG = "b"
CURSOR, RATE, POOL = "variable cursor", "variable rate", "pool warehouse"


def inputs(runs, settings, at):
    """What a task reads: the last XCom before its run, with the state of the run that pushed it, and some settings."""
    last = max((run for run in runs if run[0] < at and run[1] is not None), default=None)
    return last, *(settings.get(item) for item in (CURSOR, RATE, POOL))


class People:
    def __init__(self, world):
        self._world, self._acts = world, 0
        self._runs, self._settings = {}, {}  # those of the Airflow that never moved; a run is its XCom and its state
        self.cleaned, self.wrong_inputs, self.damaged_twins = set(), [], set()

    def task_starts(self, airflow, dag, run):
        if dag.spec.dag_id != DAG:
            return
        finished = [(it.at, it.xcom, it.state) for it in dag.runs.values() if it.state in FINISHED]
        seen = inputs(finished, airflow.settings, run.at)
        right = inputs([(at, *it) for at, it in self._runs.items()], self._settings, run.at)
        # After a clean-up, only the other side is left with the old runs.
        if seen[1:] != right[1:] or (seen[0] != right[0] and not (right[0] and right[0][0] in self.cleaned)):
            self.wrong_inputs.append(f"run {run.at} on the {airflow.which} side saw {seen}, not {right}")
        cursor = int(self._settings.get(CURSOR, {"val": 0})["val"]) + 1
        self._set([airflow], CURSOR, {"val": str(cursor)})

    def run_ends(self, dag, run):
        if dag.spec.dag_id == DAG:
            self._runs[run.at] = (run.xcom, run.state)

    def act(self, what):
        """Only while the DAG runs somewhere. False if there was nothing to do it to."""
        world, self._acts = self._world, self._acts + 1
        if len(running_on := world.running_on(DAG)) != 1:
            return False
        owner, twin = (world.airflow[it] for it in (("old", "new") if running_on == ["old"] else ("new", "old")))
        if "variable" in what or "pool" in what:
            return self._change_settings(what, owner, twin)
        return DAG in twin.dags and self._change_history(what, owner, twin)

    def _change_settings(self, what, owner, twin):
        if what == "edit a pool":
            self._set([owner], POOL, {"slots": self._acts})
        elif what == "delete a variable":
            # Otherwise the twin's edit might be the only change left, and would rightly stand.
            self._set([owner, twin] if "not" in str(twin.settings.get(RATE)) else [owner], RATE, None)
        else:
            self._set([owner], RATE, {"val": str(self._acts)})
        if what == "edit a variable on both sides":
            twin.set(RATE, {"val": f"not {self._acts}"})
        return True

    def _change_history(self, what, owner, twin):
        dag, copies = owner.dags[DAG], twin.dags[DAG]
        finished = [run for _, run in sorted(dag.runs.items()) if run.state in FINISHED]
        shared = [run for run in finished if getattr(copies.runs.get(run.at), "state", None) in FINISHED]
        # Airflow would run a deleted tick again, or the ledger would miss it.
        # And the open half of a run that was handed over would pass for a stray, for which a move is refused.
        halves = [run.at for run in copies.open]
        deletable = [run for run in finished if run.kind == "manual" and run.at not in halves]
        choices = deletable if what == "delete a run" else finished
        if not (choices := shared if "twin" in what or what == "db clean" else choices):
            return False
        run = choices[-1 - self._acts % min(len(choices), 2)]
        self.damaged_twins |= {twin.which} if "twin" in what else set()
        if what == "delete a run":
            dag.remove(run.at)
            dag.deleted[run.at] = self._world.now
            self._runs.pop(run.at, None)
        elif what == "db clean":
            older = [it for it in finished if it.started < run.started]
            if not older or any(it not in shared or it is dag.last_scheduled for it in older):
                return False
            for it in older:
                dag.remove(it.at)
                self.cleaned.add(it.at)
            dag.cleaned_before = run.started
        elif what == "delete the twin's runs":
            for it in shared:
                copies.remove(it.at)
        elif what == "edit the twin's XCom":
            copies.runs[run.at].xcom = -1
            twin.stamp(copies.runs[run.at])
        elif what == "delete an XCom":
            # A deleted row leaves no newer version behind.
            run.xcom = None
            dag.touched.add(run.at)
            self.run_ends(dag, run)
        elif what == "mark a run":
            run.state = "failed" if run.state == "success" else "success"
            owner.stamp(run)
            self.run_ends(dag, run)
        else:
            run.state, run.done, run.xcom, run.ended, run.clears = "queued", 0, None, None, run.clears + 1
            owner.add_run(dag, run)
            self._runs.pop(run.at, None)
            self.cleaned.discard(run.at)
            self._world.record[:] = [line for line in self._world.record if (line[0], line[2]) != (DAG, run.at)]
        return True

    def _set(self, airflows, item, values):
        for airflow in airflows:
            airflow.set(item, values)
        self._settings[item] = values
