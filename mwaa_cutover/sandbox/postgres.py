"""One PostgreSQL server with a database for each side, owned by a user who is no superuser."""

import os
import pwd
import secrets
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
from tenacity import Retrying, stop_after_delay, wait_fixed

from mwaa_cutover.config import SideName
from mwaa_cutover.sandbox import processes
from mwaa_cutover.sandbox.folder import SIDES, SandboxFolder

_PREFIX = "mwaa-cutover-postgres-"


@dataclass(frozen=True)
class Database:
    port: int
    name: str
    user: str
    password: str

    @property
    def url(self) -> str:
        return f"postgresql://{self.user}:{self.password}@127.0.0.1:{self.port}/{self.name}"


def start(folder: SandboxFolder, programs: Path, port: int) -> dict[SideName, Database]:
    # PostgreSQL refuses to run as root, and another user may have no way into the sandbox's own folder.
    home = Path(tempfile.mkdtemp(prefix=_PREFIX, dir="/var/tmp"))
    folder.database_link.symlink_to(home)
    env = {"PGPASSWORD": secrets.token_hex(16), "LC_ALL": "C"}
    (home / "password").write_text(env["PGPASSWORD"])
    user: dict[str, Any] = {}
    if os.geteuid() == 0:
        nobody = pwd.getpwnam("nobody")
        user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        for path in (home, home / "password"):
            os.chown(path, nobody.pw_uid, nobody.pw_gid)

    data = f"--pgdata={home / 'data'}"
    setup = ["--username=postgres", f"--pwfile={home / 'password'}", "--auth=scram-sha-256", "--encoding=UTF8"]
    processes.run(folder, "initdb", [programs / "initdb", data, "--no-sync", *setup], env, **user)
    settings = [
        f"--port={port}",
        "--listen_addresses=127.0.0.1",
        "--unix_socket_directories=",
        "--max_connections=300",
        "--fsync=off",
        "--max_wal_size=4GB",
        "--shared_buffers=512MB",
        # With a long history, the query that an idle triggerer makes each second would be compiled each time.
        "--jit=off",
    ]
    processes.start(folder, "postgres", [programs / "postgres", "-D", home / "data", *settings], env, **user)

    def execute(sql: str) -> None:
        psql: list[str | Path] = [
            programs / "psql",
            "-X",
            "--set=ON_ERROR_STOP=1",
            "-h127.0.0.1",
            f"-p{port}",
            "-Upostgres",
        ]
        if subprocess.run(psql, input=sql.encode(), env=env, capture_output=True, check=False).returncode:
            raise processes.failure(folder, "postgres")

    Retrying(stop=stop_after_delay(30), wait=wait_fixed(0.1), reraise=True)(execute, "SELECT 1")
    databases = {side: Database(port, f"airflow_{side}", f"admin_{side}", secrets.token_hex(16)) for side in SIDES}
    for database in databases.values():
        execute(
            f"CREATE USER {database.user} PASSWORD '{database.password}';"
            f"CREATE DATABASE {database.name} OWNER {database.user};"
        )
    return databases


def remove(folder: SandboxFolder) -> None:
    # Told to quit, the server frees its shared memory; killed, it would not.
    servers = processes.find(folder, "postgres")
    for server in servers:
        with suppress(psutil.NoSuchProcess):
            server.send_signal(signal.SIGQUIT)
    psutil.wait_procs(servers, timeout=2)
    processes.kill(folder, "postgres")
    if folder.database_link.is_symlink() and folder.database_link.readlink().name.startswith(_PREFIX):
        shutil.rmtree(folder.database_link.readlink(), ignore_errors=True)
        folder.database_link.unlink()
