"""Which DAGs a wave means."""

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

from mwaa_cutover.config import Wave
from mwaa_cutover.config.fields import suggestion
from mwaa_cutover.errors import UsageError
from mwaa_cutover.model.moves import Entries
from mwaa_cutover.model.ownership import Listings, Ownership
from mwaa_cutover.model.records import OUR_PREFIX, Dag


def users_dags(dags: Listings, journal: Entries) -> dict[str, Dag]:
    """The old side's DAGs, and those that have moved and were then taken off it."""
    moved = {dag_id: dag for dag_id, dag in dags["new"].items() if dag_id in journal.moves}
    # A DAG whose move is unfinished must not drop out of sight, even if no side lists it.
    moved |= {d: Dag(d, paused=True) for d in journal.moves.keys() - moved if Ownership.of(d, {}, journal).unfinished}
    return {
        dag_id: dag for dag_id, dag in sorted((moved | dict(dags["old"])).items()) if not dag_id.startswith(OUR_PREFIX)
    }


def matches_any(dag_id: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(dag_id, pattern) for pattern in patterns)


def is_in(wave: Wave, dag: Dag) -> bool:
    chosen = matches_any(dag.dag_id, wave.dags) or set(wave.tags) & set(dag.tags) or set(wave.owners) & set(dag.owners)
    return bool(chosen) and not matches_any(dag.dag_id, wave.exclude)


def select(wave: Wave, dags: Mapping[str, Dag]) -> list[str]:
    """A selector that matches nothing is most likely a typo, which would leave a DAG behind or let one through."""
    known = {
        "dags": list(dags),
        "exclude": list(dags),
        "tags": sorted({tag for dag in dags.values() for tag in dag.tags}),
        "owners": sorted({owner for dag in dags.values() for owner in dag.owners}),
    }
    problems = [
        f'wave "{wave.name}": "{given}" in {key} matches no DAG on the old side. {suggestion(given, names)}'.strip()
        for key, names in known.items()
        for given in getattr(wave, key)
        if given not in names
        and not (key in ("dags", "exclude") and any(fnmatchcase(name, given) for name in names))
        # A glob under `exclude` may be a precaution.
        and not (key == "exclude" and set(given) & set("*?["))
    ]
    if problems:
        raise UsageError("\n".join(problems))
    return [dag_id for dag_id, dag in dags.items() if is_in(wave, dag)]
