"""Find the programs that `check`, the sandbox and the CDK need, and fetch those that are missing into a cache."""

import asyncio
import hashlib
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Collection
from pathlib import Path

from filelock import FileLock
from uv import find_uv_bin
lazy import rattler

from mwaa_cutover.errors import CutoverError, UsageError

OLDEST_POSTGRES = 14
OLDEST_NODE = 26

# Airflow is resolved as of a week after its release, which keeps an install repeatable and its libraries compatible.
RESOLVED_AS_OF = {
    "2.7.2": "2023-10-13",
    "2.8.1": "2024-01-26",
    "2.9.2": "2024-06-17",
    "2.10.1": "2024-09-13",
    "2.10.3": "2024-11-12",
    "2.11.0": "2025-05-27",
    "2.11.2": "2026-03-21",
    "3.0.6": "2025-09-05",
    "3.2.1": "2026-04-29",
    "3.3.1": "2026-08-19",
}
_ALSO = {"2.8.1": ["flask-session<0.6"]}  # 0.6 came out three days before it, and breaks it


class InstallError(CutoverError):
    def __init__(self, said: str) -> None:
        super().__init__(f"Could not install Airflow: {said}")
        self.said = said


def cache_folder() -> Path:
    if chosen := os.environ.get("MWAA_CUTOVER_CACHE"):
        return Path(chosen).absolute()
    if os.geteuid() == 0:
        # PostgreSQL runs as another user then, who cannot read root's home.
        return Path("/var/cache/mwaa-cutover")
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mwaa-cutover"


def postgres_folder() -> Path:
    """The folder that holds `postgres`, `initdb` and `psql`."""
    if found := _installed("postgres", OLDEST_POSTGRES):
        folder = found.resolve().parent
        if (folder / "initdb").exists() and (folder / "psql").exists():
            return folder
    return from_conda_forge("postgresql", "15.*")


def node_programs() -> list[Path]:
    node, npm = _installed("node", OLDEST_NODE), shutil.which("npm")
    if node and npm:
        return [node, Path(npm)]
    folder = from_conda_forge("nodejs", f"{OLDEST_NODE}.*")
    return [folder / "node", folder / "npm"]


def airflow_python(version: str, requirements: Path | None = None, packages: Collection[str] = ()) -> Path:
    """The interpreter of a virtual environment with this Airflow, these packages, and the user's requirements."""
    numbers = tuple(int(part) for part in version.split("."))
    # MWAA runs these versions on Python 3.11 or 3.12. uv finds one on this machine, or downloads it.
    python = ">=3.11,<3.12" if numbers < (2, 9) else ">=3.11,<3.13"
    name = "-".join([f"airflow-{version}", *sorted(package.rpartition("-")[2] for package in packages)])
    if requirements:
        if not requirements.is_file():
            raise UsageError(f"requirements: there is no file {requirements}.")
        name += "-" + hashlib.sha256(requirements.read_bytes()).hexdigest()[:12]

    def install(folder: Path) -> None:
        _uv("venv", "--python", python, str(folder))
        pip = ("pip", "install", "--compile-bytecode", "--python", str(folder))
        as_of = ("--exclude-newer", RESOLVED_AS_OF[version]) if version in RESOLVED_AS_OF else ()
        _uv(*pip, *as_of, f"apache-airflow[postgres]=={version}", "boto3", *_ALSO.get(version, ()), *packages)
        if requirements:
            _uv(*pip, f"apache-airflow=={version}", "--requirement", str(requirements))

    return _cached(name, "bin/python", install)


def _installed(program: str, oldest_major: int) -> Path | None:
    if not (found := shutil.which(program)):
        return None
    said = subprocess.run([found, "--version"], capture_output=True, text=True, check=False).stdout
    major = re.search(r"\d+", said)
    return Path(found) if major and int(major[0]) >= oldest_major else None


def from_conda_forge(package: str, versions: str, entry: str = "bin") -> Path:
    """The folder `entry` in a cached installation of this package."""

    async def fetch(folder: Path) -> None:
        downloads = cache_folder() / "conda"
        records = await rattler.solve(
            ["conda-forge"],
            [f"{package} {versions}"],
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, folder, cache_dir=downloads / "packages", show_progress=False)

    def install(folder: Path) -> None:
        try:
            asyncio.run(fetch(folder))
        except Exception as error:  # rattler's errors share no base class
            raise CutoverError(f"Could not fetch {package} from conda-forge: {error}") from error

    return _cached(package, entry, install)


def _cached(name: str, entry: str, install: Callable[[Path], None]) -> Path:
    folder = cache_folder() / name
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not ((folder / ".complete").exists() and (folder / entry).exists()):
            shutil.rmtree(folder, ignore_errors=True)
            try:
                install(folder)
            except CutoverError:
                shutil.rmtree(folder, ignore_errors=True)
                raise
            (folder / ".complete").touch()
    return folder / entry


def _uv(*arguments: str) -> None:
    done = subprocess.run(
        [find_uv_bin(), "--quiet", *arguments], cwd=cache_folder(), capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise InstallError(done.stderr.strip())
