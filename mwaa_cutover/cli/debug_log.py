"""A log of each command, for finding out afterwards what it did. It holds names and times, and never a value."""

import logging
import os
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mwaa_cutover import kit
from mwaa_cutover.programs import cache_folder

KEPT_DAYS = 30

# Ours alone. The libraries' own debug logs quote whole requests.
log = logging.getLogger("mwaa_cutover")


@contextmanager
def kept(command: str) -> Iterator[Path | None]:
    """Gives the log's path, or None where none can be written. That must not stop a rollback."""
    path: Path | None = None
    handler: logging.Handler = logging.NullHandler()
    with suppress(OSError):
        new_file = _new_file(command)
        path, handler = new_file, logging.FileHandler(new_file, encoding="utf-8", errors="backslashreplace")
    formatter = logging.Formatter("%(asctime)s UTC %(name)s: %(message)s")
    formatter.converter = time.gmtime
    handler.setFormatter(formatter)
    log.addHandler(handler)
    log.setLevel(logging.DEBUG)
    # Not the package's metadata: the standing guard runs a copy that is not installed.
    log.info("mwaa-cutover, release %s, command %s", kit.version(), command)
    try:
        yield path
    finally:
        log.removeHandler(handler)
        handler.close()


def stack_of(error: BaseException) -> str:
    """Without the error's own text, which may quote the value that it tripped over."""
    return f"{type(error).__name__} at:\n{''.join(traceback.format_tb(error.__traceback__)).rstrip()}"


def _new_file(command: str) -> Path:
    folder = cache_folder() / "logs"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for earlier in folder.glob("*.log"):
        with suppress(FileNotFoundError):  # another command may be clearing them too
            if time.time() - earlier.stat().st_mtime > KEPT_DAYS * 86400:
                earlier.unlink()
    return folder / f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{command}-{os.getpid()}.log"
