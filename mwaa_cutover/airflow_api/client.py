"""The calls that a cutover makes to Airflow. Every write can be repeated, so each is retried when in doubt."""

import logging
import re
from collections.abc import Callable
from typing import Any

from botocore.exceptions import ClientError, ConnectionError, HTTPClientError
from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_random_exponential

from mwaa_cutover.airflow_api.transports import MAX_INVOKE_PATH, AirflowError, Call, InvokeRestApi, WebLogin
from mwaa_cutover.aws.account import Account
from mwaa_cutover.config.schema import Transport
from mwaa_cutover.model.records import Dag
from mwaa_cutover.waiting import in_parallel, pause

log = logging.getLogger(__name__)

PAGE_ROWS = 100
RETRY_SECONDS = 45


def _is_throttled(error: BaseException) -> bool:
    if isinstance(error, ClientError):
        # MWAA does not document its throttling error, so any usual form of one counts.
        status, code = error.response["ResponseMetadata"]["HTTPStatusCode"], error.response["Error"].get("Code", "")
        return status == 429 or any(word in code for word in ("Throttl", "TooMany", "LimitExceeded"))
    return isinstance(error, AirflowError) and error.status == 429


def _is_unanswered(error: BaseException) -> bool:
    """Such a call may have taken effect, or may yet."""
    if isinstance(error, AirflowError):
        return error.status == 0 or error.status >= 500
    if isinstance(error, ClientError):
        return error.response["ResponseMetadata"]["HTTPStatusCode"] >= 500
    return isinstance(error, ConnectionError | HTTPClientError)


def retrying(seconds: float = RETRY_SECONDS) -> Retrying:
    return Retrying(
        retry=retry_if_exception(_is_throttled) | retry_if_exception(_is_unanswered),
        wait=wait_random_exponential(multiplier=0.2, max=3),
        stop=stop_after_delay(seconds),
        sleep=pause,
        before_sleep=lambda state: log.debug("Attempt %d was throttled or not answered", state.attempt_number),
        reraise=True,
    )


