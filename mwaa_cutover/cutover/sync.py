"""`sync`: copy settings and finished history ahead, while everything keeps running."""

from collections.abc import Callable
from dataclasses import dataclass, field

from mwaa_cutover.config import Wave
from mwaa_cutover.cutover.copying import Copied, Copier
from mwaa_cutover.cutover.logs import CopiedLogs, copy_logs
from mwaa_cutover.cutover.plan.gates import presence_problem
from mwaa_cutover.cutover.proving import Prover
from mwaa_cutover.errors import Exit
from mwaa_cutover.model.ownership import owner
from mwaa_cutover.model.selection import select, users_dags
from mwaa_cutover.model.setting_users import setting_users
from mwaa_cutover.model.settings import SettingChanges
from mwaa_cutover.proof.settings import preview_settings
from mwaa_cutover.sides.migration import Migration
from mwaa_cutover.sides.pair import Pair


@dataclass
class Sync:
    wave: str | None
    source: str
    target: str
    runs: dict[str, int]  # by DAG, on the source
    already_moved: list[str]
    left_out: dict[str, str]
    settings: SettingChanges
    executed: bool = False
    copied: Copied = field(default_factory=Copied)
    logs: CopiedLogs | None = None

    @property
    def exit_code(self) -> Exit:
        # Without a wave, DAGs that are not ported yet are to be expected.
        return Exit.PARTLY_DONE if self.executed and self.wave and self.left_out else Exit.DONE


def sync(
    migration: Migration,
    wave: Wave | None,
    approve: Callable[[Sync], None] | None,
    log_days: int | None = None,
    afresh: bool = False,
) -> Sync:
    """Without `approve`, a dry run."""
    with migration.changing("sync", "new") if approve else migration.reading("new") as pair:
        dags, journal = pair.dags(), pair.journal.entries
        everything = users_dags(dags, journal)
        owners = {dag_id: owner(dag_id, dags, journal) for dag_id in (select(wave, everything) if wave else everything)}
        left_out = {
            dag_id: problem
            for dag_id, side in owners.items()
            if side != "new"
            and (
                problem := "it is unpaused on both sides"
                if side == "both"
                else presence_problem(dags["new"].get(dag_id), pair.new.name)
            )
        }
        pair.stand_by(dags)
        survey = pair.old.survey(
            [dag_id for dag_id, side in owners.items() if side == "old" and dag_id not in left_out]
        )
        users = setting_users(journal.settings_used, [], "new", dags, journal)
        result = Sync(
            wave.name if wave else None,
            pair.old.name,
            pair.new.name,
            runs={dag_id: facts.runs for dag_id, facts in survey.dags.items()},
            already_moved=[dag_id for dag_id, side in owners.items() if side == "new"],
            left_out=left_out | survey.unreadable,
            settings=preview_settings(pair, "new", users),
        )
        if approve:
            approve(result)
            journal.begin_with(everything)
            copied_before = {d: runs for d, runs in result.runs.items() if d in pair.checkpoints("old")}
            for dag_id in survey.dags if afresh else ():
                pair.checkpoints("old").pop(dag_id, None)
            copier = Copier(pair, users)
            copier.copy_ahead(survey.dags)
            Prover(pair, copier, copied_before if afresh else _miscounted(pair, copied_before)).prove_all()
            result.executed, result.copied = True, copier.copied
            if log_days:
                result.logs = copy_logs(pair, [*result.runs, *result.already_moved], log_days)
        return result


def _miscounted(pair: Pair, runs: dict[str, int]) -> dict[str, int]:
    """Comparing every run would make a `sync` with nothing new several times slower, and each move does it anyway."""
    copies = pair.new.survey(runs).dags if runs and pair.new.database else {}
    return {dag_id: runs[dag_id] for dag_id, facts in copies.items() if facts.runs != runs[dag_id]}
