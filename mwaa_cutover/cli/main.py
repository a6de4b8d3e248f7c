"""The `mwaa-cutover` command."""

import click

from mwaa_cutover.cli import check, guard, onboarding, report, sandbox, waves


@click.group(
    context_settings={"help_option_names": ["-h", "--help"]},
    commands=[
        sandbox.demo,
        sandbox.sandbox,
        onboarding.init,
        onboarding.doctor,
        check.check_command,
        check.propose_command,
        waves.sync_command,
        waves.run_command,
        waves.rollback_command,
        waves.resolve_command,
        waves.status_command,
        waves.verify_command,
        guard.watch_command,
        report.report,
        guard.can_retire_command,
    ],
)
@click.version_option(package_name="mwaa-cutover")
def main() -> None:
    """Move DAGs from Airflow 2 to Airflow 3 on Amazon MWAA, with every interval run exactly once.

    \b
    Exit codes: 0 done, 1 failed, 2 bad usage or config, 3 refused or findings,
    4 partly done and safe, 5 some DAG is dark or its state unknown.
    """
