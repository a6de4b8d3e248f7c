"""What all commands share: their options, and how an error becomes an exit code."""

import functools
import signal
import sys
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from typing import Any

import click
lazy from pydantic import TypeAdapter

from mwaa_cutover.errors import CutoverError, DarkError, Exit
lazy from mwaa_cutover.cli import debug_log
lazy from mwaa_cutover.cli.terminal import Terminal
lazy from mwaa_cutover.config import Wave, load_config
lazy from mwaa_cutover.config.fields import Duration, parse_duration
lazy from mwaa_cutover.installation import how_to_add
lazy from mwaa_cutover.sides.migration import Migration

DEFAULT_CONFIG = Path("cutover.yaml")
_EXTRAS = dict.fromkeys(["flask", "flask_cors", "moto", "psutil", "rattler", "trustme", "werkzeug"], "sandbox")


def common(body: Callable[..., int]) -> Callable[..., None]:
    """The body takes a `Terminal` and the config's path, and returns the exit code."""

    @click.option(
        "-c",
        "--config",
        "config_path",
        type=click.Path(path_type=Path),
        default=DEFAULT_CONFIG,
        metavar="FILE",
        help="The config file.  [default: ./cutover.yaml]",
    )
    @click.option("--json", "as_json", is_flag=True, help="Print the result as JSON. Progress goes to stderr.")
    @functools.wraps(body)
    def command(as_json: bool, **arguments: Any) -> None:

        # A pipeline's stop and a closed terminal get the same orderly end as Ctrl-C.
        for name in ("SIGINT", "SIGTERM", "SIGHUP"):
            if hasattr(signal, name) and (
                name == "SIGINT" or signal.getsignal(getattr(signal, name)) != signal.SIG_IGN
            ):
                signal.signal(getattr(signal, name), signal.default_int_handler)
        terminal = Terminal(as_json=as_json)
        with debug_log.kept(click.get_current_context().info_name or "") as log_path:
            try:
                exit_code = body(terminal, **arguments)
            except click.ClickException, click.Abort:
                raise
            except (Exception, KeyboardInterrupt) as error:
                message, exit_code = _explain(error) or ("The command failed.", Exit.FAILED)
                if bug := _bug_behind(error):
                    message = f"{debug_log.stack_of(bug)}\nThat is a bug in mwaa-cutover. {message}"
                    message += f" The debug log is {log_path}." if log_path else ""
                debug_log.log.error("Ended by %s", debug_log.stack_of(bug or error))
                terminal.fail(message, exit_code)
            finally:
                terminal.clear_status()
            debug_log.log.info("Exit code %d", exit_code)
        sys.exit(int(exit_code))

    return command


def changing(command: Callable[..., None]) -> Callable[..., None]:
    command = click.option("--ticket", metavar="TEXT", help="A change ticket, for the journal.")(command)
    command = click.option("-y", "--yes", is_flag=True, help="Do not ask first.")(command)
    return click.option("--execute", is_flag=True, help="Do it. Without this, only show what would be done.")(command)


def duration(text: str) -> timedelta:

    return TypeAdapter(Duration).validate_python(parse_duration(text))


def connect(
    terminal: Terminal, config_path: Path, wave: str | None = None, ticket: str | None = None
) -> tuple[Migration, Wave | None]:

    config = load_config(config_path)
    chosen = None if wave is None else config.wave(wave)
    terminal.status(f"Reading {config.old.name} and {config.new.name}")
    return Migration.on_aws(config, terminal, ticket or None), chosen


def is_config_named() -> bool:
    return click.get_current_context().get_parameter_source("config_path") is not click.core.ParameterSource.DEFAULT


def _bug_behind(error: BaseException) -> BaseException | None:
    # Dark DAGs decide the exit code, whatever left them dark.
    cause = error.__cause__ if isinstance(error, DarkError) and error.__cause__ else error
    return None if _explain(cause) else cause


def _explain(error: BaseException) -> tuple[str, int] | None:
    if isinstance(error, CutoverError):
        return str(error), error.exit_code
    if isinstance(error, KeyboardInterrupt):
        return "Interrupted.", Exit.FAILED
    if isinstance(error, ModuleNotFoundError) and error.name in _EXTRAS:
        return f"This command needs more packages: {how_to_add(_EXTRAS[error.name])}", Exit.USAGE
    if type(error).__module__.startswith("botocore"):
        return f"AWS: {error}", Exit.FAILED
    return None
