"""The user's files as text and syntax, to find the line that is to blame."""

import ast
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from importlib.util import decode_source
from pathlib import Path

from mwaa_cutover.preflight.probe.facts import PLUGINS, Site

MAX_SOURCE_BYTES = 2 * 1024 * 1024


class Sources:
    def __init__(self, dags: Path) -> None:
        self._dags = dags
        self.lines, self.nodes, self._keys = cache(self._lines), cache(self._nodes), cache(self._find_keys)

    def python_files(self) -> list[str]:
        return sorted(
            prefix + path.relative_to(folder).as_posix()
            for prefix, folder in (("", self._dags), (PLUGINS, self._dags / PLUGINS))
            for path in folder.rglob("*.py")
        )

    def exists(self, file: str) -> bool:
        return ".." not in file.removeprefix(PLUGINS).split("/") and (self._dags / file).is_file()

    def is_too_big(self, file: str) -> bool:
        return self.exists(file) and (self._dags / file).stat().st_size > MAX_SOURCE_BYTES

    def line(self, site: Site) -> str:
        return "".join(self.lines(site.file)[site.line - 1 : site.line])

    def span(self, site: Site) -> range:
        """The lines of the call, or of the simple statement, that starts here."""
        ends = [
            node.end_lineno or site.line
            for node in self.nodes(site.file)
            if isinstance(node, ast.Call | ast.Assign | ast.Return | ast.JoinedStr | ast.Constant)
            and site.line in (node.lineno, isinstance(node, ast.Call) and node.func.end_lineno)
        ]
        return range(site.line, max(ends, default=site.line) + 1)

    def argument(self, name: str, sites: Sequence[Site], files: Iterable[str], value: object = None) -> Site | None:
        """Where an argument is given: in one of the calls at `sites`, or in a dictionary on its way there."""
        for site in sites:
            for line, _, _ in self._keys(site.file, name):
                if line in self.span(site):
                    return Site(site.file, line)
        elsewhere = [
            (Site(file, line), given)
            for file in dict.fromkeys([*(site.file for site in sites), *files])
            for line, given, is_anothers in self._keys(file, name)
            if not is_anothers
        ]
        fitting = [
            site for site, given in elsewhere if not isinstance(given, ast.Constant) or value in (None, given.value)
        ]
        before = [site for site in fitting if sites and site.file == sites[0].file and site.line < sites[0].line]
        return next(iter(before[::-1] + fitting), None)

    def text(self, token: str, snippet: str, sites: Sequence[Site], files: Iterable[str]) -> Site | None:
        """Where a string is written that has this token, and is most like the snippet."""
        pattern, words = re.compile(rf"(?<![A-Za-z0-9_]){re.escape(token)}(?![A-Za-z0-9_])"), _words(snippet)
        near = [Site(site.file, line) for site in sites for line in self.span(site)]
        anywhere = (
            Site(file, number)
            for file in dict.fromkeys([*(site.file for site in sites), *files])
            for number, line in enumerate(self.lines(file), 1)
            if token in line
        )
        for candidates in (near, anywhere):
            hits = [site for site in candidates if pattern.search(self.line(site)) and self._is_in_string(site, token)]
            if hits:
                return max(
                    hits, key=lambda site: len(words & _words(self.line(site))) / len(words | _words(self.line(site)))
                )
        return None

    def _is_in_string(self, site: Site, token: str) -> bool:
        return any(
            isinstance(node, ast.Constant)
            and node.lineno <= site.line <= (node.end_lineno or 0)
            and token in str(node.value)
            for node in self.nodes(site.file)
        )

    def _lines(self, file: str) -> list[str]:
        if not self.exists(file) or self.is_too_big(file):
            return []
        content = (self._dags / file).read_bytes()
        try:
            return decode_source(content).split("\n")
        except SyntaxError, ValueError, LookupError:
            return content.decode(errors="replace").split("\n")

    def _nodes(self, file: str) -> list[ast.AST]:
        """Nothing for a file that is not Python that we can read; its import then fails too."""
        try:
            with warnings.catch_warnings(action="ignore"):
                return list(ast.walk(ast.parse("\n".join(self.lines(file))))) if file.endswith(".py") else []
        except SyntaxError, ValueError, RecursionError, MemoryError:
            return []

    def _find_keys(self, file: str, name: str) -> list[tuple[int, ast.AST, bool]]:
        """Each line that gives this name a value, the value, and whether it is inside the making of a task or DAG."""
        if not any(name in line for line in self.lines(file)):
            return []
        makers = [node for node in self.nodes(file) if isinstance(node, ast.Call) and _makes_task_or_dag(node)]
        owned = {id(inner) for maker in makers for inner in ast.walk(maker)}
        pairs = [pair for node in self.nodes(file) for pair in _pairs(node)]
        keys = [(line, value, id(value) in owned) for key, line, value in pairs if key == name]
        return sorted(keys, key=lambda key: key[0])


def _pairs(node: ast.AST) -> Iterator[tuple[object, int, ast.AST]]:
    if isinstance(node, ast.keyword):
        yield node.arg, node.lineno, node.value
    elif isinstance(node, ast.Dict):
        for key, value in zip(node.keys, node.values, strict=True):
            if isinstance(key, ast.Constant):
                yield key.value, key.lineno, value
    elif isinstance(node, ast.Assign):
        for target in node.targets:
            if isinstance(target, ast.Subscript) and isinstance(target.slice, ast.Constant):
                yield target.slice.value, node.lineno, node.value
            elif isinstance(target, ast.Attribute):
                yield target.attr, node.lineno, node.value
    elif isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "setdefault" and len(node.args) == 2:
        yield getattr(node.args[0], "value", None), node.lineno, node.args[1]


def _makes_task_or_dag(call: ast.Call) -> bool:
    name = getattr(call.func, "id", None) or getattr(call.func, "attr", "")
    return bool(re.fullmatch(r"DAG|dag|task|\w+(Operator|Sensor)", name))


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+|\{\{", text))
