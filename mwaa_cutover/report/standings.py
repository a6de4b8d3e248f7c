"""The tone and the words for a DAG, a wave and the whole migration. Pure."""

from collections import Counter
from collections.abc import Sequence

from mwaa_cutover.progress import counted
from mwaa_cutover.report.concerns import KINDS, gravest_first
from mwaa_cutover.report.evidence import Concern, DagEvidence, Place, Standing

ON_NEW: tuple[Place, ...] = ("proven", "unproven", "paused")
PLACES: dict[Place, str] = {
    "proven": "Moved, has run",
    "unproven": "Not yet proven",
    "paused": "Paused by owner",
    "old": "Not moved",
    "written-off": "Written off",
    "unknown": "Dark or unknown",
}


def moved(dags: Sequence[DagEvidence]) -> int:
    return sum(dag.place in ON_NEW for dag in dags)


def of_dag(place: Place, concerns: Sequence[Concern], *, is_in_doubt: bool) -> Standing:
    """A doubt about the whole, such as a part that was not read, takes the green from every DAG."""
    if concerns:
        kind = KINDS[gravest_first(concerns)[0].kind]
        return Standing(kind.tone, kind.label)
    if place == "unknown":
        return Standing("caution", PLACES[place])
    return Standing("good" if place == "proven" and not is_in_doubt else "plain", PLACES[place])


def of_wave(dags: Sequence[DagEvidence], *, is_in_doubt: bool) -> Standing:
    tones, places = Counter(dag.standing.tone for dag in dags), Counter(dag.place for dag in dags)
    if not dags:
        return Standing("plain", "No DAGs")
    if tones["fault"]:
        return Standing("fault", f"Faults in {counted(tones['fault'], 'DAG')}")
    if tones["caution"]:
        labels = {dag.standing.label for dag in dags}
        is_uniform = len(labels) == 1 and tones["caution"] == len(dags)
        return Standing("caution", labels.pop() if is_uniform else f"{counted(tones['caution'], 'DAG')} to review")
    if places["written-off"] == len(dags):
        return Standing("plain", PLACES["written-off"])
    if places["old"]:
        return Standing("plain", "Partly moved" if moved(dags) else "Not moved")
    if is_in_doubt:
        return Standing("caution", "Moved, in doubt")
    if places["unproven"]:
        return Standing("plain", f"{places['unproven']:,} not yet proven")
    return Standing("good", "Moved, proven") if places["proven"] else Standing("plain", "Moved, all paused")


def of_all(dags: Sequence[DagEvidence], concerns: Sequence[Concern]) -> Standing:
    places, all_dags = Counter(dag.place for dag in dags), counted(len(dags), "DAG")
    progress = f"{moved(dags):,} of {all_dags} moved"
    progress += f" and {places['written-off']:,} written off" if places["written-off"] else ""
    if faults := [it for it in concerns if it.tone == "fault"]:
        named = {it.dag_id for it in faults if it.dag_id}
        return Standing("fault", f"Action needed: faults in {counted(len(named), 'DAG') if named else 'the new side'}")
    if any(it.kind == "unread" for it in concerns):
        return Standing("caution", "Incomplete: part of the evidence could not be read")
    if concerns or places["unknown"]:
        return Standing("caution", f"{progress}, with points to review")
    if not dags:
        return Standing("plain", "The old side has no DAGs")
    if places["old"] or not moved(dags):
        return Standing("plain", f"{progress}; no fault so far" if moved(dags) else "No DAG has moved yet")
    if places["unproven"] or not places["proven"]:
        return Standing("plain", f"{progress}; {moved(dags) - places['proven']:,} yet to run on the new side")
    return Standing("good", f"{progress}, with no run doubled or missed")
