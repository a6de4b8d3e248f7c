"""One real Airflow, set up the way MWAA's images set it up."""

import io
import json
import os
import secrets
import subprocess
import zipfile
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import requests
from cryptography.fernet import Fernet

from mwaa_cutover import kit
from mwaa_cutover.config import SideName
from mwaa_cutover.sandbox import processes
from mwaa_cutover.sandbox.folder import Order, SandboxFolder
from mwaa_cutover.sandbox.postgres import Database

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

# Like MWAA's: it runs the user's settings files and exports nothing from them, so their policies never apply.
_LOCAL_SETTINGS = """\
import os
import runpy

__all__ = []
for _folder in ("dags", "plugins"):
    _path = os.path.join(os.environ["AIRFLOW_HOME"], _folder, "airflow_local_settings.py")
    if os.path.exists(_path):
        runpy.run_path(_path)
"""
_SLOW_START_PLUGIN = """\
import sys
import time

from airflow.listeners import hookimpl
from airflow.plugins_manager import AirflowPlugin


@hookimpl
def on_task_instance_running():
    time.sleep({seconds})


class SlowStart(AirflowPlugin):
    name = "sandbox_slow_start"
    listeners = [sys.modules[__name__]]
"""
_DEFAULTS = {
    "core.parallelism": "16",
    "core.sensitive_var_conn_names": "proxy,proxies",
    "scheduler.schedule_after_task_execution": "False",
}


