"""`check` and `propose`."""

import json
from pathlib import Path

import click

from mwaa_cutover.cli.options import common, is_config_named
from mwaa_cutover.errors import Exit, UsageError
lazy from mwaa_cutover.cli import render_check
lazy from mwaa_cutover.cli.terminal import Terminal
lazy from mwaa_cutover.config import load_config
lazy from mwaa_cutover.config.overrides import config_with
lazy from mwaa_cutover.planning.gather import gather
lazy from mwaa_cutover.planning.model import Wishes
lazy from mwaa_cutover.planning.propose import propose
lazy from mwaa_cutover.planning.write import write_proposal
lazy from mwaa_cutover.preflight.request import Request
lazy from mwaa_cutover.preflight.sarif import sarif as as_sarif

_folder = click.Path(file_okay=False, resolve_path=True, path_type=Path)
_existing = click.Path(exists=True, resolve_path=True, path_type=Path)


@click.command()
@click.option(
    "--dags", type=_folder, metavar="DIR", help="The Airflow 2 DAG folder. No config is read unless -c names one."
)
@click.option(
    "--new-dags", type=_folder, metavar="DIR", help="The Airflow 3 DAG folder.  [default: --dags, or the config's]"
)
@click.option("--old-version", metavar="V", help="[default: the config's, or 2.10.3]")
@click.option("--new-version", metavar="V", help="[default: the config's, or 3.3.1]")
@click.option("--requirements", type=_existing, metavar="FILE", help="The packages of both sides.")
@click.option("--new-requirements", type=_existing, metavar="FILE", help="Those of the new side, if they differ.")
@click.option("--plugins", type=_existing, help="The plugins of both sides: a folder or a zip file.")
@click.option(
    "--variables", type=_existing, metavar="FILE", help="Airflow variables as JSON, for DAG files that read them."
)
@click.option("--fix", is_flag=True, help="Write an Airflow 3 tree with the safe mends made, and check that.")
@click.option("--out", type=_folder, metavar="DIR", help="Where --fix writes: a new or empty folder.")
@click.option(
    "--sarif",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    is_flag=False,
    flag_value="-",
    metavar="[FILE]",
    help="Write SARIF to this file, or to stdout.",
)
@click.option("-v", "--verbose", is_flag=True, help="List info findings and links too.")
@common
def check_command(
    terminal: Terminal,
    config_path: Path,
    dags: Path | None,
    new_dags: Path | None,
    old_version: str | None,
    new_version: str | None,
    requirements: Path | None,
    new_requirements: Path | None,
    plugins: Path | None,
    variables: Path | None,
    fix: bool,
    out: Path | None,
    sarif: Path | None,
    verbose: bool,
) -> int:
    """Find what in the DAG code breaks or silently changes. This runs your DAG files."""
    if fix != bool(out):
        raise UsageError("--fix and --out DIR go together: the Airflow 2 tree is never changed.")
    if terminal.as_json and str(sarif) == "-":
        raise UsageError("--json and --sarif cannot both go to stdout. Name a file: --sarif FILE.")
    config_file = config_path if is_config_named() or not dags else None
    config = config_with(
        config_file,
        old={"dags_folder": dags, "airflow_version": old_version, "requirements": requirements, "plugins": plugins},
        new={
            "dags_folder": new_dags or dags,
            "airflow_version": new_version,
            "requirements": new_requirements or requirements,
            "plugins": plugins,
        },
        check={"variables": variables},
    )
    request = Request(config, config_file, out)
    report = request.run(terminal)
    if str(sarif) == "-":
        terminal.clear_status()
        click.echo(json.dumps(as_sarif(report, request.dags), indent=2))
        return report.exit_code
    if sarif:
        try:
            sarif.write_text(json.dumps(as_sarif(report, request.dags), indent=2))
        except OSError as error:
            raise UsageError(f"Cannot write {sarif}: {error.strerror}.") from None
    terminal.result(render_check.data(report), render_check.report(report, out, verbose=verbose), report.exit_code)
    return report.exit_code


@click.command()
@click.option("--max-dags", type=click.IntRange(1), default=50, show_default=True, help="The most DAGs in a wave.")
@click.option(
    "--by",
    type=click.Choice(["owner", "tag", "none"]),
    default="owner",
    show_default=True,
    help="What a wave's DAGs have in common.",
)
@click.option("--timezone", default="UTC", show_default=True, metavar="ZONE", help="The time zone of the windows.")
@click.option("--offline", is_flag=True, help="Go by the code alone, without AWS: no history, and so no windows.")
@click.option("--afresh", is_flag=True, help="Show a plan that ignores the config's waves.")
@click.option("--write", is_flag=True, help="Add the waves to the config file, and keep its comments.")
@common
def propose_command(
    terminal: Terminal,
    config_path: Path,
    max_dags: int,
    by: str,
    timezone: str,
    offline: bool,
    afresh: bool,
    write: bool,
) -> int:
    """Propose waves and windows that respect the links between DAGs."""
    config = load_config(config_path)
    if afresh and write and config.waves:
        raise UsageError("--write never replaces waves, since a rollback needs them. Remove those that have not run.")
    wishes = Wishes.checked(max_dags, by, timezone)
    planned = config.model_copy(update={"waves": ()}) if afresh else config
    proposal = propose(planned, gather(config, terminal, offline=offline), wishes)
    if write:
        write_proposal(config_path, proposal)
    terminal.result(proposal, render_check.proposal(proposal, config_path if write else None), Exit.DONE)
    return Exit.DONE
