"""One of the two environments, and whether a command can work with it."""

from collections.abc import Mapping
from datetime import datetime
from functools import cached_property

from mwaa_cutover.airflow_api.client import Airflow, retrying
from mwaa_cutover.aws.account import Account, EnvironmentFacts
from mwaa_cutover.bundle.messages import IMPORT_DAG
from mwaa_cutover.config import Config, SideName
from mwaa_cutover.model.records import Dag
from mwaa_cutover.sides.mwaa.by_rest import RestAgent
from mwaa_cutover.sides.mwaa.by_task import TaskAgent, kit_problem

# DAGs go on running in these states. An update may take 12 hours, and a bad one is a reason to go back.
_SERVING = ("AVAILABLE", "UPDATING", "UPDATE_FAILED", "MAINTENANCE")


class Environment:
    def __init__(self, account: Account, config: Config, old: "Environment | None" = None) -> None:
        side: SideName = "new" if old else "old"
        self.side, self.name, self._account = side, config.side(side).name, account
        self.airflow = Airflow(account, self.name, is_airflow_3=side == "new", transport=config.transport)
        self.task = TaskAgent(self.airflow, account.store, None if old else config.history_days)
        is_api_only = old and config.mode == "api-only"
        self.agent = RestAgent(self.airflow, account, old.task, old.airflow) if old and is_api_only else self.task

    @cached_property
    def facts(self) -> EnvironmentFacts:
        return retrying()(self._account.environment, self.name)

    def take_its_time(self, answered_at: datetime) -> None:
        """By REST alone, an answer bears our own time of asking, which would set the clock back a little each time."""
        if self.agent is self.task:
            self._account.clock.set(answered_at)

    def problems(self, dags: Mapping[str, Dag], *, must_be_settled: bool = False) -> list[str]:
        """Why our DAGs could not be relied on here."""
        is_needed = self.agent is self.task or self.task.dag_id == IMPORT_DAG
        found = [
            f"its {part} is not healthy" for part in self.airflow.unhealthy_parts() if is_needed or part != "scheduler"
        ]
        if found and self.side == "new" and self.task.dag_id != IMPORT_DAG:
            found[-1] += ". With `mode: api-only` in the config, a rollback needs only its web server"
        if self.facts.status not in (_SERVING[:1] if must_be_settled else _SERVING):
            found.append(f"it is {self.facts.status}, not AVAILABLE")
        if self.facts.airflow_version.startswith("2.") == self.airflow.is_airflow_3:
            found.append(f"it runs Airflow {self.facts.airflow_version}, so it cannot be the {self.side} side")
        if self.agent is self.task and (problem := kit_problem(dags)):
            found.append(f"{problem.fault}. {problem.remedy.removesuffix('.')}")
        return [f"{self.name}: {problem}." for problem in found]
