"""The results of the bake, `watch` and `can-retire` as text for people."""

from collections import Counter
from datetime import timedelta

from rich.padding import Padding
from rich.text import Text

from mwaa_cutover.cli.render import LISTED, Parts, table_of
from mwaa_cutover.guard.comparison import Baked, Sample
from mwaa_cutover.guard.findings import WatchFinding
from mwaa_cutover.guard.retire import Retirement
from mwaa_cutover.guard.watch import Watched
from mwaa_cutover.progress import counted, some, spoken

_STYLES = {"failed": "red", "not yet proven": "yellow"}


def bake(judged: dict[str, Baked]) -> Parts:
    def cells(sample: Sample | None) -> tuple[str, str]:
        if sample is None:
            return "", ""
        usual = "" if sample.median_seconds is None else spoken(timedelta(seconds=sample.median_seconds))
        return f"{sample.failures}/{sample.runs}", usual

    table = table_of("DAG", "Bake", ">Failed before", ">Took", ">Failed now", ">Takes")
    for dag_id, it in judged.items():
        table.add_row(dag_id, it.verdict, *cells(it.before), *cells(it.after), style=_STYLES.get(it.verdict))
    yield ""
    yield table
    for verdict, style in _STYLES.items():
        for why in dict.fromkeys(it.why for it in judged.values() if it.verdict == verdict):
            yield Text(f"{verdict}: {some(d for d, it in judged.items() if it.why == why)} ({why}).", style)
    counts = Counter(it.verdict for it in judged.values())
    summary = ", ".join(f"{count:,} {verdict}" for verdict, count in sorted(counts.items()))
    style = next((style for verdict, style in _STYLES.items() if verdict in counts), "green")
    yield Text(f"Bake: {summary}.", f"bold {style}")


def watched(found: Watched, *, would_accept: bool) -> Parts:
    yield from (f"Forwarded {stray.dag_id} {stray.run_id}." for stray in found.forwarded)
    yield from (Text(f"Not forwarded: {why}.", "yellow") for why in found.not_forwarded)
    yield from _findings(found.findings)
    if found.moving:
        yield f"Left out, as they are being moved: {some(found.moving)}."
    if found.forwardable and not found.not_forwarded:
        triggers = counted(len(found.forwardable), "trigger")
        yield f"`mwaa-cutover watch --forward --execute` passes {triggers} on to the new side."
    if would_accept and found.acceptable:
        yield f"This was a dry run. With --execute, {counted(len(found.acceptable), 'finding')} would be accepted."
    accepted = f", besides {found.accepted:,} accepted" if found.accepted else ""
    summary = f"{counted(found.dags, 'DAG')} watched: {counted(len(found.findings), 'finding')}{accepted}."
    yield Text(summary, "bold red" if found.findings else "bold green")


def to_forward(found: Watched) -> Parts:
    yield "To be run on the new side:"
    yield from (f"  {stray.dag_id} {stray.run_id}" for stray in found.forwardable)


def to_accept(found: Watched) -> Parts:
    yield "Not to be raised again:"
    yield from _findings(found.acceptable)


def retirement(found: Retirement) -> Parts:
    for condition in found.conditions:
        yield Text.assemble(("no   ", "bold red") if condition.obstacles else ("yes  ", "green"), condition.name)
        yield from (Padding.indent(Text(obstacle), 7) for obstacle in condition.obstacles[:LISTED])
        if len(condition.obstacles) > LISTED:
            yield f"       ... and {len(condition.obstacles) - LISTED:,} more; --json lists them all."
    if found.written_off:
        yield f"Written off: {some(found.written_off)}."
    old, new = found.dollars_a_day["old"], found.dollars_a_day["new"]
    if old and new:
        yield f"Both cost at least ${old + new:,.2f} a day at us-east-1's list prices, ${old:,.2f} of it the old side."
    yield Text(f"{found.environment} {'cannot go yet' if found.exit_code else 'can go'}.", "bold")
    for number, step in enumerate(found.steps, 1):
        yield f"\n{number}. {step.what}"
        yield from (Text(f"   {command}", "cyan") for command in step.commands)


def _findings(findings: list[WatchFinding]) -> Parts:
    shown: Counter[str] = Counter()
    for finding in findings:
        shown[finding.kind] += 1
        if shown[finding.kind] <= LISTED:
            yield Text.assemble(
                (f"{finding.kind}: ", "red"), f"{finding.dag_id}: " if finding.dag_id else "", finding.message
            )
    yield from (
        f"... and {n - LISTED:,} more {kind}; --json lists them all." for kind, n in shown.items() if n > LISTED
    )
