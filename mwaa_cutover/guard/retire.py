"""`can-retire`: whether the old environment can go."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import timedelta

from mwaa_cutover.config import SideName
from mwaa_cutover.errors import Exit
from mwaa_cutover.guard.cost import dollars_a_day
from mwaa_cutover.guard.removal import Step, removal_steps
from mwaa_cutover.guard.watch import watch
from mwaa_cutover.model.ownership import owner
from mwaa_cutover.model.proven import is_proven, real_runs
from mwaa_cutover.model.records import OUR_PREFIX
from mwaa_cutover.model.selection import users_dags
from mwaa_cutover.progress import counted, some, spoken
from mwaa_cutover.proof.compare import compare_sides
from mwaa_cutover.proof.verify import read_histories
from mwaa_cutover.sides.pair import Pair
from mwaa_cutover.sides.side import database_of


@dataclass(frozen=True)
class Condition:
    name: str
    obstacles: list[str]


@dataclass(frozen=True)
class Retirement:
    environment: str
    conditions: list[Condition]
    written_off: list[str]
    dollars_a_day: dict[SideName, float | None]
    steps: list[Step]  # only once every condition is met

    @property
    def exit_code(self) -> Exit:
        return Exit.REFUSED if any(condition.obstacles for condition in self.conditions) else Exit.DONE


def can_retire(pair: Pair) -> Retirement:
    rules, dags = pair.config.retirement, pair.dags()
    pair.stand_by(dags)
    watched = watch(pair)
    journal, everything = pair.journal.entries, users_dags(dags, pair.journal.entries)
    moved = [dag_id for dag_id in everything if owner(dag_id, dags, journal) == "new"]
    written_off = [dag_id for dag_id in everything if rules.writes_off(dag_id)]
    histories = read_histories(pair, everything)
    arrived = {dag_id: move.paused_at for dag_id in moved if (move := journal.last_arrival(dag_id))}
    proven = {
        dag_id
        for dag_id in moved
        if is_proven(
            real_runs({side: found[dag_id] for side, found in histories.items()}), journal.last_arrival(dag_id)
        )
    }
    running = [
        dag_id
        for dag_id in everything
        if any(run.state == "running" and not run.is_copy for run in histories["old"][dag_id].runs)
        and dag_id not in moved
    ]
    # Such as one whose file does not load on the old side just now.
    held = [
        dag_id
        for dag_id, dag in dags["new"].items()
        if dag.paused and dag_id not in everything and not (dag_id.startswith(OUR_PREFIX) or rules.writes_off(dag_id))
    ]
    write_off = "list them under `retirement.written_off`"
    obstacles = {
        "Every DAG has moved or is written off": _naming(
            everything.keys() - {*moved, *written_off}, f"Move them, or {write_off}."
        )
        + _naming(held, f"Only the new side lists them, paused. Mend and move them, unpause them, or {write_off}.")
        + _naming(running, "They have a run going on the old side."),
        "Each has had a successful run on the new side": _naming(
            set(moved) - proven - set(written_off), f"Wait for a run, trigger one, or {write_off}."
        ),
        "`watch` finds nothing": [f"{it.dag_id or it.kind}: {it.message}" for it in watched.findings]
        + _naming(watched.moving, "A command is moving them."),
        f"No caller has reached the old side in {spoken(rules.quiet_period)}": [
            f"{it.target}: {counted(it.calls, it.kind)}, the last on {it.last:%Y-%m-%d %H:%M} UTC."
            for it in database_of(pair.old).callers(pair.clock.now() - rules.quiet_period)
        ],
        f"The rollback period of {spoken(rules.rollback_period)} is over": [
            f"It ends on {end:%Y-%m-%d %H:%M} UTC."
            for end in [max(arrived.values()) + rules.rollback_period if arrived else None]
            if end and end > pair.clock.now()
        ],
        "The history is on the new side": list(_history_obstacles(pair, moved, set(moved) - arrived.keys())),
        f"Task logs are kept for {spoken(rules.keep_logs)}": list(_log_obstacles(pair)),
    }
    return Retirement(
        pair.old.name,
        [Condition(name, found) for name, found in obstacles.items()],
        written_off,
        {side.which: dollars_a_day(side.facts) for side in (pair.old, pair.new)},
        [] if any(obstacles.values()) else removal_steps(pair),
    )


def _history_obstacles(pair: Pair, moved: list[str], by_hand: set[str]) -> Iterator[str]:
    config = pair.config
    if config.retirement.ok_to_lose_history:
        return
    consent = "Take what you need from the old side, then set `retirement.ok_to_lose_history: true`."
    if config.history_days is not None:
        setting = f"history: {config.history}" if pair.new.database else "mode: api-only"
        yield f"With `{setting}`, the rest goes with the environment. {consent}"
    yield from _naming(by_hand, f"They were moved by hand, without their history. {consent}")
    contents = compare_sides(pair, moved)
    yield from _naming([d for d, it in contents.items() if it.differences], f"`verify` finds differences. {consent}")


def _log_obstacles(pair: Pair) -> Iterator[str]:
    """Deleting an environment leaves its log groups, which go on expiring by their own rule."""
    if not (name := pair.old.facts.task_log_group):
        return
    groups = pair.account.logs.describe_log_groups(logGroupNamePrefix=name)["logGroups"]
    days = [group.get("retentionInDays") for group in groups if group["logGroupName"] == name]
    if not days:
        yield f"The log group {name} is gone."
    elif days[0] and timedelta(days=days[0]) < pair.config.retirement.keep_logs:
        yield f"{name} keeps them for {counted(days[0], 'day')}. Raise its retention, or lower `retirement.keep_logs`."


def _naming(dag_ids: Iterable[str], advice: str) -> list[str]:
    names = sorted(dag_ids)
    return [f"{counted(len(names), 'DAG')}: {some(names, 20)}. {advice}"] if names else []
