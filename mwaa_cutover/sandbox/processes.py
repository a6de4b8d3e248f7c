"""Start processes so that they, and all they start, can be found and ended later by anyone."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from mwaa_cutover.errors import CutoverError
from mwaa_cutover.sandbox.folder import SandboxFolder

SUPERVISOR = "supervisor"


def start(
    folder: SandboxFolder, name: str, command: Sequence[str | Path], env: Mapping[str, str], **options: Any
) -> subprocess.Popen[bytes]:
    """Each gets a session of its own, which its descendants keep even after it has died."""
    options.setdefault("cwd", "/")
    options.setdefault("stdin", subprocess.DEVNULL)
    with folder.log(name).open("ab") as log:
        process = subprocess.Popen(command, env=env, stdout=log, stderr=log, start_new_session=True, **options)
    with folder.processes.open("a") as record:
        record.write(f"{name} {process.pid} {psutil.Process(process.pid).create_time()}\n")
    return process


def run(
    folder: SandboxFolder, name: str, command: Sequence[str | Path], env: Mapping[str, str], **options: Any
) -> None:
    if start(folder, name, command, env, **options).wait():
        raise failure(folder, name)


def failure(folder: SandboxFolder, name: str) -> CutoverError:
    ending = "\n".join(folder.log(name).read_text(errors="replace").splitlines()[-12:])
    return CutoverError(f"The sandbox's {name} failed. The end of {folder.log(name)}:\n{ending}")


def find(folder: SandboxFolder, name: str = "") -> list[psutil.Process]:
    """The live processes that belong to the sandbox, or to those of its parts whose name starts with `name`."""
    lines = folder.processes.read_text().splitlines() if folder.processes.exists() else []
    sessions = {
        int(pid)
        for part, pid, born in map(str.split, lines)
        if part.startswith(name) and not _is_reused(int(pid), float(born))
    }
    found: set[psutil.Process] = set()
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if os.getsid(process.pid) in sessions:
                found.add(process)
                found.update(process.children(recursive=True) if name != SUPERVISOR else ())
    return [process for process in found if process.pid != os.getpid() and _is_alive(process)]


def kill(folder: SandboxFolder, name: str = "") -> None:
    # Freezing first keeps a parent from starting a child that we would not see.
    frozen: set[psutil.Process] = set()
    while fresh := set(find(folder, name)) - frozen:
        for process in fresh:
            with suppress(psutil.NoSuchProcess):
                process.suspend()
        frozen |= fresh
    for process in frozen:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    while any(map(_is_alive, frozen)):
        psutil.wait_procs(frozen, timeout=0.05)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _is_reused(pid: int, born: float) -> bool:
    try:
        return abs(psutil.Process(pid).create_time() - born) > 2
    except psutil.NoSuchProcess:
        return born < psutil.boot_time()
