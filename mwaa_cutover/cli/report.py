"""`report`."""

from collections.abc import Iterator
from pathlib import Path

import click
lazy from rich.console import RenderableType
lazy from rich.text import Text

from mwaa_cutover.cli.options import common
lazy from mwaa_cutover.cli.terminal import Terminal
lazy from mwaa_cutover.config import load_config
lazy from mwaa_cutover.progress import some
lazy from mwaa_cutover.report.concerns import KINDS
lazy from mwaa_cutover.report.evidence import Evidence
lazy from mwaa_cutover.report.files import Files
lazy from mwaa_cutover.report.judge import judge
lazy from mwaa_cutover.report.reading import read
lazy from mwaa_cutover.sides.migration import Migration

_STYLES = {"fault": "bold red", "caution": "bold yellow", "plain": "bold", "good": "bold green"}


@click.command()
@click.option(
    "-o",
    "--out",
    type=click.Path(path_type=Path),
    default=".",
    metavar="PATH",
    help="The HTML file, or a folder for it.  [default: ./NAME-report-TIME.html]",
)
@common
def report(terminal: Terminal, config_path: Path, out: Path) -> int:
    """Write the evidence as one HTML file, with JSON beside it."""
    config = load_config(config_path)
    files = Files.at(out, config.name)
    reading = read(Migration.on_aws(config, terminal), config_path)
    terminal.status("Writing the report")
    evidence = judge(reading)
    files.write(evidence)
    terminal.result({"files": files, **vars(evidence)}, summary(evidence, files), evidence.exit_code)
    return evidence.exit_code


def summary(evidence: Evidence, files: Files) -> Iterator[RenderableType]:

    yield Text(f"{evidence.standing.label}.", _STYLES[evidence.standing.tone])
    for name, kind in KINDS.items():
        found = [it for it in evidence.concerns if it.kind == name]
        yield from (f"  {kind.label}: {it.detail}" for it in found if not it.dag_id)
        if dag_ids := dict.fromkeys(it.dag_id for it in found if it.dag_id):
            yield f"  {kind.label}: {some(dag_ids, 3)}."
    yield f"The report is {files.html}, with JSON beside it."
