"""`sandbox up`, `sandbox down` and `demo`."""

import shlex
from pathlib import Path
from typing import Any

import click
lazy from rich.text import Text

from mwaa_cutover.cli.options import common, is_config_named
from mwaa_cutover.errors import Exit
lazy from mwaa_cutover.cli import render
lazy from mwaa_cutover.cli.report import summary
lazy from mwaa_cutover.cli.terminal import Terminal
lazy from mwaa_cutover.config.overrides import config_with
lazy from mwaa_cutover.cutover.request import Request
lazy from mwaa_cutover.cutover.run import execute
lazy from mwaa_cutover.cutover.sync import sync
lazy from mwaa_cutover.proof.status import status
lazy from mwaa_cutover.report.files import Files
lazy from mwaa_cutover.report.judge import judge
lazy from mwaa_cutover.report.reading import read
lazy from mwaa_cutover.sandbox import control
lazy from mwaa_cutover.sandbox.folder import SandboxFolder, Switches
lazy from mwaa_cutover.sandbox.shop_demo import ShopDemo
lazy from mwaa_cutover.sides.migration import Migration

_path = click.Path(file_okay=False, resolve_path=True, path_type=Path)
_folder = click.option(
    "--dir", "root", type=_path, default="sandbox", help="The sandbox's folder.  [default: ./sandbox]"
)
_seconds = click.FloatRange(0, 3600)


@click.group()
def sandbox() -> None:
    """Both environments on this machine, with real Airflow."""


@sandbox.command()
@_folder
@click.option("--old-dags", type=_path, help="The Airflow 2 DAG folder.  [default: the config's]")
@click.option("--new-dags", type=_path, help="The Airflow 3 DAG folder.  [default: the config's]")
@click.option("--old-version", metavar="V", help="[default: the config's, or 2.10.3]")
@click.option("--new-version", metavar="V", help="[default: the config's, or 3.3.1]")
@click.option("--task-start-delay", type=_seconds, default=0, metavar="SECONDS", help="Make each task start late.")
@click.option(
    "--sync-interval",
    type=click.FloatRange(0.5, 3600),
    default=2,
    metavar="SECONDS",
    help="How often DAGs are fetched from S3.",
)
@click.option("--block-new-database", is_flag=True, help="Keep Airflow 3's tasks from its database.")
@click.option("--worst-case-api", is_flag=True, help="Let InvokeRestApi misbehave in each way that AWS leaves open.")
@common
def up(
    terminal: Terminal,
    config_path: Path,
    root: Path,
    old_dags: Path | None,
    new_dags: Path | None,
    old_version: str | None,
    new_version: str | None,
    **switches: Any,
) -> int:
    """Start a sandbox. With both DAG folders given, no config is read unless -c names one."""
    config = config_with(
        config_path if is_config_named() or not (old_dags and new_dags) else None,
        old={"dags_folder": old_dags, "airflow_version": old_version},
        new={"dags_folder": new_dags, "airflow_version": new_version},
    )
    folder = SandboxFolder(root)
    running = control.up(folder, config, Switches(**switches), terminal.status, ends_with_caller=False)
    lines = [
        *(
            f"Airflow {config.side(side).airflow_version} ({side}) is at {url}"
            for side, url in running.webservers.items()
        ),
        *(
            f"Import error on the {side} side: {error}"
            for side, errors in running.import_errors.items()
            for error in errors
        ),
        f"To use it:  . {shlex.quote(str(folder.env))} && mwaa-cutover status -c {shlex.quote(str(folder.config))}",
        f"To end it:  mwaa-cutover sandbox down --dir {shlex.quote(str(root))}",
    ]
    files = {"config": folder.config, "env": folder.env}
    terminal.result(files | running.model_dump(exclude={"variables"}), lines, Exit.DONE)
    return Exit.DONE


@sandbox.command()
@_folder
@common
def down(terminal: Terminal, config_path: Path, root: Path) -> int:
    """End a sandbox and delete its databases."""
    count = control.down(SandboxFolder(root))
    line = f"Ended the sandbox in {root}." if count else f"No sandbox was running in {root}."
    terminal.result({"processes_ended": count}, [line], Exit.DONE)
    return Exit.DONE


@click.command()
@common
def demo(terminal: Terminal, config_path: Path) -> int:
    """Migrate an example shop in a sandbox, with proof and a report."""

    def chapter(title: str) -> None:
        terminal.narrate(["", Text(title, "bold cyan")])

    def show_status(migration: Migration) -> None:
        with migration.reading() as pair:
            terminal.narrate(render.status(status(pair, None)))

    files = Files.at(Path(), "shop")
    chapter("Two real Airflows, on this machine")
    with ShopDemo(terminal) as shop:
        config = shop.config
        chapter(f"The shop opens on {config.old.name}")
        shop.open()
        migration = Migration.on_aws(config, terminal)
        show_status(migration)
        chapter("$ mwaa-cutover sync --execute")
        terminal.narrate(render.sync(sync(migration, None, lambda plan: terminal.narrate(render.sync_plan(plan)))))
        for wave in config.waves:
            chapter(f"$ mwaa-cutover run {wave.name} --execute")
            request = Request(wave, "new")
            outcome = execute(migration, request, lambda plan: terminal.narrate(render.plan(plan)))
            terminal.narrate(render.outcome(outcome, request.command))
            if outcome.exit_code:
                terminal.fail(f'The demo stops here: wave "{wave.name}" did not move as it should.', outcome.exit_code)
                return outcome.exit_code
        chapter(f"The shop goes on, on {config.new.name}")
        shop.wait_for_runs("new")
        show_status(migration)
        chapter("$ mwaa-cutover verify; mwaa-cutover report")
        reading = read(migration)
    evidence = judge(reading)
    files.write(evidence)
    proof, lines = (vars(reading.ledger), render.ledger(reading.ledger)) if reading.ledger else ({}, ())
    terminal.result({**proof, "report": files}, [*lines, *summary(evidence, files)], evidence.exit_code)
    return evidence.exit_code
