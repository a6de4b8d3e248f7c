"""Read the code and the live environment. Everything after this is pure."""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from mwaa_cutover.airflow_api.transports import AirflowError
from mwaa_cutover.config import Config
from mwaa_cutover.errors import CutoverError, RefusedError, UsageError
from mwaa_cutover.model.records import OUR_PREFIX, Dag, Link
from mwaa_cutover.planning.history import runs_by_rest, runs_from_our_task
from mwaa_cutover.planning.model import HISTORY_DAYS, Estate
from mwaa_cutover.preflight.request import Request
from mwaa_cutover.progress import Progress, counted, some
from mwaa_cutover.sides.migration import Migration
from mwaa_cutover.sides.pair import Pair
from mwaa_cutover.sides.side import api_of, database_of


def gather(config: Config, progress: Progress, *, offline: bool) -> Estate:
    if offline:
        estate = _from_code(config, progress)
        if not estate.dags:
            raise UsageError(f"There is no DAG to plan with. {' '.join(estate.notes)}".strip())
        note = "Without history there are no windows or failure rates, and every shared pool counts as a lock."
        return replace(estate, notes=[*estate.notes, note])
    progress.status(f"Reading {config.old.name}")
    with Migration.on_aws(config, progress).reading() as pair:
        listing = pair.old.dags()
        return _with_live(_from_code(config, progress), pair, listing)


def _from_code(config: Config, progress: Progress) -> Estate:
    now = datetime.now(UTC)
    old, new = (side.model_copy(update={"dags_folder": side.local_dags}) for side in (config.old, config.new))
    if not (old.dags_folder or new.dags_folder):
        note = "No DAG folder is on this machine, so findings, and links that only the code shows, are unknown."
        return Estate(now, {}, notes=[note])
    report = Request(config.model_copy(update={"old": old, "new": new}), None).run(progress, reuse=True)
    unread = [it for it in report.findings if it.rule == "not-checked" and it.severity == "blocker"]
    notes = [f"Links and findings may be missing for {some(sorted({it.file for it in unread}))}; `check` says why."]
    return Estate(
        now,
        {dag.dag_id: Dag(dag.dag_id, False, False, dag.tags, dag.owners) for dag in report.dags},
        report.links,
        report.unknown_links,
        report.findings,
        frozenset(dag.dag_id for dag in report.dags if dag.is_continuous),
        notes=notes if unread else [],
    )


def _with_live(estate: Estate, pair: Pair, listing: dict[str, Dag]) -> Estate:
    old, now, notes = pair.old, pair.clock.now(), list(estate.notes)
    dags = {dag_id: dag for dag_id, dag in listing.items() if not dag_id.startswith(OUR_PREFIX)}
    if estate.dags and (unread := sorted(dags.keys() - estate.dags.keys())):
        notes.append(
            f"The code of {some(unread)} is not here, so only the links that Airflow knows are known for them."
        )
    links, histories, since = list[Link](), None, now - timedelta(days=HISTORY_DAYS)
    try:
        if problems := old.problems(listing):
            raise RefusedError(problems[0])
        pair.progress.status(f"Asking {old.name} for its links and runs")
        links = old.survey([]).links
        histories = runs_from_our_task(database_of(old), list(dags), since)
    except CutoverError as error:
        notes.append(
            f"Links that only Airflow's database knows, such as datasets named at run time, were not read. {error}"
        )
    try:
        if histories is None:
            pair.progress.status(f"Reading {HISTORY_DAYS} days of runs of {counted(len(dags), 'DAG')}")
            histories = runs_by_rest(api_of(old), list(dags), since)
    except AirflowError as error:  # one row that Airflow's own schema rejects fails its whole page
        notes.append(f"Past runs could not be read, so there are no windows. {str(error).splitlines()[0]}")
    pools = []
    try:
        pools = api_of(old).pages("/pools", "pools")
    except AirflowError as error:  # on Airflow 2.7, only the Op role may read them
        notes.append(f"Pools could not be read. {error}")
    maintenance = [old.facts.maintenance_start]
    with suppress(CutoverError):  # the new side may not be built yet
        maintenance.append(pair.new.facts.maintenance_start)
    return replace(
        estate,
        now=now,
        dags=dags,
        airflow_links=links,
        histories=histories,
        pool_slots={pool["name"]: pool["slots"] for pool in pools},
        maintenance=tuple(filter(None, maintenance)),
        notes=notes,
    )
