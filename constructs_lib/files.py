"""The local files of one environment, read and checked."""

import io
from collections.abc import Callable, Mapping
from hashlib import sha256
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from constructs_lib.layout import AIRFLOW_HOME
from constructs_lib.requirements import Requirements
from mwaa_cutover import kit
from mwaa_cutover.config.environment import EnvironmentSettings
from mwaa_cutover.config.text import decode
from mwaa_cutover.errors import UsageError


class EnvironmentFiles:
    """Each of `problems` starts with its key. `outdir` is where the CDK writes its templates."""

    def __init__(self, settings: EnvironmentSettings, *, hold: bool, has_internet: bool, outdir: Path) -> None:
        self.problems: list[str] = []
        self._outdir = outdir
        self.dags = self._read("dags_folder", settings.dags_folder, _read_dags) or {}
        self.plugins = self._read("plugins", settings.plugins, lambda path: kit.plugins_zip(path, hold=hold))
        if hold and not self.plugins:
            self.plugins = kit.plugins_zip(None, hold=True)
        self.startup_script = self._read("startup_script", settings.startup_script, _read_script)

        self.requirements: bytes | None = None
        # pip runs before any DAG is uploaded, so what it reads from the DAG folder goes up with the requirements.
        self.needed_by_pip: dict[str, bytes] = {}
        if (content := self._read("requirements", settings.requirements, Path.read_bytes)) is not None:
            self._take(
                Requirements(decode(content), airflow_version=settings.airflow_version, has_internet=has_internet)
            )

    def _read[T](self, key: str, path: Path | None, reader: Callable[[Path], T]) -> T | None:
        if path is None:
            return None
        try:
            path.stat()
            if path.resolve() in self._outdir.resolve().parents:
                raise UsageError(f"{path} holds the CDK's own output, {self._outdir.name}. Use a folder of its own")
            return reader(path)
        except OSError as error:
            self.problems.append(f"{key}: cannot read {error.filename or path}: {error.strerror}")
        except BadZipFile as error:
            self.problems.append(f"{key}: {path} is damaged: {error}")
        except UsageError as error:
            self.problems.append(f"{key}: {str(error).removeprefix(f'{key}: ')}")
        return None

    def _take(self, requirements: Requirements) -> None:
        self.problems += [f"requirements: {problem}" for problem in requirements.problems()]
        plugins = ZipFile(io.BytesIO(self.plugins)).namelist() if self.plugins else []
        for line, folder, path in requirements.references:
            names = self.dags if folder == "dags" else plugins
            found = [name for name in names if not path or name == path or name.startswith(f"{path}/")]
            if not found:
                key = "dags_folder" if folder == "dags" else "plugins"
                self.problems.append(f"requirements: line {line}: {AIRFLOW_HOME}/{folder}/{path} is not in `{key}`")
            elif folder == "dags":
                for_pip = (name for name in found if name == path or name.endswith((".whl", ".tar.gz")))
                self.needed_by_pip |= {name: self.dags[name] for name in for_pip}
        self.requirements = (requirements.text + _fingerprints(self.needed_by_pip)).encode()


def _fingerprints(files: Mapping[str, bytes]) -> str:
    """Comments that change with these files, so that changing one installs the requirements anew."""
    return "".join(f"# {name!a}: {sha256(content).hexdigest()[:16]}\n" for name, content in sorted(files.items()))


def _read_script(path: Path) -> bytes:
    """As bash reads it, to which a byte order mark or a carriage return is part of a command."""
    return decode(path.read_bytes(), "surrogateescape").encode(errors="surrogateescape")


def _read_dags(folder: Path) -> dict[str, bytes]:
    if not folder.is_dir():
        raise UsageError(f"{folder} is not a folder")
    if (folder / kit.FOLDER).exists():
        raise UsageError(f"{folder / kit.FOLDER} would overwrite the export and import DAGs. Rename or remove it")
    return {name: path.read_bytes() for name, path in kit.user_files(folder)}
