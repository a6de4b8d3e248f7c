"""The files of a new project, and writing them without overwriting anything."""

import json
import os
import shlex
import shutil
import sys
from dataclasses import dataclass
from importlib import util
from pathlib import Path

from mwaa_cutover import kit
from mwaa_cutover.config import ConfigError
from mwaa_cutover.config.json_schema import json_schema
from mwaa_cutover.config.loader import parse_config
from mwaa_cutover.errors import CutoverError, RefusedError, UsageError
from mwaa_cutover.installation import how_to_add, own_source
from mwaa_cutover.onboarding.draft import NEW_DAGS, OLD_DAGS, SCHEMA_FILE, Draft
from mwaa_cutover.progress import some

_REQUIREMENTS_FILE = "requirements-cutover.txt"
_IGNORE_FILE = ".gitignore"
_IGNORED = "__pycache__/\n.venv/\ncdk.out/\n*-report-*.html\n*-report-*.json\n"
# In the wheel, the app is beside this file.
_APP = next(path for path in (Path(__file__).with_name("app"), Path(__file__).parents[2]) if (path / "app.py").exists())


@dataclass(frozen=True)
class Project:
    folder: Path
    config: Path
    files: list[str]
    notes: list[str]


def schema_text() -> str:
    return json.dumps(json_schema(), indent=2) + "\n"


def create(config_path: Path, draft: Draft) -> Project:
    folder, notes = config_path.parent, list(draft.notes)
    config = draft.text().encode()
    try:
        parse_config(config, config_path)
    except ConfigError as error:
        raise UsageError(f"The config would not be valid, so nothing was written:\n{error}") from None
    files = {
        SCHEMA_FILE: schema_text().encode(),
        "app.py": (_APP / "app.py").read_bytes(),
        "cdk.json": _cdk_json(config_path.name, notes),
        **{f"stacks/{name}": path.read_bytes() for name, path in kit.user_files(_APP / "stacks")},
        **dict(draft.copies.values()),
    }
    # An empty folder would tell `check` that an adopted side has no DAGs.
    for dags in [NEW_DAGS] if draft.live else [OLD_DAGS, NEW_DAGS]:
        if not (folder / dags).is_dir():
            files[f"{dags}/.gitkeep"] = b""
    if source := own_source():
        files[_REQUIREMENTS_FILE] = f"# What app.py and the commands need.\nmwaa-cutover[cdk] @ {source}\n".encode()
    if not util.find_spec("aws_cdk"):
        notes.append(f"The CDK app needs more packages: {how_to_add('cdk')}")
    if os.path.lexists(folder / _IGNORE_FILE):
        notes.append(f"Your {_IGNORE_FILE} was left as it is. It should list cdk.out/.")
    else:
        files[_IGNORE_FILE] = _IGNORED.encode()
    if config_path.name in files:
        raise UsageError(f"The project has a {config_path.name} of its own. Choose another name for the config.")
    files = {config_path.name: config} | files
    _write_all(folder, files)
    return Project(folder, config_path, list(files), notes)


def _cdk_json(config_name: str, notes: list[str]) -> bytes:
    settings, python = json.loads((_APP / "cdk.json").read_bytes()), "python3"
    if Path(shutil.which(python) or "").parent != Path(sys.executable).parent:
        python = shlex.quote(sys.executable)
        notes.append(
            f"The python3 on your path is not the one that has mwaa-cutover, so `app` in cdk.json names {python}. "
            "Change that before you share the project."
        )
    settings["app"] = f"{python} app.py"
    settings["context"]["config"] = config_name
    return (json.dumps(settings, indent=2) + "\n").encode()


def _write_all(folder: Path, files: dict[str, bytes]) -> None:
    if taken := [name for name in files if os.path.lexists(folder / name)]:
        raise RefusedError(
            f"{folder.absolute()} already has {some(taken, 4)}. Nothing was written; name another folder."
        )
    written: list[Path] = []
    try:
        for name, content in files.items():
            (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as file:
                written.append(path)
                file.write(content)
    except BaseException as error:
        # Half a project would stand in the way of the next try.
        for path in written:
            path.unlink()
        if isinstance(error, OSError):
            raise CutoverError(
                f"Cannot write {error.filename or folder}: {error.strerror}. No file was left."
            ) from None
        raise
