"""`watch` and `can-retire`."""

from pathlib import Path

import click

from mwaa_cutover.cli.options import changing, common, connect
from mwaa_cutover.errors import UsageError
lazy from mwaa_cutover.cli import render_guard
lazy from mwaa_cutover.cli.terminal import Terminal
lazy from mwaa_cutover.guard.retire import can_retire
lazy from mwaa_cutover.guard.watch import Watched, mend, watch


@click.command()
@click.option("--forward", is_flag=True, help="Pass triggers that wait on the old side to the new one, once.")
@click.option("--accept", is_flag=True, help="Record the present findings as known, so that they are not raised again.")
@changing
@common
def watch_command(
    terminal: Terminal, config_path: Path, forward: bool, accept: bool, execute: bool, yes: bool, ticket: str | None
) -> int:
    """Look once for anything that has gone wrong since the moves."""

    def approve(found: Watched) -> None:
        terminal.confirm(render_guard.to_forward(found) if forward else render_guard.to_accept(found), yes=yes)

    if (forward and accept) or (execute and not (forward or accept)):
        raise UsageError("Give either --forward or --accept. Without them, `watch` changes nothing.")
    migration, _ = connect(terminal, config_path, ticket=ticket)
    if execute:
        found = mend(migration, approve, should_forward=forward, should_accept=accept)
    else:
        with migration.reading() as pair:
            found = watch(pair)
    terminal.result(found, render_guard.watched(found, would_accept=accept and not execute), found.exit_code)
    return found.exit_code


@click.command("can-retire")
@common
def can_retire_command(terminal: Terminal, config_path: Path) -> int:
    """Say whether the old environment can go, and how."""
    migration, _ = connect(terminal, config_path)
    with migration.reading() as pair:
        found = can_retire(pair)
    terminal.result(found, render_guard.retirement(found), found.exit_code)
    return found.exit_code
