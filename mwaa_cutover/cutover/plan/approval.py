"""An approved plan: what a dry run saw, kept so that the move can be held to it."""

import hashlib
import json
from collections.abc import Collection, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from mwaa_cutover.config import SideName, Wave
from mwaa_cutover.errors import UsageError
from mwaa_cutover.model.records import DagFacts
from mwaa_cutover.progress import some
from mwaa_cutover.sides.pair import Pair

FORMAT = 1
MAX_BYTES = 32 * 1024 * 1024


class Terms(BaseModel):
    """All but the names are digests, because options and code may hold secrets."""

    wave: str
    schedules: dict[str, str]  # by DAG
    code: dict[SideName, dict[str, str]]  # by file
    settings: dict[str, str]

    @property
    def hash(self) -> str:
        return _digest(self, length=64)


class ApprovedPlan(BaseModel):
    format: int = FORMAT
    hash: str
    summary: str
    made_at: datetime
    made_by: str
    plan: Any  # the dry run, for people
    terms: Terms

    def save(self, path: Path) -> None:
        try:
            path.write_text(self.model_dump_json(indent=2) + "\n", encoding="utf-8")
        except OSError as error:
            raise UsageError(f"Cannot write {path}: {error.strerror}.") from None


def load_plan(path: Path, wave: str) -> ApprovedPlan:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UsageError(f"{path} is larger than 32 MiB, so it is no plan.")
        saved = json.loads(path.read_bytes())
        if saved["format"] > FORMAT:
            raise UsageError(f"{path} has format {saved['format']}, from a later release. Upgrade mwaa-cutover.")
        approved = ApprovedPlan.model_validate(saved)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError, KeyError, TypeError, RecursionError:
        raise UsageError(f"{path} is not a plan. `mwaa-cutover run {wave} --out FILE` makes one.") from None
    if approved.hash != approved.terms.hash:
        raise UsageError(f"{path} was edited after it was made: its terms do not match its hash.")
    if approved.terms.wave != wave:
        raise UsageError(f'{path} is the plan of wave "{approved.terms.wave}", not of "{wave}".')
    return approved


def read_terms(pair: Pair, wave: Wave, leaving: Mapping[str, DagFacts], moved: Collection[str] = ()) -> Terms:
    """`moved` are those of an approved plan that an earlier command has moved already."""
    config, dag_ids = pair.config, [*leaving, *moved]
    settings = {
        "the pair of environments": pair.identity,
        **{f"the wave's `{key}`": value for key, value in wave.model_dump(exclude={"hooks": {"folder"}}).items()},
        **{f"`{key}`": getattr(config, key) for key in ("links", "blackout", "mode", "history")},
        # Only if set, so that a plan from before this key still holds.
        **({"`split_pools`": config.split_pools} if config.split_pools else {}),
    }
    for environment in (pair.old, pair.new):
        settings[f"the Airflow version of {environment.name}"] = environment.facts.airflow_version
        settings[f"the Airflow options of {environment.name}"] = environment.facts.options
    return Terms(
        wave=wave.name,
        schedules={d: _digest([it.schedule, it.timezone, it.catchup]) for d, it in leaving.items()},
        code=pair.on_both(lambda side: side.code(dag_ids) if leaving else {}),
        settings={name: _digest(value) for name, value in settings.items()},
    )


def drift(
    pair: Pair, wave: Wave, agreed: Terms, leaving: Mapping[str, DagFacts], arrived: Collection[str], remedy: str
) -> list[str]:
    """What has changed since someone agreed to a plan, and then the remedy. Empty if nothing has."""
    moved = agreed.schedules.keys() & set(arrived)
    found = differences(agreed, read_terms(pair, wave, leaving, moved), moved)
    return found and [*found, remedy]


def differences(approved: Terms, now: Terms, moved: Collection[str]) -> list[str]:
    changes = {
        "these DAGs have joined the wave": now.schedules.keys() - approved.schedules.keys(),
        "these DAGs have left the wave": approved.schedules.keys() - now.schedules.keys() - set(moved),
        "these schedules have changed": _changed(approved.schedules, now.schedules)
        & approved.schedules.keys()
        & now.schedules.keys(),
        **{
            f"this code has changed on the {side} side": _changed(approved.code.get(side, {}), files)
            for side, files in now.code.items()
        },
        "these settings have changed": _changed(approved.settings, now.settings),
    }
    return [f"Since the plan was made, {what}: {some(sorted(names))}." for what, names in changes.items() if names]


def _changed(before: Mapping[str, str], after: Mapping[str, str]) -> set[str]:
    return {name for name, _ in before.items() ^ after.items()}


def _digest(value: Any, length: int = 16) -> str:
    return hashlib.sha256(json.dumps(to_jsonable_python(value), sort_keys=True).encode()).hexdigest()[:length]
