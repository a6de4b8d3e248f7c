"""The files that go into each environment. The stacks and the sandbox both take them from here."""

import hashlib
import io
import zipfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from mwaa_cutover.errors import UsageError

FOLDER = "mwaa_cutover"
SETTINGS_FILE = "kit.json"
# A key of the CDK's context. Each new value makes a deployment upload our DAGs again.
REUPLOAD = "reupload"
# In the new side's DAG folder, it ends the hold. The policy cannot import this module, and has the name too.
RELEASE_FILE = "mwaa_cutover_released"

_PACKAGE = Path(__file__).parent
_SHIPPED = (
    "__init__.py",
    "errors.py",
    "aws/__init__.py",
    "aws/store.py",
    "aws/sealing.py",
    "model/__init__.py",
    "model/copies.py",
    "model/records.py",
    "model/settings.py",
    "bundle/*.py",
    "dags/**/*.py",
)
_HOLD_POLICY = "dags/hold_policy.py"
# These read the same as regular expressions and as globs, so they hold under either .airflowignore syntax.
_NOT_DAG_FILES = "aws/\nbundle/\nagent/\nmodel/\n"
_JUNK = {"__pycache__", ".git", ".DS_Store"}


def dag_files() -> dict[str, str]:
    """The content of `<DAG folder>/mwaa_cutover/`, apart from the settings file, by relative path."""
    paths = sorted(path for pattern in _SHIPPED for path in _PACKAGE.glob(pattern))
    files = {path.relative_to(_PACKAGE).as_posix(): path.read_text(encoding="utf-8") for path in paths}
    del files[_HOLD_POLICY]
    return files | {".airflowignore": _NOT_DAG_FILES}


@cache
def version() -> str:
    """Changes whenever the shipped code does, so that the CLI only talks to DAGs of its own release."""
    return hashlib.sha256(repr(sorted(dag_files().items())).encode()).hexdigest()[:12]


def settings(*, side: str, region: str, bucket: str, key: str) -> dict[str, str]:
    """The settings file. Our DAGs take the transfer bucket and key from it alone, never from a run's conf."""
    return {"version": version(), "side": side, "region": region, "bucket": bucket, "key": key}


def plugins_zip(user_plugins: Path | None, *, hold: bool) -> bytes:
    """The user's plugins (a folder or a zip file), with the hold policy if asked. Equal input gives equal bytes."""
    files = dict(_plugin_files(user_plugins)) if user_plugins else {}
    if hold:
        # MWAA's own settings file hides policies in airflow_local_settings.py; an entry point is still found.
        files |= {
            "mwaa_cutover_hold.py": ((_PACKAGE / _HOLD_POLICY).read_text(encoding="utf-8").encode(), False),
            "mwaa_cutover_hold-1.dist-info/METADATA": (
                b"Metadata-Version: 2.1\nName: mwaa-cutover-hold\nVersion: 1\n",
                False,
            ),
            "mwaa_cutover_hold-1.dist-info/entry_points.txt": (
                b"[airflow.policy]\nmwaa_cutover_hold = mwaa_cutover_hold\n",
                False,
            ),
        }
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, (content, executable) in sorted(files.items()):
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if executable else 0o100644) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def user_files(folder: Path) -> Iterator[tuple[str, Path]]:
    """Each file that belongs in an upload of this folder, with its relative path."""
    for path in sorted(folder.rglob("*")):
        relative = path.relative_to(folder)
        if _JUNK.intersection(relative.parts):
            continue
        if path.is_file():
            yield relative.as_posix(), path
        elif path.is_symlink() and path.is_dir():
            if path.resolve() in path.parent.resolve().parents or path.resolve() == path.parent.resolve():
                raise UsageError(f"{path} links to a folder that contains it.")
            yield from ((f"{relative.as_posix()}/{name}", file) for name, file in user_files(path))


def _plugin_files(source: Path) -> Iterator[tuple[str, tuple[bytes, bool]]]:
    if source.is_dir():
        for name, path in user_files(source):
            yield name, (path.read_bytes(), bool(path.stat().st_mode & 0o100))
    elif zipfile.is_zipfile(source):
        with zipfile.ZipFile(source) as archive:
            for entry in archive.infolist():
                if not entry.is_dir():
                    yield entry.filename, (archive.read(entry), bool(entry.external_attr >> 16 & 0o100))
    else:
        raise UsageError(f"plugins: {source} is neither a folder nor a zip file.")
