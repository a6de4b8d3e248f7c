"""`init` and `doctor`. Each imports what it needs, so that `--help` stays quick."""

from pathlib import Path

import click

from mwaa_cutover.cli.options import common
from mwaa_cutover.errors import Exit
lazy from mwaa_cutover.cli import render_onboarding
lazy from mwaa_cutover.cli.terminal import Terminal
lazy from mwaa_cutover.config import load_config
lazy from mwaa_cutover.doctor.examine import examine
lazy from mwaa_cutover.onboarding.project import schema_text
lazy from mwaa_cutover.onboarding.start import start


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default=".")
@click.option("--from-environment", metavar="NAME", help="Adopt this live Airflow 2 environment. It is only read.")
@click.option("--name", help="Names the stacks.  [default: after the environment, or the folder]")
@click.option("--region", help="[default: your AWS profile's]")
@click.option("--print-schema", is_flag=True, help="Only print the config's JSON Schema, for editors.")
@common
def init(
    terminal: Terminal,
    config_path: Path,
    folder: Path,
    from_environment: str | None,
    name: str | None,
    region: str | None,
    print_schema: bool,
) -> int:
    """Write cutover.yaml and a CDK app into FOLDER. Nothing is overwritten."""
    if print_schema:
        click.echo(schema_text(), nl=False)
        return Exit.DONE
    project = start(folder / config_path, terminal, environment=from_environment, name=name, region=region)
    terminal.result(project, render_onboarding.project(project), Exit.DONE)
    return Exit.DONE


@click.command()
@click.option(
    "--wait",
    type=click.IntRange(1),
    default=300,
    show_default=True,
    metavar="SECONDS",
    help="How long our task may queue on each side.",
)
@common
def doctor(terminal: Terminal, config_path: Path, wait: int) -> int:
    """Try each access and assumption; say how to mend failures."""
    result = examine(load_config(config_path), terminal, wait)
    terminal.result(result, render_onboarding.diagnosis(result), result.exit_code)
    return result.exit_code
