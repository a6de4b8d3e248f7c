"""What the checks look at. Each part is fetched by the first check that needs it, so a failure lands on that check."""

from functools import cached_property
from typing import Any

from mwaa_cutover.airflow_api.client import Airflow, retrying
from mwaa_cutover.aws.account import Account, EnvironmentFacts
from mwaa_cutover.bundle.messages import EXPORT_DAG
from mwaa_cutover.config import Config, SideName
from mwaa_cutover.config.schema import Transport
from mwaa_cutover.model.records import Dag
from mwaa_cutover.sides.mwaa.standby import Standby

# Long enough for a throttled call to get through, and short enough that a closed route is soon reported.
RETRY_SECONDS = 6
_ANSWER_SECONDS = 60


class Installation:
    def __init__(self, config: Config, start_seconds: float) -> None:
        self.config, self.start_seconds = config, start_seconds
        self.old, self.new = LiveSide(self, "old"), LiveSide(self, "new")

    @cached_property
    def account(self) -> Account:
        return Account(self.config)


class LiveSide:
    def __init__(self, installation: Installation, side: SideName) -> None:
        self.installation, self.side, self.config = installation, side, installation.config.side(side)
        self.open_routes: dict[Transport, Airflow] = {}
        self._task: Standby | None = None

    @property
    def is_api_only(self) -> bool:
        return self.side == "new" and self.installation.config.mode == "api-only"

    @cached_property
    def facts(self) -> EnvironmentFacts:
        return retrying(RETRY_SECONDS)(self.installation.account.environment, self.config.name)

    def open_route(self, transport: Transport) -> None:
        account = self.installation.account
        airflow = Airflow(account, self.config.name, is_airflow_3=self.side == "new", transport=transport)
        airflow.pages("/pools", "pools", RETRY_SECONDS)
        self.open_routes[transport] = airflow

    @property
    def airflow(self) -> Airflow:
        """By the route that the config names, or else by one that works."""
        return self.open_routes.get(self.installation.config.transport) or next(iter(self.open_routes.values()))

    @cached_property
    def dags(self) -> dict[str, Dag]:
        return self.airflow.dags()

    def start_task(self) -> None:
        self._task = Standby(self.airflow, self.installation.account.store, EXPORT_DAG)
        self._task.start(self.installation.start_seconds, None, is_checkup=True)

    @property
    def task(self) -> Standby:
        assert self._task, "a check that asks the task needs the check that starts it"
        return self._task

    def ask(self, operation: str, **arguments: Any) -> Any:
        return self.task.ask(operation, arguments, _ANSWER_SECONDS)

    def dismiss(self) -> None:
        if self._task:
            self._task.stop()
