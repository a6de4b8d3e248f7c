"""The commands that work on a pair of environments. Their imports are lazy, so that `--help` stays quick."""

import shlex
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any, Literal

import click

from mwaa_cutover.cli.options import changing, common, connect, duration
from mwaa_cutover.errors import Exit, UsageError
lazy from mwaa_cutover.cli import render, render_guard
lazy from mwaa_cutover.cli.terminal import Terminal
lazy from mwaa_cutover.cutover import run
lazy from mwaa_cutover.cutover.forced import ForcedRollback, force_rollback, why_unreachable
lazy from mwaa_cutover.cutover.plan.approval import load_plan
lazy from mwaa_cutover.cutover.plan.planner import for_approval
lazy from mwaa_cutover.cutover.request import Request
lazy from mwaa_cutover.cutover.resolve import resolve
lazy from mwaa_cutover.cutover.run import naming_dark_dags
lazy from mwaa_cutover.cutover.sync import sync
lazy from mwaa_cutover.guard.bake import BakedLedger, bake
lazy from mwaa_cutover.proof.status import status
lazy from mwaa_cutover.proof.verify import Ledger, verify, with_conflicts
lazy from mwaa_cutover.sides.migration import Migration

_file = click.Path(dir_okay=False, path_type=Path)
_strays = click.option(
    "--ok-to-release-strays",
    "release_strays",
    is_flag=True,
    help="Let runs start that were triggered on the paused target.",
)


def _task_name(text: str) -> tuple[str, str]:
    dag_id, _, task_id = text.partition(":")
    if not (dag_id and task_id):
        raise ValueError(f'"{text}" does not name a task as DAG_ID:TASK_ID')
    return dag_id, task_id


def _busy_dags(command: Callable[..., None]) -> Callable[..., None]:
    for flag, name, fate in (
        ("--ok-to-abandon-task", "abandoned_tasks", "count it as failed"),
        ("--ok-to-repeat-task", "repeated_tasks", "run it again on the target"),
    ):
        help_text = f"Stop this task if it hangs, and {fate}. May be given more than once."
        command = click.option(flag, name, type=_task_name, multiple=True, metavar="DAG:TASK", help=help_text)(command)
    help_text = "Pause busy DAGs at once, and wait for their running and deferred tasks to end."
    return click.option("--hold-new-runs", is_flag=True, help=help_text)(command)


@click.command()
@click.argument("wave", required=False)
@changing
@click.option("--afresh", is_flag=True, help="Copy everything again, not only what has changed.")
@click.option("--logs", is_flag=True, help="Also copy task logs in CloudWatch, so that the new UI shows them.")
@click.option("--log-days", type=click.IntRange(1, 14), default=7, show_default=True, help="Of runs this recent.")
@common
def sync_command(
    terminal: Terminal,
    config_path: Path,
    wave: str | None,
    execute: bool,
    yes: bool,
    ticket: str | None,
    afresh: bool,
    logs: bool,
    log_days: int,
) -> int:
    """Copy settings and finished history ahead, pausing nothing."""
    migration, chosen = connect(terminal, config_path, wave, ticket)
    approve = (lambda plan: terminal.confirm(render.sync_plan(plan), yes=yes)) if execute else None
    result = sync(migration, chosen, approve, log_days if logs else None, afresh)
    terminal.result(result, render.sync(result), result.exit_code)
    return result.exit_code


@click.command()
@click.argument("wave")
@changing
@click.option("--wait", is_flag=True, help="Wait for the wave's window to open.")
@click.option(
    "--ok-to-ignore-window", "ignore_window", is_flag=True, help="Go ahead outside the window, or in a blackout."
)
@_strays
@_busy_dags
@click.option("--out", type=_file, help="Save the dry run as a plan, to be approved.")
@click.option(
    "--plan", "plan_path", type=_file, help="Refuse if the DAGs, their code or the settings differ from this plan."
)
@common
def run_command(
    terminal: Terminal,
    config_path: Path,
    wave: str,
    execute: bool,
    yes: bool,
    ticket: str | None,
    out: Path | None,
    plan_path: Path | None,
    **options: Any,
) -> int:
    """Cut a wave over to the new side. Run it again to resume."""
    if out and (execute or plan_path):
        raise UsageError("--out saves a dry run, so it goes with neither --execute nor --plan.")
    migration, chosen = connect(terminal, config_path, wave, ticket)
    assert chosen
    request = Request(chosen, "new", **options)
    with naming_dark_dags(migration, request):
        if plan_path:
            request = replace(request, approved=load_plan(plan_path, wave))
        return _move(terminal, migration, request, execute=execute, yes=yes, out=out)


