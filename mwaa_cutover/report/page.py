"""The evidence as one HTML page that needs nothing else."""

import base64
import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from statistics import median

from jinja2 import Environment, PackageLoader, StrictUndefined

from mwaa_cutover.preflight.findings import RULES
from mwaa_cutover.progress import counted, some
from mwaa_cutover.report import concerns, graph, standings, strip
from mwaa_cutover.report.evidence import DagEvidence, Evidence

_TONES = ("fault", "caution")
_UNFOLDED_DAGS = 40
_FOREMOST_DAGS = 6


def page(evidence: Evidence) -> str:
    loader = PackageLoader(__package__)
    jinja = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    jinja.filters |= {"utc": concerns.utc, "n": "{:,}".format, "seconds": _seconds, "counted": counted, "some": some}
    jinja.filters["union"] = lambda groups: sorted(set().union(*groups))
    script = loader.get_source(jinja, "page.js")[0]
    dags = sorted(evidence.dags, key=lambda dag: (*_TONES, dag.standing.tone).index(dag.standing.tone))
    dark = [pause.dark_seconds for dag in dags for pause in dag.pauses if pause.dark_seconds is not None]
    return jinja.get_template("page.html").render(
        report=evidence,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        dags={dag.dag_id: dag for dag in dags},
        by_wave=_grouped(dags, lambda dag: dag.wave),
        is_small=len(dags) <= _UNFOLDED_DAGS,
        foremost=_foremost(dags),
        places=Counter(dag.place for dag in dags),
        moved=standings.moved(dags),
        dark=(max(dark), median(dark)) if dark else None,
        concerns_by_kind=_grouped(evidence.concerns, lambda it: it.kind),
        concerns_by_dag=_grouped(evidence.concerns, lambda it: it.dag_id),
        findings_by_rule=_grouped(evidence.findings, lambda it: (it.severity, it.rule, bool(it.waived))),
        drawings=graph.drawings(evidence.links),
        strips={dag.dag_id: strip.strip(dag, dag.timeline, evidence.made_at) for dag in dags if dag.timeline},
        KINDS=concerns.KINDS,
        PLACES=standings.PLACES,
        RULES=RULES,
        STRIP_WIDTH=strip.WIDTH,
        NODE_HEIGHT=graph.NODE_HEIGHT,
        LONGEST_LABEL=graph.LONGEST_LABEL,
    )


def _foremost(dags: list[DagEvidence]) -> list[DagEvidence]:
    """What a large report shows before anything is unfolded: faults, then the latest moves."""
    latest = sorted((dag for dag in dags if dag.pauses), key=lambda dag: dag.pauses[-1].paused_at, reverse=True)
    faulty = [dag for dag in dags if dag.standing.tone == "fault"]
    return (faulty + [dag for dag in latest if dag.standing.tone != "fault"])[:_FOREMOST_DAGS]


def _grouped[Item, Key](items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def _seconds(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
