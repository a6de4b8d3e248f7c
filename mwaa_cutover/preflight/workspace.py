"""A scratch Airflow home for one side, and the probe that runs in it."""

import io
import json
import os
import re
import signal
import subprocess
import time
import zipfile
from collections.abc import Callable, Collection, Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from mwaa_cutover import kit
from mwaa_cutover.errors import CutoverError
from mwaa_cutover.preflight.probe.facts import DagFacts, Failure, FileFacts, Setup
from mwaa_cutover.preflight.subject import Subject, Tree, files_of, read
from mwaa_cutover.waiting import pause

START_SECONDS = 180
GRACE_SECONDS = 10
_PROBE = Path(__file__).parent / "probe"
_START = """
import importlib.util, sys
spec = importlib.util.spec_from_file_location("mwaa_cutover_probe", sys.argv.pop())
sys.modules[spec.name] = importlib.util.module_from_spec(spec)
importlib.import_module("mwaa_cutover_probe.main").main()
"""
# Of the caller's environment only these get through, so that DAG files find no credentials.
_INHERITED = ("PATH", "LANG", "LC_ALL", "LD_LIBRARY_PATH")
# Options that would make a parse reach for a service.
_NOT_APPLIED = re.compile(
    r"(secrets|database|logging|metrics|traces|sentry|lineage|openlineage|celery\w*|workers|api|api_auth)\..*"
    r"|core\.(executor|xcom_backend|auth_manager|fernet_key|sql_alchemy\w+|\w+_folder|remote_\w+)|.*_(cmd|secret)"
)


@dataclass(frozen=True)
class Parse:
    setup: Setup
    files: dict[str, FileFacts]

    @cached_property
    def dags(self) -> dict[str, DagFacts]:
        """A file that imports another yields its DAGs too; the file that makes a DAG comes first."""
        dags = [dag for file in self.files.values() for dag in file.dags]
        dags.sort(key=lambda dag: dag.sites[-1].file == dag.file)
        return dict(sorted({dag.dag_id: dag for dag in dags}.items()))


class Workspace:
    def __init__(self, home: Path, subject: Subject, tree: Tree) -> None:
        self.home, self.dags, self.tree, self._subject = home, home / "dags", tree, subject
        self.dags.mkdir(parents=True)
        if tree.dags:
            copy_tree(tree.dags, self.dags)
        (home / "plugins").mkdir()
        with zipfile.ZipFile(io.BytesIO(kit.plugins_zip(tree.plugins, hold=False))) as plugins:
            plugins.extractall(home / "plugins")

    def parse(self, python: Path, names: Collection[str], on_file: Callable[[int, int], None]) -> Parse:
        """`names` are dotted paths whose import is tried. A file that hangs or ends the probe is passed over."""
        setup: Setup | None = None
        files: dict[str, FileFacts] = {}
        while setup is None or len(files) < len(setup.files):
            order = {
                "major": self.tree.version[0],
                "names": sorted(names),
                "files": setup and [file for file in setup.files if file not in files],
                "variables": self._subject.variables,
            }
            (self.home / "order.json").write_text(json.dumps(order))
            current = None
            with closing(self._reports(python)) as reports:
                for kind, content in reports:
                    if kind == "setup":
                        setup = setup or _SETUP.validate_python(content)
                    elif kind == "begin":
                        current = content
                    elif kind == "file" and setup:
                        files[content["file"]], current = _FILE.validate_python(content), None
                        on_file(len(files), len(setup.files))
                    elif kind == "lost" and current:
                        files[current] = FileFacts(current, failure=Failure(content, []), is_stuck=True)
                    elif kind == "lost":
                        said = (self.home / "errors.log").read_text(errors="replace").strip().splitlines()[-1:]
                        raise CutoverError(f"Airflow {self.tree.version} did not start: {content}. {''.join(said)}")
        return Parse(setup, files)

    def _reports(self, python: Path) -> Generator[tuple[str, Any]]:
        log = self.home / "facts.jsonl"
        log.write_text("")
        with (self.home / "errors.log").open("w") as errors, log.open() as facts:
            process = subprocess.Popen(
                [python, "-P", "-B", "-c", _START, _PROBE / "__init__.py"],
                env=self._environment(),
                cwd=self.home,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=errors,
                start_new_session=True,
            )
            try:
                yield from self._follow(process, facts)
            finally:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()

    def _follow(self, process: subprocess.Popen[bytes], facts: io.TextIOBase) -> Iterator[tuple[str, Any]]:
        patience, heard_at, line = float(START_SECONDS), time.monotonic(), ""
        while True:
            has_ended = process.poll() is not None
            line += facts.readline()
            if line.endswith("\n"):
                kind, content = json.loads(line)
                if kind == "end":
                    return
                yield kind, content
                patience, heard_at, line = self._import_timeout + GRACE_SECONDS, time.monotonic(), ""
            elif has_ended:
                yield "lost", f"the process ended with status {process.returncode}"
                return
            elif time.monotonic() - heard_at > patience:
                yield "lost", f"it was still running after {patience:.0f} s"
                return
            else:
                pause(0.05)

    @cached_property
    def _import_timeout(self) -> float:
        with suppress(ValueError):
            if (seconds := float(self.tree.options.get("core.dagbag_import_timeout", 30))) > 0:
                return seconds
        return START_SECONDS

    def _environment(self) -> dict[str, str]:
        options = {key: value for key, value in self.tree.options.items() if not _NOT_APPLIED.fullmatch(key)} | {
            "core.load_examples": "False",
            "core.dagbag_import_error_tracebacks": "True",
            "core.dagbag_import_error_traceback_depth": "200",
            "database.sql_alchemy_conn": f"sqlite:///{self.home}/airflow.db",
        }
        given = {
            name: value
            for name, value in self.tree.environment.items()
            if not (name.startswith("AIRFLOW__") and _NOT_APPLIED.fullmatch(name[9:].lower().replace("__", ".", 1)))
        }
        return {
            **{name: os.environ[name] for name in _INHERITED if name in os.environ},
            "AIRFLOW_ENV_NAME": "check",
            **given,
            **{f"AIRFLOW__{key.replace('.', '__', 1).upper()}": value for key, value in options.items()},
            **dict.fromkeys(("AIRFLOW_HOME", "HOME", "TMPDIR"), str(self.home)),
            **dict.fromkeys(("AWS_REGION", "AWS_DEFAULT_REGION"), self._subject.region),
            "AWS_EC2_METADATA_DISABLED": "true",
            "PYTHONHASHSEED": "0",
            "PYTHONUTF8": "1",
            "TZ": "UTC",
        }


def copy_tree(source: Path, target: Path) -> None:
    for name, path in files_of(source):
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (target / name).write_bytes(read(path))
        (target / name).chmod(path.stat().st_mode & 0o777 | 0o600)


_SETUP, _FILE = TypeAdapter(Setup), TypeAdapter(FileFacts)
