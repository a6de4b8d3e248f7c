"""The two routes to an environment's REST API. Each makes one attempt at one call."""

import threading
import time
from collections import deque
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import quote

from botocore.exceptions import ClientError
lazy import requests

from mwaa_cutover.errors import CutoverError
from mwaa_cutover.waiting import pause

if TYPE_CHECKING:
    from mypy_boto3_mwaa import MWAAClient

MAX_INVOKE_PATH = 64
_INVOKES_PER_SECOND = 10
# A little over, because calls do not arrive as evenly as they leave.
_SECOND = 1.08
_WEB_TIMEOUT = (5, 15)

Method = Literal["GET", "POST", "PATCH", "PUT", "DELETE"]


@dataclass(frozen=True)
class Call:
    method: Method
    path: str
    query: dict[str, Any] | None = None
    body: Any = None
    # It sends or reads a conf, an XCom or an event's extra. InvokeRestApi drops their nulls, and may refuse a conf.
    has_user_data: bool = False


class AirflowError(CutoverError):
    """Airflow, or the web server before it, did not do what was asked. Status 0 means that nothing answered."""

    def __init__(self, environment: str, call: Call, status: int, answer: Any) -> None:
        detail = answer.get("detail") or answer.get("title") if isinstance(answer, dict) else answer
        if isinstance(detail, list):  # beside each message is the input, which may be a secret
            detail = "; ".join(str(item.get("msg")) for item in detail if isinstance(item, dict))
        said = f"answered {status} to" if status else "did not answer"
        super().__init__(f"{environment} {said} {call.method} {call.path}: {str(detail)[:200]}")
        self.status = status


class InvokeRestApi:
    def __init__(self, mwaa: MWAAClient, environment: str) -> None:
        self._mwaa, self._environment = mwaa, environment
        self._turns: deque[float] = deque([-1.0] * _INVOKES_PER_SECOND, maxlen=_INVOKES_PER_SECOND)
        self._lock = threading.Lock()

    def wait_turn(self) -> None:
        with self._lock:
            self._turns.append(turn := max(time.monotonic(), self._turns[0] + _SECOND))
        pause(max(0, turn - time.monotonic()))

    def wait_for_full_allowance(self) -> None:
        pause(max(0, self._turns[-1] + _SECOND - time.monotonic()))

    def send(self, call: Call) -> Any:
        extras = {name: value for name, value in {"QueryParameters": call.query, "Body": call.body}.items() if value}
        try:
            answer = self._mwaa.invoke_rest_api(Name=self._environment, Path=call.path, Method=call.method, **extras)
        except ClientError as error:
            wrapped: Any = error.response
            status = wrapped.get("RestApiStatusCode") or 0
            if wrapped["Error"].get("Code") == "RestApiServerException":
                # Whatever status it has, or none, the call may have taken effect.
                raise AirflowError(
                    self._environment, call, status if status >= 500 else 0, wrapped.get("RestApiResponse")
                ) from None
            if status:
                raise AirflowError(self._environment, call, status, wrapped.get("RestApiResponse")) from None
            raise
        return _with_nulls(answer.get("RestApiResponse"))


class _Fields(dict[str, Any]):
    def __missing__(self, key: str) -> None:
        return None


def _with_nulls(answer: Any) -> Any:
    """InvokeRestApi leaves out each field whose value is null."""
    if isinstance(answer, dict):
        return _Fields({key: _with_nulls(value) for key, value in answer.items()})
    return [_with_nulls(item) for item in answer] if isinstance(answer, list) else answer


class WebLogin:
    def __init__(self, mwaa: MWAAClient, environment: str, *, is_airflow_3: bool, ca_bundle: str | None) -> None:
        self._mwaa, self._environment, self._is_airflow_3 = mwaa, environment, is_airflow_3
        self._verify = ca_bundle or True
        self._login: tuple[str, requests.Session] | None = None
        self._lock = threading.Lock()

    def wait_turn(self) -> None:
        pass

    def send(self, call: Call) -> Any:

        try:
            base, session = self._logged_in(call)
            answer = session.request(
                call.method,
                base + quote(call.path, safe="/~"),
                params=call.query,
                json=call.body,
                timeout=_WEB_TIMEOUT,
                verify=self._verify,
                allow_redirects=False,
            )
        except requests.RequestException as error:
            raise AirflowError(self._environment, call, 0, type(error).__name__) from None
        content = (
            answer.json() if answer.content and "json" in answer.headers.get("Content-Type", "") else answer.reason
        )
        if answer.status_code in (302, 401):
            self._login = None  # the session ran out; the next attempt logs in again
            raise AirflowError(self._environment, call, 0, "the web session has ended")
        if answer.status_code >= 300:
            raise AirflowError(self._environment, call, answer.status_code, content)
        return content

    def _logged_in(self, call: Call) -> tuple[str, requests.Session]:

        with self._lock:
            if self._login:
                return self._login
            token = self._mwaa.create_web_login_token(Name=self._environment)
            host, session = f"https://{token['WebServerHostname']}", requests.Session()
            path = "/pluginsv2/aws_mwaa/login" if self._is_airflow_3 else "/aws_mwaa/login"
            answer = session.post(host + path, {"token": token["WebToken"]}, timeout=_WEB_TIMEOUT, verify=self._verify)
            cookies = {cookie.name: cookie.value for cookie in session.cookies}
            if not answer.ok or ("_token" if self._is_airflow_3 else "session") not in cookies:
                # Not under its own status: a 404 would pass for Airflow's answer to the call.
                status = answer.status_code if answer.status_code in (429, *range(500, 600)) else 401
                raise AirflowError(self._environment, call, status, f"the login gave {answer.status_code}, no session")
            if self._is_airflow_3:
                session.headers["Authorization"] = f"Bearer {cookies['_token']}"
            self._login = (host + ("/api/v2" if self._is_airflow_3 else "/api/v1"), session)
            return self._login
