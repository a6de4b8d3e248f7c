"""Put groups into waves: a canary first, then by risk, each wave of one team and within the size limit."""

from collections import Counter
from dataclasses import dataclass

from mwaa_cutover.model.records import Dag
from mwaa_cutover.planning.risk import CLASSES, Risk

CANARY_DAGS = 3


@dataclass(frozen=True)
class Unit:
    """A group, which is never split."""

    dag_ids: list[str]
    risk: Risk
    team: str
    is_never_idle: bool
    runs: int  # recent ones, of its unpaused DAGs


def team_of(dags: list[Dag], by: str) -> str:
    """The owner or tag that most of these DAGs have."""
    names = Counter(name for dag in dags for name in {"owner": dag.owners, "tag": dag.tags}.get(by, ()))
    return min(names, key=lambda name: (-names[name], name), default="")


def pick_canary(units: list[Unit], max_dags: int) -> list[Unit]:
    """A few harmless DAGs, by choice ones that run often: a canary that never runs proves nothing."""
    room = min(CANARY_DAGS, max_dags)
    fit = [
        unit
        for unit in units
        if len(unit.dag_ids) <= room
        and not (unit.risk.is_blocked or unit.is_never_idle or unit.risk.name == CLASSES[-1])
    ]
    fit.sort(key=lambda unit: (unit.risk.rank, not unit.runs, unit.risk, -unit.runs, len(unit.dag_ids), unit.dag_ids))
    canary: list[Unit] = []
    for unit in fit:
        first = canary[0] if canary else unit
        is_alike = (unit.team, unit.risk.rank, not unit.runs) == (first.team, first.risk.rank, not first.runs)
        if is_alike and unit.risk.warnings <= first.risk.warnings and len(unit.dag_ids) <= room:
            canary.append(unit)
            room -= len(unit.dag_ids)
    return canary


def pack(units: list[Unit], max_dags: int) -> list[list[Unit]]:
    waves: list[list[Unit]] = []
    filling: dict[tuple[object, ...], tuple[list[Unit], int]] = {}
    for unit in sorted(units, key=lambda unit: (unit.risk, unit.dag_ids)):
        # Blocked and never-idle groups wait for work or a decision, which should hold up no other.
        kind = unit.risk.is_blocked, unit.risk.rank, unit.is_never_idle, unit.team
        wave, size = filling.get(kind, ([], max_dags))
        if size + len(unit.dag_ids) > max_dags:
            wave, size = [], 0
            waves.append(wave)
        wave.append(unit)
        filling[kind] = wave, size + len(unit.dag_ids)
    return sorted(waves, key=lambda wave: wave[-1].risk)