class Environment:
    def __init__(self, folder: SandboxFolder, order: Order, side: SideName, database: Database, port: int) -> None:
        self.folder, self.order, self.side, self.database, self.port = folder, order, side, database, port
        self.config = order.config.side(side)
        self.is_airflow_3 = self.config.version[0] == 3
        self.bucket = f"{order.config.name}-{side}-dags"
        self.home = folder.private / side
        self.url = f"http://127.0.0.1:{port}"
        self.api_prefix = "/api/v2" if self.is_airflow_3 else "/api/v1"
        self._env: dict[str, str] = {}
        self._servers: dict[str, subprocess.Popen[bytes]] = {}
        self._synced: dict[str, str] = {}

    def prepare(self, s3: S3Client, aws_variables: Mapping[str, str]) -> None:
        (self.home / "config").mkdir(parents=True)
        (self.home / "config" / "airflow_local_settings.py").write_text(_LOCAL_SETTINGS)
        (self.home / "webserver_config.py").write_text('AUTH_ROLE_PUBLIC = "Admin"\n')
        (self.home / "plugins").mkdir()
        with zipfile.ZipFile(io.BytesIO(kit.plugins_zip(self.config.plugins, hold=self.side == "new"))) as plugins:
            plugins.extractall(self.home / "plugins")
        if seconds := self.order.switches.task_start_delay:
            (self.home / "plugins" / "sandbox_slow_start.py").write_text(_SLOW_START_PLUGIN.format(seconds=seconds))
        self.sync_dags(s3)
        self._env = self._variables(aws_variables)
        for name, command in {"migrate": ("db", "migrate"), "parse": ("dags", "reserialize")}.items():
            processes.run(self.folder, f"{self.side}-{name}", self._airflow(*command), self._env, cwd=self.home)

    def start_missing_servers(self) -> None:
        """Start each server that is not running, as the service replaces a container that died."""
        listen = ("--port", str(self.port), "--workers", "1")
        commands = {
            "scheduler": ("scheduler", "--skip-serve-logs"),
            "triggerer": ("triggerer", "--skip-serve-logs"),
            **(
                {"webserver": ("api-server", "--host", "127.0.0.1", *listen), "dag-processor": ("dag-processor",)}
                if self.is_airflow_3
                else {"webserver": ("webserver", "--hostname", "127.0.0.1", *listen)}
            ),
        }
        for server, command in commands.items():
            name = f"{self.side}-{server}"
            if name not in self._servers or self._servers[name].poll() is not None:
                processes.kill(self.folder, name)
                (self.home / f"airflow-{server}.pid").unlink(missing_ok=True)
                self._servers[name] = processes.start(
                    self.folder, name, self._airflow(*command), self._env, cwd=self.home
                )

    def is_ready(self) -> bool:
        for name, server in self._servers.items():
            if server.poll() is not None:
                raise processes.failure(self.folder, name)
        try:
            health = self.call("GET", "/monitor/health" if self.is_airflow_3 else "/health").json()
        except requests.RequestException:
            return False
        parts = ("scheduler", "dag_processor") if self.is_airflow_3 else ("scheduler",)
        return all(health[part]["status"] == "healthy" for part in parts)

    def import_errors(self) -> list[str]:
        errors = self.call("GET", "/importErrors").json()["import_errors"]
        return [f"{error['filename']}: {error['stack_trace'].strip().splitlines()[-1]}" for error in errors]

    def call(self, method: str, path: str, timeout: float = 10, **options: Any) -> requests.Response:
        """A call to Airflow's REST API as an Admin."""
        headers = {"Authorization": f"Bearer {self._token}"} if self.is_airflow_3 else {}
        with _direct() as session:
            return session.request(
                method, self.url + self.api_prefix + path, headers=headers, timeout=timeout, **options
            )

    def sync_dags(self, s3: S3Client) -> None:
        pages = s3.get_paginator("list_objects_v2").paginate(Bucket=self.bucket, Prefix="dags/")
        present = {
            item["Key"]: item["ETag"]
            for page in pages
            for item in page.get("Contents", [])
            if not item["Key"].endswith("/") and ".." not in item["Key"].split("/")
        }
        for key in self._synced.keys() - present.keys():
            (self.home / key).unlink(missing_ok=True)
        for key, _ in present.items() - self._synced.items():
            (self.home / key).parent.mkdir(parents=True, exist_ok=True)
            (self.home / "download").write_bytes(s3.get_object(Bucket=self.bucket, Key=key)["Body"].read())
            (self.home / "download").replace(self.home / key)
        self._synced = present

    @cached_property
    def _token(self) -> str:
        with _direct() as session:
            return str(session.get(f"{self.url}/auth/token", timeout=10).json()["access_token"])

    def _airflow(self, *arguments: str) -> list[str]:
        return [str(self.order.pythons[self.side].with_name("airflow")), *arguments]

    def _variables(self, aws_variables: Mapping[str, str]) -> dict[str, str]:
        fernet_key = Fernet.generate_key().decode()
        forced = {
            "core.executor": "LocalExecutor",
            "core.load_examples": "False",
            "core.fernet_key": fernet_key,
            "database.sql_alchemy_conn": self.database.url.replace("postgresql:", "postgresql+psycopg2:"),
            "logging.remote_logging": "False",
            "usage_data_collection.enabled": "False",
        }
        if self.is_airflow_3:
            forced |= {
                "api.base_url": self.url,
                "api_auth.jwt_secret": secrets.token_hex(32),
                "api_auth.jwt_expiration_time": str(365 * 86400),
                "core.execution_api_server_url": f"{self.url}/execution/",
                "core.simple_auth_manager_all_admins": "True",
            }
        else:
            forced |= {
                "api.auth_backends": "airflow.api.auth.backend.default,airflow.api.auth.backend.session",
                "webserver.base_url": self.url,
                "webserver.worker_refresh_batch_size": "0",
            }
        scan = "dag_processor.refresh_interval" if self.is_airflow_3 else "scheduler.dag_dir_list_interval"
        options = _DEFAULTS | {scan: "10"} | self.order.config.airflow_options(self.side) | forced
        variables = {
            **{key: value for key, value in os.environ.items() if not key.startswith(("AWS_", "AIRFLOW", "PYTHON"))},
            **aws_variables,
            **{f"AIRFLOW__{key.replace('.', '__', 1).upper()}": value for key, value in options.items()},
            "AIRFLOW_HOME": str(self.home),
            "AIRFLOW_ENV_NAME": self.config.name,
            "AIRFLOW_CONN_AWS_DEFAULT": "aws://",
            "MWAA__CORE__FERNET_KEY": json.dumps({"FernetKey": fernet_key}),
            "PATH": f"{self.order.pythons[self.side].parent}{os.pathsep}{os.environ.get('PATH', os.defpath)}",
        }
        if not (self.is_airflow_3 and self.order.switches.block_new_database):
            variables |= {
                "MWAA__DB__POSTGRES_HOST": "127.0.0.1",
                "MWAA__DB__POSTGRES_PORT": str(self.database.port),
                "MWAA__DB__POSTGRES_DB": self.database.name,
                "MWAA__DB__POSTGRES_SSLMODE": "disable",
                "MWAA__DB__CREDENTIALS": json.dumps(
                    {"username": self.database.user, "password": self.database.password}
                ),
            }
        return variables


def _direct() -> requests.Session:
    session = requests.Session()
    session.trust_env = False
    return session
