"""What every MWAA side does in the same way, through MWAA's API and Airflow's."""

from collections.abc import Iterable
from functools import cached_property

from mwaa_cutover.airflow_api.client import RETRY_SECONDS, Airflow, retrying
from mwaa_cutover.airflow_api.transports import MAX_INVOKE_PATH, AirflowError, Call
from mwaa_cutover.aws.account import Account, EnvironmentFacts
from mwaa_cutover.aws.errors import SERVICE_ERRORS
from mwaa_cutover.config import Config, SideName
from mwaa_cutover.errors import DagGoneError
from mwaa_cutover.model.records import Dag
from mwaa_cutover.sides.side import Session

# DAGs go on running in these states. An update may take 12 hours, and a bad one is a reason to go back.
_SERVING = ("AVAILABLE", "UPDATING", "UPDATE_FAILED", "MAINTENANCE")


class Environment:
    def __init__(self, account: Account, config: Config, which: SideName, session: Session) -> None:
        self.which, self.name = which, config.side(which).name
        self._account, self._session, self._is_target = account, session, session.target == which
        self.api = Airflow(
            account,
            self.name,
            is_airflow_3=which == "new",
            transport=config.transport,
            before_write=session.lease.check if session.lease else None,
        )

    @cached_property
    def facts(self) -> EnvironmentFacts:
        return retrying()(self._account.environment, self.name)

    def unhealthy_parts(self, retry_seconds: float = RETRY_SECONDS) -> list[str]:
        return self.api.unhealthy_parts(retry_seconds)

    def why_cannot_pause(self, dag_id: str) -> str | None:
        if len(f"/dags/{dag_id}") > MAX_INVOKE_PATH:
            try:
                self.api.call_unless(404, Call("GET", f"/dags/{dag_id}"), retry_seconds=5)
            except SERVICE_ERRORS as error:
                return f"its id is too long for InvokeRestApi, so it needs the web login, and that failed: {error}"
        return None

    def wait_for_rate_limit(self) -> None:
        self.api.wait_for_full_allowance()

    def dags(self, retry_seconds: float = RETRY_SECONDS) -> dict[str, Dag]:
        return self.api.dags(retry_seconds, with_stale=self._session.is_going_back and self.which == "new")

    def set_paused(self, dag_id: str, paused: bool) -> None:
        try:
            self.api.set_paused(dag_id, paused)
        except AirflowError as error:
            if error.status == 404:
                raise DagGoneError(f"{dag_id} has been deleted on {self.name}.") from None
            raise

    def rerun_failed_tasks(self, dag_id: str, run_id: str) -> None:
        body = {"dag_run_id": run_id, "only_failed": True, "reset_dag_runs": True, "dry_run": False}
        self.api.call(Call("POST", f"/dags/{dag_id}/clearTaskInstances", body=body))

    def may_yet_become(self, dag_id: str, *, paused: bool) -> bool:
        return dag_id in (self.api.pauses_in_doubt if paused else self.api.unpauses_in_doubt)

    def _problems(self, own: Iterable[str], *, must_be_available: bool) -> list[str]:
        """`own` are those that only one way of reaching the environment has."""
        found = list(own)
        is_serving = self.facts.status in (_SERVING[:1] if must_be_available else _SERVING)
        # A rollback judges a side only by what answers.
        if not (is_serving or self._session.is_going_back):
            found.append(f"it is {self.facts.status}, not AVAILABLE")
        if self.facts.airflow_version.startswith("2.") == self.api.is_airflow_3:
            found.append(f"it runs Airflow {self.facts.airflow_version}, so it cannot be the {self.which} side")
        return [f"{self.name}: {problem}." for problem in found]
