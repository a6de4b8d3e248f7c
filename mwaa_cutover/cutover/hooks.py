"""The user's commands before and after a wave."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from mwaa_cutover.config.schema import Hooks
from mwaa_cutover.progress import Progress, spoken


def run_hooks(
    hooks: Hooks, commands: Iterable[str], about: Mapping[str, str], dag_ids: Iterable[str], progress: Progress
) -> str | None:
    """Run commands in order, and say what went wrong with the first that fails. Names reach them only as variables."""
    with tempfile.TemporaryDirectory() as folder:
        (listing := Path(folder, "dags")).write_text("".join(f"{dag_id}\n" for dag_id in dag_ids), encoding="utf-8")
        variables = {
            f"MWAA_CUTOVER_{name.upper()}": value for name, value in {**about, "dags_file": str(listing)}.items()
        }
        for command in commands:
            progress.say(f"Running hook: {command}")
            with subprocess.Popen(
                command,
                shell=True,
                cwd=hooks.folder,
                env=os.environ | variables,
                stdin=subprocess.DEVNULL,
                stdout=sys.__stderr__,  # stdout is for our JSON
                start_new_session=True,
            ) as hook:
                try:
                    if hook.wait(hooks.timeout.total_seconds()):
                        return f"The hook `{command}` exited with {hook.returncode}."
                except subprocess.TimeoutExpired:
                    return f"The hook `{command}` did not end in {spoken(hooks.timeout)}."
                finally:
                    if hook.returncode is None:
                        with suppress(ProcessLookupError):
                            os.killpg(hook.pid, signal.SIGKILL)
    return None
