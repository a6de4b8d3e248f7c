"""The source as one move sees it: with the user's consents, and with deleted DAGs standing still."""

from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

from mwaa_cutover.cutover.plan.plan import Plan
from mwaa_cutover.cutover.request import Request
from mwaa_cutover.errors import DagGoneError
from mwaa_cutover.model.records import GONE, Activity, Look
from mwaa_cutover.sides.pair import Pair
from mwaa_cutover.sides.side import database_of


class SourceView:
    def __init__(self, pair: Pair, request: Request, plan: Plan) -> None:
        self._side = pair.source
        self._may_be_gone = {dag.dag_id for dag in plan.dags if dag.has_own_schedule}
        self._may_stop = {*request.repeated_tasks, *request.abandoned_tasks}
        self._abandoned: dict[str, list[str]] = defaultdict(list)
        for dag_id, task_id in request.abandoned_tasks:
            self._abandoned[dag_id].append(task_id)

    def look(self, dag_ids: Collection[str]) -> Look:
        look = self._side.look(dag_ids)
        gone = dict.fromkeys(self._may_be_gone.intersection(dag_ids), GONE)
        return Look(look.at, gone | {dag_id: self._with_consent(dag_id, dag) for dag_id, dag in look.dags.items()})

    def pause(self, dag_id: str) -> None:
        with suppress(DagGoneError):  # the next look shows that
            self._side.set_paused(dag_id, True)

    def stop_waiting_tasks(self, dag_ids: Collection[str], look: Look) -> None:
        self._side.stop_tasks({dag_id: look.dags[dag_id].to_stop for dag_id in dag_ids}, self._abandoned)

    def resume_deferred_tasks(self, dag_ids: Collection[str], look: Look) -> None:
        database_of(self._side).resume_tasks([dag_id for dag_id in dag_ids if look.dags[dag_id].work("resuming")])

    def _with_consent(self, dag_id: str, dag: Activity) -> Activity:
        tasks = (replace(it, only_waits=True) if (dag_id, it.task_id) in self._may_stop else it for it in dag.tasks)
        return replace(dag, tasks=tuple(tasks)) if self._may_stop else dag
