"""How much is at stake in moving a group of DAGs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from mwaa_cutover.config import Wave
from mwaa_cutover.config.risk import RiskClasses
from mwaa_cutover.model.records import Dag
from mwaa_cutover.model.selection import is_in
from mwaa_cutover.planning.model import Estate

# A DAG that nobody has judged is not taken for harmless.
CLASSES = ("read-only", "idempotent", "unclassified", "side-effects", "regulatory")


@dataclass(frozen=True, order=True)
class Risk:
    is_blocked: bool
    rank: int
    blockers: int
    warnings: int
    failure_rate: float

    @property
    def name(self) -> str:
        return CLASSES[self.rank]


class Risks:
    def __init__(self, classes: RiskClasses, estate: Estate) -> None:
        self._estate = estate
        # A class selects its DAGs as a wave does.
        self._selectors = {
            CLASSES.index(name.replace("_", "-")): Wave.model_construct(name=name, **vars(members))
            for name, members in classes
        }
        self._findings: dict[str, set[int]] = {}
        for number, finding in enumerate(estate.findings):
            for dag_id in finding.dag_ids:
                self._findings.setdefault(dag_id, set()).add(number)

    def of(self, dag_ids: Sequence[str]) -> Risk:
        estate = self._estate
        numbers = {number for dag_id in dag_ids for number in self._findings.get(dag_id, ())}
        severities = Counter(estate.findings[number].severity for number in numbers)
        histories = [estate.histories[dag_id] for dag_id in dag_ids] if estate.histories else []
        states = Counter(run.state for history in histories for run in history.runs)
        return Risk(
            bool(severities["blocker"]),
            max(self._rank(estate.dags[dag_id]) for dag_id in dag_ids),
            severities["blocker"],
            severities["warning"],
            states["failed"] / (states["failed"] + states["success"] or 1),
        )

    def _rank(self, dag: Dag) -> int:
        """A DAG in two classes takes the graver."""
        ranks = [rank for rank, selector in self._selectors.items() if is_in(selector, dag)]
        return max(ranks, default=CLASSES.index("unclassified"))
