"""`sync --logs`: copy the task logs of carried runs to where the new side's UI looks for them."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import islice

from mwaa_cutover.aws.task_logs import OLDEST_EVENT, TaskLogs, run_prefix
from mwaa_cutover.model.records import Note
from mwaa_cutover.progress import counted
from mwaa_cutover.sides.pair import Pair
from mwaa_cutover.waiting import in_parallel

# The quotas are per account, and Airflow's UI draws on them too.
_RUNS_AT_ONCE = 4


@dataclass
class CopiedLogs:
    streams: int = 0
    events: int = 0
    notes: list[Note] = field(default_factory=list)


def copy_logs(pair: Pair, dag_ids: Collection[str], days: int) -> CopiedLogs:
    source, target = (TaskLogs(pair.account.logs, environment.name) for environment in (pair.old, pair.new))
    since = pair.clock.now() - min(timedelta(days=days), OLDEST_EVENT - timedelta(hours=1))
    since_ms = int(since.timestamp() * 1000)
    histories = pair.on_both(lambda side: side.history(dict.fromkeys(dag_ids, since)))
    prefixes = []
    for dag_id in dag_ids:
        # The copy may have another id than its original.
        copies = {run.moment: run.run_id for run in histories["new"][dag_id].runs if run.is_copy}
        prefixes += [
            (run_prefix(dag_id, run.run_id), run_prefix(dag_id, copies[run.moment]))
            for run in histories["old"][dag_id].runs
            if not run.is_copy and run.moment in copies and run.started_at and run.started_at >= since
        ]
    done: list[tuple[str, int, bool]] = []
    begun: list[str] = []

    def copy_run(names: tuple[str, str]) -> None:
        old, new = names
        begun.append(old)
        pair.progress.status(f"Copying task logs: run {len(begun):,} of {counted(len(prefixes), 'run')}")
        streams = source.streams(old)
        present = target.streams(new) if streams else []
        for stream in streams:
            name = new + stream.removeprefix(old)
            if name not in present:
                target.create(name)
            # A copy that was cut short goes on after the events that it has.
            have = sum(1 for _ in target.read(name, since_ms)) if name in present else 0
            done.append((stream, *target.append(name, islice(source.read(stream, since_ms), have, None))))

    in_parallel(copy_run, prefixes, _RUNS_AT_ONCE)
    reason = f"some of it is older than {target.group} keeps events, and stays in {source.group}"
    return CopiedLogs(
        streams=sum(bool(events) for _, events, _ in done),
        events=sum(events for _, events, _ in done),
        notes=[Note(f"log {stream}", reason) for stream, _, has_rejects in done if has_rejects],
    )
