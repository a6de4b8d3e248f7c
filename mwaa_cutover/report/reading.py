"""Read all that a report needs. A part that cannot be read is noted, and the rest goes on."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from pydantic import ValidationError

from mwaa_cutover.aws.errors import SERVICE_ERRORS
from mwaa_cutover.config import Config, SideName
from mwaa_cutover.errors import CutoverError
from mwaa_cutover.model.moves import Entries
from mwaa_cutover.model.records import Dag, History, Survey
from mwaa_cutover.preflight import waivers
from mwaa_cutover.preflight.cache import checked
from mwaa_cutover.preflight.findings import Report
from mwaa_cutover.preflight.review import review
from mwaa_cutover.preflight.subject import Subject
from mwaa_cutover.progress import some
from mwaa_cutover.proof.status import Status, status
from mwaa_cutover.proof.verify import Ledger, read_histories, verify
from mwaa_cutover.report.evidence import Part
from mwaa_cutover.report.receipts import Receipt, read_receipts
from mwaa_cutover.sides.migration import Migration
from mwaa_cutover.sides.pair import Pair
from mwaa_cutover.sides.side import Side


@dataclass
class Reading:
    config: Config
    at: datetime
    by: str
    journal: Entries
    subject: Subject | None = None
    check: Report | None = None
    listings: dict[SideName, dict[str, Dag]] = field(default_factory=dict)
    status: Status | None = None
    ledger: Ledger | None = None
    histories: dict[SideName, dict[str, History]] | None = None
    surveys: dict[SideName, Survey] = field(default_factory=dict)
    receipts: list[Receipt] = field(default_factory=list)
    unread: dict[Part, str] = field(default_factory=dict)

    @contextmanager
    def attempt(self, part: Part) -> Iterator[None]:
        try:
            yield
        except (*SERVICE_ERRORS, ValidationError) as error:
            # Later lines may quote a statement and its values.
            self.unread[part] = f"{self.unread.get(part, '')} {str(error).partition(chr(10))[0]}".strip()


def read(migration: Migration, config_file: Path | None = None) -> Reading:
    with migration.reading() as pair:
        reading = Reading(pair.config, pair.clock.now(), pair.account.caller, pair.journal.entries)
        # Before our tasks start, so that they hold no worker slot meanwhile.
        with reading.attempt("check"):
            _read_check(pair, reading, config_file)
        _read_sides(pair, reading)
        # Last, so that the report tells how things stand when it is written.
        pair.journal.reload()
        reading.journal = pair.journal.entries
        if "dags" not in reading.unread:
            with reading.attempt("dags"):
                reading.status = status(pair, None)
    migration.progress.status("Reading the receipts")
    with reading.attempt("receipts"):
        reading.receipts, damaged = read_receipts(migration.account.store)
        if damaged:
            raise CutoverError(f"Damaged, or from a later release: {some(damaged, 3)}.")
    reading.at = migration.clock.now()
    return reading


def _read_sides(pair: Pair, reading: Reading) -> None:
    def list_dags(side: Side) -> None:
        with reading.attempt("dags"):
            reading.listings[side.which] = side.dags()

    pair.progress.status(f"Reading {pair.old.name} and {pair.new.name}")
    pair.on_both(list_dags)
    if "dags" not in reading.unread:
        with reading.attempt("ledger"):
            reading.ledger = verify(pair, None)
    if reading.ledger:
        _read_details(pair, reading, [dag.dag_id for dag in reading.ledger.dags])
    else:
        reading.unread.setdefault("ledger", "It needs both sides.")


def _read_check(pair: Pair, reading: Reading, config_file: Path | None) -> None:
    config = pair.config
    subject = reading.subject = Subject.of(config).with_dags(config.old.local_dags, config.new.local_dags)
    if config.new.local_dags is None:
        raise CutoverError("The new side's DAG folder is not on this machine. Name it in new.dags_folder.")
    waivers.validate(config.waivers)
    reading.check = review(checked(subject, pair.progress), subject, config, config_file)
    # A layer that ran in part is no gap: it has a finding for each file that it left out.
    if gaps := [f"{layer} {reading.check.layers[layer]}" for layer in reading.check.layers_not_run]:
        raise CutoverError(f"{'; '.join(gaps)}.")


def _read_details(pair: Pair, reading: Reading, dag_ids: list[str]) -> None:
    def survey(side: Side) -> None:
        # By REST alone it would take a call for each DAG, and find no links.
        if side.database:
            listed = reading.listings[side.which]
            reading.surveys[side.which] = side.survey([d for d in dag_ids if d in listed])

    pair.progress.status("Reading run times, schedules and links")
    with reading.attempt("runs"):
        reading.histories = read_histories(pair, dag_ids)
    with reading.attempt("survey"):
        pair.on_both(survey)
