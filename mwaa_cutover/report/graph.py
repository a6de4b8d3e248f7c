"""Where each DAG and each line goes in the drawing of a group. Pure."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from mwaa_cutover.model.links import form_groups
from mwaa_cutover.model.records import Link
from mwaa_cutover.report.evidence import LinkEvidence

NODE_HEIGHT = 24
LONGEST_LABEL = 34
_SPACE, _GAP, _MARGIN = 8, 56, 4
_LETTER = 6.7  # of the labels' monospace font
_SMALL_EDGES = 30


@dataclass(frozen=True)
class Slot:
    """A DAG's box, or the room that its lines need to pass a column on their way to a later one."""

    dag_id: str
    x: float
    y: float  # of its middle
    width: float


@dataclass(frozen=True)
class Drawing:
    width: float
    height: float
    nodes: list[Slot]
    edges: list[tuple[LinkEvidence, str]]  # each with its SVG path

    @property
    def is_split(self) -> bool:
        return any(link.is_split for link, _ in self.edges)

    @property
    def is_small(self) -> bool:
        return len(self.edges) <= _SMALL_EDGES


def drawings(links: Sequence[LinkEvidence]) -> list[Drawing]:
    """One for each group of linked DAGs: first those that are split between the sides, then the largest."""
    dag_ids = {dag_id for link in links for dag_id in (link.upstream, link.downstream)}
    into: dict[str, list[LinkEvidence]] = defaultdict(list)
    for link in links:
        into[link.downstream].append(link)
    # With the links turned round, a DAG's turn comes just after its producers'.
    groups = form_groups(dag_ids, [Link(link.downstream, link.upstream, "") for link in links])
    found = (_draw(dict(group.turns), into) for group in groups)
    return sorted(found, key=lambda it: (not it.is_split, -len(it.nodes)))


def _draw(column_of: dict[str, int], into: dict[str, list[LinkEvidence]]) -> Drawing:
    links = [link for dag_id in column_of for link in into[dag_id]]
    # In each column, the height that each DAG takes: its box, or nothing where only its lines pass.
    columns: dict[int, dict[str, int]] = defaultdict(dict)
    for dag_id, number in column_of.items():
        columns[number][dag_id] = NODE_HEIGHT
    for link in links:
        for number in range(column_of[link.upstream] + 1, column_of[link.downstream]):
            columns[number][link.upstream] = 0
    heights = {number: sum(column.values()) + _SPACE * (len(column) - 1) for number, column in columns.items()}
    slots: dict[tuple[int, str], Slot] = {}

    def comes_from(number: int, dag_id: str) -> tuple[float, str]:
        sources = [link.upstream for link in into[dag_id]] if column_of[dag_id] == number else [dag_id]
        return fmean([slots[number - 1, it].y for it in sources if (number - 1, it) in slots] or [0]), dag_id

    x: float = _MARGIN
    for number, column in columns.items():
        longest = max(len(dag_id) for dag_id, height in column.items() if height)
        width = round(min(longest, LONGEST_LABEL) * _LETTER) + 20
        y = _MARGIN + (max(heights.values()) - heights[number]) / 2
        # In the order of where their lines come from, so that few cross.
        for _, dag_id in sorted(comes_from(number, dag_id) for dag_id in column):
            slots[number, dag_id] = Slot(dag_id, x, y + column[dag_id] / 2, width)
            y += column[dag_id] + _SPACE
        x += width + _GAP

    def path(link: LinkEvidence) -> str:
        first, last = column_of[link.upstream], column_of[link.downstream]
        passed = [slots[number, link.upstream] for number in range(first + 1, last)]
        return _path(slots[first, link.upstream], passed, slots[last, link.downstream])

    nodes = [slots[number, dag_id] for dag_id, number in column_of.items()]
    return Drawing(x - _GAP / 2, max(heights.values()) + 2 * _MARGIN, nodes, [(link, path(link)) for link in links])


def _path(start: Slot, passed: list[Slot], end: Slot) -> str:
    path, y = f"M{start.x + start.width:g} {start.y:g}", start.y
    if start.x == end.x:  # the DAGs of a cycle share a column
        return f"{path}c{_GAP / 2:g} 0 {_GAP / 2:g} {end.y - y:g} 0 {end.y - y:g}"
    for slot in (*passed, end):
        path += f"c{_GAP / 2:g} 0 {_GAP / 2:g} {slot.y - y:g} {_GAP} {slot.y - y:g}"
        path, y = path if slot is end else f"{path}h{slot.width:g}", slot.y
    return path