class Airflow:
    def __init__(
        self,
        account: Account,
        name: str,
        *,
        is_airflow_3: bool,
        transport: Transport,
        before_write: Callable[[], None] | None = None,
    ) -> None:
        """`before_write` is called just before each attempt at a change, and stops it by raising."""
        self.name, self.is_airflow_3, self._transport = name, is_airflow_3, transport
        self._invoke = InvokeRestApi(account.mwaa, name)
        self._web = WebLogin(account.mwaa, name, is_airflow_3=is_airflow_3, ca_bundle=account.ca_bundle)
        self._before_write = before_write
        # A call that timed out may still take effect, even after the opposite one.
        self.pauses_in_doubt: set[str] = set()
        self.unpauses_in_doubt: set[str] = set()

    def dags(self, retry_seconds: float = RETRY_SECONDS, *, with_stale: bool = False) -> dict[str, Dag]:
        """The DAGs whose files are present. Only Airflow 3 takes `with_stale`."""
        query: dict[str, Any] = {"order_by": "dag_id"} | ({"exclude_stale": "false"} if with_stale else {})
        return {
            found["dag_id"]: Dag(
                found["dag_id"],
                bool(found["is_paused"]),
                bool(found.get("has_import_errors")),
                tuple(tag["name"] for tag in found["tags"] or ()),
                tuple(found["owners"]),
                found.get("description") or "",
                bool(found.get("is_stale")),
            )
            for found in self.pages("/dags", "dags", retry_seconds, **query)
        }

    def is_paused(self, dag_id: str, retry_seconds: float = RETRY_SECONDS) -> bool:
        """From the list, because MWAA may answer `GET /dags/<id>` from a cache."""
        listed = self.pages("/dags", "dags", retry_seconds, dag_id_pattern=dag_id, order_by="dag_id")
        return all(found["is_paused"] for found in listed if found["dag_id"] == dag_id)

    def set_paused(self, dag_id: str, paused: bool) -> None:
        # One DAG a call: the bulk route matches substrings, and would hit other DAGs.
        def attempt() -> None:
            try:
                self._attempt(Call("PATCH", f"/dags/{dag_id}", {"update_mask": "is_paused"}, {"is_paused": paused}))
            except Exception as error:
                if _is_unanswered(error):
                    (self.pauses_in_doubt if paused else self.unpauses_in_doubt).add(dag_id)
                raise

        retrying()(attempt)

    def trigger(self, dag_id: str, run_id: str, conf: dict[str, Any] | None = None) -> None:
        body = (
            {"dag_run_id": run_id}
            | ({"conf": conf} if conf else {})
            | ({"logical_date": None} if self.is_airflow_3 else {})
        )
        # A conflict means that an earlier attempt got through.
        self.call_unless(409, Call("POST", f"/dags/{dag_id}/dagRuns", body=body, has_user_data=bool(conf)))

    def run_state(self, dag_id: str, run_id: str) -> str:
        """One attempt only, for callers that poll."""
        return str(self._attempt(Call("GET", f"/dags/{dag_id}/dagRuns/{run_id}"))["state"])

    def unhealthy_parts(self, retry_seconds: float = RETRY_SECONDS) -> list[str]:
        health = self.call(Call("GET", "/monitor/health" if self.is_airflow_3 else "/health"), retry_seconds)
        return [part for part in ("metadatabase", "scheduler") if health[part]["status"] != "healthy"]

    def has_dag_processor(self) -> bool:
        """Of Airflow 3."""
        return bool((self.call(Call("GET", "/monitor/health")).get("dag_processor") or {}).get("status") == "healthy")

    def wait_for_full_allowance(self) -> None:
        """Until the rate limit would let a second's worth of calls through at once."""
        self._invoke.wait_for_full_allowance()

    def pages(
        self, path: str, key: str, retry_seconds: float = RETRY_SECONDS, *, has_user_data: bool = False, **query: Any
    ) -> list[Any]:
        def page(offset: int) -> Any:
            paging = {"limit": PAGE_ROWS, "offset": offset}
            return self.call(Call("GET", path, query | paging, has_user_data=has_user_data), retry_seconds)

        first = page(0)
        # The server may allow fewer rows a page than we ask for.
        size = len(first[key])
        rest = in_parallel(page, range(size, first["total_entries"], size)) if size else []
        return [row for answer in (first, *rest) for row in answer[key]]

    def call(self, call: Call, retry_seconds: float = RETRY_SECONDS) -> Any:
        return retrying(retry_seconds)(self._attempt, call)

    def call_unless(self, harmless_status: int, call: Call, retry_seconds: float = RETRY_SECONDS) -> Any:
        try:
            return self.call(call, retry_seconds)
        except AirflowError as error:
            if error.status != harmless_status:
                raise
            return None

    def _attempt(self, call: Call) -> Any:
        use_web = self._transport == "web-login" or (self._transport == "auto" and len(call.path) > MAX_INVOKE_PATH)
        # AWS does not say whether InvokeRestApi escapes a path, and `/variables/a?b` must never reach `a`.
        use_web = use_web or call.has_user_data or bool(re.search(r"[?#%\s]", call.path))
        route = self._web if use_web else self._invoke
        route.wait_turn()
        if self._before_write and call.method != "GET":
            self._before_write()
        # Neither the query nor the body, which may hold secrets.
        log.debug("%s: %s %s, by %s", self.name, call.method, call.path, type(route).__name__)
        try:
            return route.send(call)
        except ClientError as error:
            # A private web server, or Identity Center, closes InvokeRestApi but leaves the web login.
            if (
                use_web
                or self._transport == "invoke-rest-api"
                or error.response["Error"]["Code"] != "AccessDeniedException"
            ):
                raise
            try:
                answer = self._web.send(call)
            except ClientError:
                raise error from None
            except AirflowError as second:
                if second.status == 0:
                    raise AirflowError(
                        self.name, call, 0, "InvokeRestApi was denied, and the web login failed"
                    ) from None
                raise
            self._transport = "web-login"
            return answer