@click.command()
@click.argument("wave")
@changing
@click.option("--dag", "only", multiple=True, metavar="ID", help="Only this DAG or glob of the wave. May be repeated.")
@_strays
@_busy_dags
@click.option(
    "--ok-to-run-twice", is_flag=True, help="Start the old side even where the new side's runs cannot be read."
)
@click.option("--rerun-failed", is_flag=True, help="Run the tasks that failed on the new side again, oldest run first.")
@common
def rollback_command(
    terminal: Terminal,
    config_path: Path,
    wave: str,
    execute: bool,
    yes: bool,
    ticket: str | None,
    **options: Any,
) -> int:
    """Move a wave back to the old side, with what it has run since."""

    def approve(risks: ForcedRollback) -> None:
        terminal.confirm(render.forced_risks(risks), yes=yes)

    migration, chosen = connect(terminal, config_path, wave, ticket)
    assert chosen
    request = Request(chosen, "old", **options)
    with naming_dark_dags(migration, request):
        if not (cause := why_unreachable(migration, wave)):
            return _move(terminal, migration, request, execute=execute, yes=yes)
        result = force_rollback(migration, request, cause, approve if execute and request.ok_to_run_twice else None)
    terminal.result(result, render.forced(result), result.exit_code)
    return result.exit_code


@click.command()
@click.argument("kind", type=click.Choice(["variable", "connection", "pool"], case_sensitive=False))
@click.argument("key")
@click.option(
    "--use",
    type=click.Choice(["old", "new", "both"], case_sensitive=False),
    required=True,
    help="The side whose value both get. With `both`, each side keeps its own.",
)
@changing
@common
def resolve_command(
    terminal: Terminal,
    config_path: Path,
    kind: str,
    key: str,
    use: Literal["old", "new", "both"],
    execute: bool,
    yes: bool,
    ticket: str | None,
) -> int:
    """Settle a variable, connection or pool that differs between the sides."""
    migration, _ = connect(terminal, config_path, None, ticket)
    approve = (lambda plan: terminal.confirm(render.resolution_plan(plan), yes=yes)) if execute else None
    result = resolve(migration, f"{kind} {key}", use, approve)
    terminal.result(result, render.resolution(result), Exit.DONE)
    return Exit.DONE


@click.command()
@click.argument("wave", required=False)
@common
def status_command(terminal: Terminal, config_path: Path, wave: str | None) -> int:
    """Show which side owns each DAG."""
    migration, chosen = connect(terminal, config_path, wave)
    with migration.reading() as pair:
        result = status(pair, chosen)
    terminal.result(result, render.status(result), result.exit_code)
    return result.exit_code


@click.command()
@click.argument("wave", required=False)
@click.option(
    "--bake",
    "period",
    type=duration,
    metavar="DURATION",
    help="Judge the first runs on the new side, waiting for them until this long after the move.",
)
@common
def verify_command(terminal: Terminal, config_path: Path, wave: str | None, period: timedelta | None) -> int:
    """Prove, from what both sides ran, that each interval ran once."""
    if period and not wave:
        raise UsageError("--bake needs a wave.")
    migration, chosen = connect(terminal, config_path, wave)
    result: Ledger
    if chosen and period:
        result = bake(migration, chosen, period)
    else:
        with migration.reading() as pair:
            result = with_conflicts(pair, verify(pair, chosen))
    baked = render_guard.bake(result.bake) if isinstance(result, BakedLedger) else ()
    terminal.result(result, [*render.ledger(result), *baked], result.exit_code)
    return result.exit_code


def _move(
    terminal: Terminal,
    migration: Migration,
    request: Request,
    *,
    execute: bool,
    yes: bool,
    out: Path | None = None,
) -> int:

    if execute:
        outcome = run.execute(migration, request, lambda plan: terminal.confirm(render.plan(plan), yes=yes))
    else:
        with run.reading_for(migration, request) as pair:
            outcome = run.dry_run(pair, request)
            if out and not outcome.exit_code:
                approved = for_approval(pair, request.wave, outcome.plan)
                approved.save(out)
                terminal.say(f"Saved the plan as {out}, with hash {approved.hash[:12]}.")
    command = request.command
    if path := out or click.get_current_context().params.get("plan_path"):
        command += f" --plan {shlex.quote(str(path))}"
    terminal.result(outcome, render.outcome(outcome, command), outcome.exit_code)
    return outcome.exit_code
