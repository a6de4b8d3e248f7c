"""Results as text for people."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime

from rich import box
from rich.console import RenderableType
from rich.table import Column, Table
from rich.text import Text

from mwaa_cutover.cutover.copying import Copied
from mwaa_cutover.cutover.forced import ForcedRollback
from mwaa_cutover.cutover.outcome import Outcome
from mwaa_cutover.cutover.plan.plan import Plan
from mwaa_cutover.cutover.resolve import Resolution
from mwaa_cutover.cutover.sync import Sync
from mwaa_cutover.model.settings import SettingChanges
from mwaa_cutover.progress import counted, some
from mwaa_cutover.proof.ledger import FAULTS
from mwaa_cutover.proof.status import Status
from mwaa_cutover.proof.verify import Ledger

Parts = Iterator[RenderableType]

LISTED = 20
_ROW_NOUNS = {
    "dag_run": "run",
    "task_instance": "task instance",
    "xcom": "XCom",
    "asset_event": "dataset event",
    "log": "audit log row",
    "variable": "variable",
    "connection": "connection",
    "pool": "pool",
}


def plan(found: Plan) -> Parts:
    if found.dags:
        groups = counted(found.dags[-1].group, "group")
        dags = counted(len(found.dags), "DAG")
        yield f'wave "{found.wave}": {dags} in {groups}, from {found.source} to {found.target}.'
        table = table_of("DAG", ">Group", ">Runs", "Next run (UTC)", "Now")
        for dag in found.dags:
            now = "deleted" if dag.was_deleted else "paused by its owner" if dag.paused else dag.busy or "idle"
            table.add_row(
                dag.dag_id,
                str(dag.group),
                f"{dag.facts.runs:,}",
                _time(dag.next_run.run_after if dag.next_run else None),
                now,
            )
        yield table
    yield from _setting_changes(found.settings, found.target)
    if found.already_there:
        yield f"Already on {found.target}: {some(found.already_there)}."
    yield from (Text(warning, "yellow") for warning in found.warnings)


def outcome(found: Outcome, command: str) -> Parts:
    planned, again = found.plan, f"`mwaa-cutover {command} --execute`"
    if not found.executed or not planned.dags:
        yield from plan(planned)
    if planned.problems:
        yield Text(
            f'wave "{planned.wave}" is refused.' + ("" if found.resumed else " Nothing was changed."), "bold red"
        )
        yield from (f"  {problem}" for problem in planned.problems)
    elif not planned.dags and not found.error:
        done = "finished what an earlier command began" if found.resumed else "nothing to move"
        yield f'wave "{planned.wave}": {done}.'
    elif not found.executed and not found.error:
        yield f"This was a dry run. To do it: {again}."
    elif found.executed:
        dark = [seconds for seconds in found.moved.values() if seconds]
        longest = f"; the longest dark time was {max(dark):.1f} s" if dark else ""
        moved = (
            f"{len(found.moved)} of {counted(len(planned.dags) + len(planned.held), 'DAG')} moved to {planned.target}"
        )
        yield Text(f'wave "{planned.wave}": {moved}{longest}.', "bold")
        yield from _copied(found.copied)
    if found.ledger:
        yield from _faults(found.ledger)
    yield from _failed_runs(found, command)
    if found.error:
        yield Text(found.error, "red")
    by_reason = defaultdict(list)
    for dag_id, reason in found.stayed.items():
        by_reason[reason.rstrip(".")].append(dag_id)
    for reason, dag_ids in by_reason.items():
        yield Text(f"Still on {planned.source}, as before: {', '.join(dag_ids)} ({reason}).", "yellow")
    if found.unsettled:
        yield Text(
            f"Running, but ticks or events of their pause may still lack their runs: {', '.join(found.unsettled)}.",
            "yellow",
        )
    if found.dark:
        yield Text(
            f"DARK, or in an unknown state: {', '.join(found.dark)}. Run {again} again now, from any machine.",
            "bold red",
        )
    elif found.stayed.keys() - planned.held.keys() or found.unsettled:
        yield f"Try again with {again}."
        yield from found.advice


def _failed_runs(found: Outcome, command: str) -> Parts:
    if found.rerun:
        succeeded = sum(it.state == "success" for it in found.rerun)
        yield f"Ran the failed tasks of {counted(len(found.rerun), 'run')} again; {succeeded:,} succeeded."
    for it in found.rerun:
        if it.state != "success":
            yield Text(f"  {it.run.dag_id} {it.run.run_id} is {it.state}.", "yellow")
    if found.failed_runs:
        yield Text(f"{counted(len(found.failed_runs), 'run')} had failed on {found.plan.source}:", "bold yellow")
        yield from (f"  {run.dag_id} {run.run_id}" for run in found.failed_runs[:LISTED])
        if len(found.failed_runs) > LISTED:
            yield f"  ... and {len(found.failed_runs) - LISTED:,} more; --json lists them all."
        yield f"`mwaa-cutover {command} --rerun-failed --execute` runs their failed tasks on {found.plan.target}."


def forced_risks(found: ForcedRollback) -> Parts:
    yield Text(f"{found.source} cannot be reached: {found.cause}", "bold red")
    table = table_of("DAG", "What it ran is unknown since (UTC)")
    for dag_id, since in found.unknown_since.items():
        table.add_row(dag_id, _time(since))
    yield table
    yield (
        f"Started on {found.target} without that, a DAG with catchup runs every interval since then again, and one "
        f"without runs the last again. Changed variables stay behind. {found.source} may still be running them too."
    )


def forced(found: ForcedRollback) -> Parts:
    command = f"mwaa-cutover rollback {found.wave} --execute"
    if found.executed:
        yield f"Unpaused on {found.target}, and in an unknown state on {found.source}: {some(found.unknown_since)}."
        yield f"As soon as {found.source} answers, run `{command}` to pause them there."
    else:
        yield from forced_risks(found)
        yield f"Nothing was changed. Wait for {found.source}, or accept that with `{command} --ok-to-run-twice`."


def sync_plan(found: Sync) -> Parts:
    history = f"{counted(len(found.runs), 'DAG')} with {counted(sum(found.runs.values()), 'run')}"
    yield f"From {found.source} to {found.target}: variables, connections, pools, and what is new of {history}."
    yield from _setting_changes(found.settings, found.target)
    if found.already_moved:
        yield f"Already on {found.target}: {some(found.already_moved)}."
    yield from (Text(f"Left out: {dag_id}: {reason}.", "yellow") for dag_id, reason in found.left_out.items())


def sync(found: Sync) -> Parts:
    if found.executed:
        yield from _copied(found.copied)
        if found.logs:
            yield f"Copied {counted(found.logs.streams, 'task log')} with {counted(found.logs.events, 'line')}."
            yield from (Text(f"{note.item}: {note.reason}.", "yellow") for note in found.logs.notes[:LISTED])
        if found.left_out:
            yield Text(f"Left out: {some(found.left_out)}.", "yellow")
    else:
        yield from sync_plan(found)
        yield f"This was a dry run. To do it: `mwaa-cutover sync {found.wave + ' ' if found.wave else ''}--execute`."


def resolution_plan(found: Resolution) -> Parts:
    if found.change:
        yield f"{found.item} will be {found.change} on {found.target}, to match the {found.use} side."
    else:
        yield f"Each side will keep its own {found.item}, until either one changes it."


def resolution(found: Resolution) -> Parts:
    if not found.executed:
        yield from resolution_plan(found)
        yield "This was a dry run. To do it, add --execute."
    else:
        yield (
            f"{found.item} was {found.change} on {found.target}."
            if found.change
            else f"Each side keeps its {found.item}."
        )


def _setting_changes(found: SettingChanges, target: str) -> Parts:
    yield from (f"To be {what} on {target}: {', '.join(items)}." for what, items in _by_change(found.changed).items())
    if found.conflicts:
        yield Text(f"Changed on both sides: {', '.join(found.conflicts)}.", "yellow")
    yield from (Text(f"{note.item}: {note.reason}.", "yellow") for note in found.notes)


def _by_change(changed: Mapping[str, str]) -> dict[str, list[str]]:
    return {what: [item for item in changed if changed[item] == what] for what in sorted(set(changed.values()))}


def status(found: Status) -> Parts:
    table = table_of("DAG", "Wave", "Owner", "State", "Moved (UTC)", ">Dark")
    for dag in sorted(found.dags, key=lambda dag: (dag.wave is None, dag.wave)):
        state = dag.state if dag.is_on_new_side else f"{dag.state}; not on new"
        dark = f"{dag.dark_seconds:.1f} s" if dag.dark_seconds else ""
        style = "bold red" if dag.is_dark or dag.owner == "both" else None
        table.add_row(dag.dag_id, dag.wave or "", dag.owner, state, _time(dag.moved_at), dark, style=style)
    yield table
    owners = Counter(dag.owner for dag in found.dags)
    yield f"{counted(len(found.dags), 'DAG')}: {owners['old']} on the old side, {owners['new']} on the new."
    if found.lock:
        yield f"The lock is held by {found.lock}."
    if both := [dag.dag_id for dag in found.dags if dag.owner == "both"]:
        yield Text(f"Unpaused on BOTH sides: {some(both)}. Pause each on one side now.", "bold red")
    for command in sorted({str(dag.finish_with) for dag in found.dags if dag.is_dark}):
        dark = some(dag.dag_id for dag in found.dags if dag.is_dark and dag.finish_with == command)
        yield Text(f"DARK, or in an unknown state: {dark}. Run `{command}` now.", "bold red")


def ledger(found: Ledger) -> Parts:
    table = table_of("DAG", "Owner", ">On old", ">On new", ">Doubled", ">Missed", ">Pending")
    for dag in found.dags:
        counts = [dag.count("once", "old"), dag.count("once", "new")]
        counts += [dag.count("doubled"), dag.count("missed"), dag.count("pending")]
        table.add_row(dag.dag_id, dag.owner, *map(str, counts), style="red" if any(map(dag.count, FAULTS)) else None)
    yield table
    differences = [f"{dag_id}: {text}." for dag_id, content in found.content.items() for text in content.differences]
    yield from (Text(text, "red") for text in differences[:LISTED])
    if found.content:
        compared, changed = (
            sum(getattr(dag, name) for dag in found.content.values()) for name in ("compared", "changed_since")
        )
        since = f"; {changed:,} more changed in Airflow after their copy" if changed else ""
        runs, different = counted(compared, "run"), counted(len(differences), "difference")
        yield f"Content: {runs} compared with their copies, {different}{since}."
        if differences:
            yield "`mwaa-cutover sync --afresh --execute` repairs the DAGs that have not moved. So does each move."
    yield from (Text(f"{conflict}.", "red") for conflict in found.conflicts)
    yield from _faults(found)


def _faults(found: Ledger) -> Parts:
    faults = [(dag.dag_id, line) for dag in found.dags for line in dag.lines if line.verdict in FAULTS]
    for dag_id, line in faults[:LISTED]:
        yield Text(
            f"{line.verdict}: {dag_id}, {line.kind} {_time(line.at)}" + (f" ({line.detail})" if line.detail else ""),
            "red",
        )
    if len(faults) > LISTED:
        yield f"... and {len(faults) - LISTED} more; --json lists them all."
    for dag in found.dags:
        if dag.is_dark or dag.owner == "both":
            yield Text(
                f"{dag.dag_id} is {'dark, or in an unknown state' if dag.is_dark else 'unpaused on both sides'}.",
                "bold red",
            )
    totals = found.totals
    others = "".join(f", {totals[verdict]:,} {verdict}" for verdict in ("stray", "pending") if totals[verdict])
    skipped = f" Airflow itself skipped {totals['skipped']:,}, away from any move." if totals["skipped"] else ""
    summary = (
        "Ledger: {once:,} ran exactly once, {doubled:,} doubled, {missed:,} missed".format(**totals) + others + "."
    )
    yield Text(summary + skipped, "bold red" if faults else "bold green")


def _copied(found: Copied) -> Parts:
    rows = [counted(found.rows[table], noun) for table, noun in _ROW_NOUNS.items() if found.rows.get(table)]
    yield f"Copied {', '.join(rows)}." if rows else "There was nothing new to copy."
    for what, items in _by_change(found.settings).items():
        yield from [f"{what.capitalize()}: {some(items, LISTED)}."] if what != "added" else ()
    if found.conflicts:
        yield Text(f"Changed on both sides, and left as they are on each: {', '.join(found.conflicts)}.", "yellow")
    yield from (Text(f"{note.item}: {note.reason}.", "yellow") for note in found.notes[:LISTED])
    if len(found.notes) > LISTED:
        yield f"... and {len(found.notes) - LISTED:,} more, in --json and under receipts/ in the transfer bucket."


def table_of(*headers: str) -> Table:
    """A header that starts with > is aligned to the right."""
    columns = [
        Column(name.lstrip(">"), justify="right" if name[0] == ">" else "left", overflow="fold") for name in headers
    ]
    return Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)


def _time(moment: datetime | None) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S}" if moment else ""
