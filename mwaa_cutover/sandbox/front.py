"""The MWAA API, with the service's limits, in front of the two local Airflows."""

import json
import re
import secrets
import threading
import time
from collections import deque
from collections.abc import Mapping
from typing import Any

import requests
from flask import Flask, Response, abort, request

from mwaa_cutover.sandbox.environment import Environment
from mwaa_cutover.sandbox.folder import ACCOUNT

REQUESTS_PER_SECOND = 10
TIMEOUT_SECONDS = 10
MAX_RESPONSE_BYTES = 6 * 1024 * 1024
MAX_PATH_LENGTH = 64
MAX_PAGE_ROWS = 100
TOKEN_SECONDS = 60
STALE_SECONDS = 5
METHODS = ["GET", "PUT", "POST", "PATCH", "DELETE"]


class Throttle:
    def __init__(self) -> None:
        self._recent: deque[float] = deque(maxlen=REQUESTS_PER_SECOND)
        self._lock = threading.Lock()

    def admits(self) -> bool:
        with self._lock:
            now = time.monotonic()
            if len(self._recent) == REQUESTS_PER_SECOND and now - self._recent[0] < 1:
                return False
            self._recent.append(now)
            return True


class WebServer:
    """What MWAA puts at an environment's host name: a login by token, then Airflow's API."""

    def __init__(self, environment: Environment) -> None:
        self.environment = environment
        self.hostname = ""
        self._tokens: dict[str, float] = {}
        self._sessions: set[str] = set()
        self.app = Flask(__name__)
        login = "/pluginsv2/aws_mwaa/login" if environment.is_airflow_3 else "/aws_mwaa/login"
        self.app.add_url_rule(login, view_func=self._login, methods=["POST"])
        self.app.add_url_rule(f"{environment.api_prefix}/<path:path>", view_func=self._forward, methods=METHODS)

    def issue_token(self) -> str:
        token = secrets.token_urlsafe()
        self._tokens[token] = time.monotonic() + TOKEN_SECONDS
        return token

    def _login(self) -> Response:
        if self._tokens.pop(request.form.get("token", ""), 0) < time.monotonic():
            abort(401)
        self._sessions.add(session := secrets.token_urlsafe())
        response = Response()
        response.set_cookie("_token" if self.environment.is_airflow_3 else "session", session, secure=True)
        return response

    def _forward(self, path: str) -> Response:
        bearer = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if (bearer if self.environment.is_airflow_3 else request.cookies.get("session")) not in self._sessions:
            abort(401)
        raw_path = request.environ["RAW_URI"].partition("?")[0].removeprefix(self.environment.api_prefix)
        query, body = request.args.to_dict(flat=False), request.get_json(silent=True)
        try:
            answer = self.environment.call(request.method, raw_path, timeout=60, params=query, json=body)
        except requests.RequestException:
            abort(502)
        return Response(answer.content, answer.status_code, content_type=answer.headers.get("Content-Type"))


