"""What is checked: two DAG folders, each with its Airflow, packages and settings."""

import hashlib
import json
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path

from mwaa_cutover import kit
from mwaa_cutover.config import Config, SideName
from mwaa_cutover.config.text import decode
from mwaa_cutover.errors import UsageError

MAX_FILES = 50_000
MAX_BYTES = 1024**3
_EXPORT = re.compile(r"^\s*export\s+(?!AWS_|AIRFLOW_HOME|PATH|PYTHON|LD_)([A-Za-z_]\w*)=([^$`\n]*)$", re.MULTILINE)


@dataclass(frozen=True)
class Tree:
    version: str
    dags: Path | None
    requirements: Path | None = None
    plugins: Path | None = None
    options: dict[str, str] = field(default_factory=dict)
    environment: dict[str, str] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class Subject:
    old: Tree
    new: Tree
    region: str
    variables: dict[str, str] = field(repr=False)

    @classmethod
    def of(cls, config: Config) -> Subject:
        def tree(name: SideName) -> Tree:
            side = config.side(name)
            environment = _exports(side.startup_script) | config.check.environment
            options = config.airflow_options(name)
            return Tree(side.airflow_version, side.dags_folder, side.requirements, side.plugins, options, environment)

        return cls(tree("old"), tree("new"), config.region, _variables(config.check.variables))

    def with_dags(self, old: Path | None, new: Path | None) -> Subject:
        return replace(self, old=replace(self.old, dags=old), new=replace(self.new, dags=new))

    def fingerprint(self) -> str:
        """Changes with anything that could change a finding, the rules included."""
        digest = hashlib.sha256(repr((version("ruff"), self.region, self.variables)).encode())
        for tree in (self.old, self.new):
            digest.update(repr((tree.version, tree.options, tree.environment)).encode())
            for path in (tree.dags, tree.requirements, tree.plugins):
                digest.update(content_hash(path).encode())
        digest.update(content_hash(Path(__file__).parent).encode())
        return digest.hexdigest()


def content_hash(path: Path | None) -> str:
    if path is None or not path.exists():
        return "none"
    digest = hashlib.sha256()
    for name, file in files_of(path) if path.is_dir() else [("", path)]:
        digest.update(os.fsencode(name) + b"\0" + hashlib.sha256(read(file)).digest())
    return digest.hexdigest()


def files_of(folder: Path) -> Iterator[tuple[str, Path]]:
    """The user's files, without our own DAGs."""
    count = size = 0
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name not in (".git", "__pycache__")]
        count += len(names) + len(folders)
        with suppress(OSError):  # a dangling link is no file
            size += sum(Path(parent, name).stat().st_size for name in names)
        if count > MAX_FILES or size > MAX_BYTES:
            raise UsageError(f"{folder} holds more than {MAX_FILES:,} files or 1 GiB. Name the DAG folder itself.")
    return ((name, path) for name, path in kit.user_files(folder) if not name.startswith(f"{kit.FOLDER}/"))


def read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None


def read_text(path: Path) -> str:
    return decode(read(path))


def _exports(script: Path | None) -> dict[str, str]:
    """The plain `export NAME=value` lines of a startup script, which is not run."""
    exports = {}
    for name, value in _EXPORT.findall(read_text(script)) if script else ():
        with suppress(ValueError):  # the quotes go on in the next line
            exports[name] = "".join(shlex.split(value, comments=True)[:1])
    return exports


def _variables(path: Path | None) -> dict[str, str]:
    try:
        variables = json.loads(read_text(path)) if path else {}
    except ValueError, RecursionError:
        variables = None
    if not isinstance(variables, dict):
        raise UsageError(f"{path} is not a JSON object of variables, as `airflow variables export` writes.")
    texts = {key: value if isinstance(value, str) else json.dumps(value) for key, value in variables.items()}
    # They are handed over as environment variables, which cannot hold these.
    return {key: text for key, text in texts.items() if "=" not in key and "\0" not in key + text}
