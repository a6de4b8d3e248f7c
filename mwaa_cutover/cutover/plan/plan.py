"""What a move would do. A dry run shows this."""

from dataclasses import dataclass, field

from mwaa_cutover.model.links import Group, form_groups
from mwaa_cutover.model.records import DagFacts, Link, Tick
from mwaa_cutover.model.settings import SettingChanges, SettingsUsed, SettingUsers


@dataclass(frozen=True)
class PlannedDag:
    dag_id: str
    group: int
    paused: bool
    busy: str | None
    next_run: Tick | None
    facts: DagFacts
    # In a rollback only. The old side's schedule decides its next run, because the new side's differs or is unknown.
    has_own_schedule: bool = False
    was_deleted: bool = False  # on the new side, with its runs, though it had arrived there running


@dataclass
class Plan:
    wave: str
    source: str
    target: str
    dags: list[PlannedDag] = field(default_factory=list)
    already_there: list[str] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    code_links: list[Link] = field(default_factory=list)  # of all DAGs: those that Airflow does not know
    settings_used: dict[str, SettingsUsed] = field(default_factory=dict)  # of all DAGs whose code was checked
    setting_users: SettingUsers = field(default_factory=SettingUsers)
    settings: SettingChanges = field(default_factory=SettingChanges)
    held: dict[str, str] = field(default_factory=dict)  # in a rollback, the DAGs that cannot go while others do
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def facts(self) -> dict[str, DagFacts]:
        return {dag.dag_id: dag.facts for dag in self.dags}

    def groups(self) -> list[Group]:
        return form_groups([dag.dag_id for dag in self.dags], self.links)