def create_front(webservers: Mapping[str, WebServer]) -> Flask:
    app = Flask(__name__)
    created_at = time.time()
    throttles = {name: Throttle() for name in webservers}
    cached: dict[tuple[str, str], tuple[float, Response]] = {}

    def find(name: str) -> WebServer:
        if name not in webservers:
            abort(_error(404, "ResourceNotFoundException", message=f"Environment {name} not found"))
        return webservers[name]

    @app.get("/environments")
    def list_environments() -> dict[str, Any]:
        return {"Environments": list(webservers)}

    @app.get("/environments/<name>")
    def get_environment(name: str) -> dict[str, Any]:
        environment = find(name).environment
        config, side = environment.order.config, environment.config
        servers = 1 if side.environment_class == "mw1.micro" else 2
        task_logs = f"arn:aws:logs:{config.region}:{ACCOUNT}:log-group:airflow-{name}-Task"
        return {
            "Environment": {
                "Name": name,
                "Status": "AVAILABLE",
                "Arn": f"arn:aws:airflow:{config.region}:{ACCOUNT}:environment/{name}",
                "CreatedAt": created_at,
                "AirflowVersion": side.airflow_version,
                "AirflowConfigurationOptions": config.airflow_options(environment.side),
                "EnvironmentClass": side.environment_class,
                "MinWorkers": side.min_workers or 1,
                "Schedulers": side.schedulers or servers,
                "MinWebservers": side.min_webservers or servers,
                "LoggingConfiguration": {"TaskLogs": {"Enabled": True, "CloudWatchLogGroupArn": task_logs}},
                "NetworkConfiguration": {
                    "SubnetIds": config.network.subnet_ids or ["subnet-0000000a", "subnet-0000000b"],
                    "SecurityGroupIds": config.network.security_group_ids or ["sg-0000000a"],
                },
                "ExecutionRoleArn": f"arn:aws:iam::{ACCOUNT}:role/{name}",
                "SourceBucketArn": f"arn:aws:s3:::{environment.bucket}",
                "DagS3Path": "dags",
                "WebserverAccessMode": side.webserver_access,
                "WebserverUrl": find(name).hostname,
            }
        }

    @app.post("/webtoken/<name>")
    def create_web_login_token(name: str) -> dict[str, Any]:
        return {"WebToken": find(name).issue_token(), "WebServerHostname": find(name).hostname}

    @app.post("/restapi/<name>")
    def invoke_rest_api(name: str) -> Response:
        environment, call = find(name).environment, request.get_json(force=True)
        if not throttles[name].admits():
            return _error(429, "ThrottlingException", message="Rate exceeded")
        if len(call["Path"]) > MAX_PATH_LENGTH or not call["Path"].startswith("/") or call["Method"] not in METHODS:
            message = (
                f"Path must start with / and have at most {MAX_PATH_LENGTH} characters; Method is one of {METHODS}"
            )
            return _error(400, "ValidationException", message=message)
        if not environment.order.switches.worst_case_api:
            return _invoke(environment, call)
        # What AWS's notes say of the service, or leave open, and no one has confirmed.
        is_trigger = call["Method"] == "POST" and call["Path"].endswith("/dagRuns")
        if is_trigger and environment.is_airflow_3 and "conf" in call.get("Body", {}):
            return _wrapped(422, {"detail": "conf is not accepted"})
        if call["Method"] == "GET" and re.fullmatch(r"/dags/[^/]+(/details)?", call["Path"]):
            if cached.get(key := (name, call["Path"]), (0, None))[0] < time.monotonic():
                cached[key] = time.monotonic() + STALE_SECONDS, _invoke(environment, call)
            return cached[key][1]
        answer = _invoke(environment, call)
        is_server_error = answer.headers.get("x-amzn-ErrorType") == "RestApiServerException"
        return _error(400, "RestApiServerException") if is_server_error else answer

    return app


def _invoke(environment: Environment, call: dict[str, Any]) -> Response:
    query, body = _capped(call.get("QueryParameters"), "limit"), _capped(call.get("Body"), "page_limit")
    try:
        answer = environment.call(call["Method"], call["Path"], TIMEOUT_SECONDS, params=query, json=body)
    except requests.RequestException as error:
        return _wrapped(504 if isinstance(error, requests.Timeout) else 502, "The web server did not answer")
    if len(answer.content) > MAX_RESPONSE_BYTES:
        return _wrapped(502, "The response is larger than 6 MB")
    is_json = answer.content and "json" in answer.headers.get("Content-Type", "")
    return _wrapped(answer.status_code, answer.json(object_hook=_without_nulls) if is_json else answer.text)


def _without_nulls(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value is not None}


def _capped(arguments: Any, key: str) -> Any:
    if isinstance(arguments, dict) and str(arguments.get(key)).isdigit():
        return arguments | {key: min(int(arguments[key]), MAX_PAGE_ROWS)}
    return arguments


def _wrapped(status: int, answer: Any) -> Response:
    fields = {"RestApiStatusCode": status, "RestApiResponse": answer}
    if status < 400:
        return Response(json.dumps(fields), content_type="application/json")
    return _error(400, "RestApiClientException" if status < 500 else "RestApiServerException", **fields)


def _error(status: int, kind: str, **fields: Any) -> Response:
    return Response(json.dumps(fields), status, {"x-amzn-ErrorType": kind}, content_type="application/json")
