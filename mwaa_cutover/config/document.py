"""YAML as plain data with line numbers.

Scalars stay text and the schema gives them their types, so `2.10`, `22:00`, `no` and `012345678901` mean what they say.
"""

from dataclasses import dataclass, field
from typing import Any

import yaml

from mwaa_cutover.config.fields import plain_key

MAX_VALUES = 100_000
MAX_DEPTH = 20

Location = tuple[str | int, ...]


class DocumentError(Exception):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


@dataclass
class Document:
    data: Any = None
    lines: dict[Location, int] = field(default_factory=dict)
    repeated_keys: list[tuple[int, str]] = field(default_factory=list)
    _values: int = 0

    @classmethod
    def parse(cls, content: bytes) -> Document:
        document = cls()
        try:
            _check_nesting(content)
            root = yaml.compose(content, yaml.CSafeLoader)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise DocumentError(line, f"this is not valid YAML: {error.problem}{_hint(content, line)}") from None
        except yaml.reader.ReaderError as error:
            line = content.count(b"\n", 0, error.position) + 1
            raise DocumentError(line, f"{error.reason}; save the file as UTF-8") from None
        document.data = document._read(root, (), 0) if root else None
        return document

    def line_of(self, location: Location) -> int:
        """The line of a key, or of the nearest enclosing key that the file has."""
        plain = tuple(plain_key(part) if isinstance(part, str) else part for part in location)
        return next((self.lines[plain[:n]] for n in range(len(plain), 0, -1) if plain[:n] in self.lines), 1)

    def _read(self, node: yaml.Node, location: Location, depth: int) -> Any:
        self._values += 1
        if self._values > MAX_VALUES or depth > MAX_DEPTH:
            message = f"with its aliases filled in, the file passes {MAX_VALUES:,} values or {MAX_DEPTH} levels"
            raise DocumentError(node.start_mark.line + 1, message)
        if isinstance(node, yaml.MappingNode):
            return self._read_mapping(node, location, depth + 1)
        if isinstance(node, yaml.SequenceNode):
            self.lines.update({(*location, n): item.start_mark.line + 1 for n, item in enumerate(node.value)})
            return [self._read(item, (*location, n), depth + 1) for n, item in enumerate(node.value)]
        return None if node.tag.endswith(":null") else node.value

    def _read_mapping(self, node: yaml.MappingNode, location: Location, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        seen: dict[str, int] = {}
        for key, value in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                raise DocumentError(line, "a key must be plain text; put quotes around text that starts with { or [")
            if key.tag.endswith(":merge"):
                for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    if not isinstance(source, yaml.MappingNode):
                        raise DocumentError(line, "<< takes a mapping")
                    merged = self._read(source, location, depth) | merged
                continue
            name = plain_key(key.value)
            if name in seen:
                self.repeated_keys.append((line, f'"{key.value}" is already given on line {seen[name]}'))
            seen[name] = self.lines[(*location, name)] = line
            own[key.value] = self._read(value, (*location, name), depth)
        return merged | own


def _check_nesting(content: bytes) -> None:
    """The composer recurses in C, so depth is checked on the flat event stream first."""
    depth = 0
    for event in yaml.parse(content, yaml.CSafeLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            line = event.start_mark.line + 1 if event.start_mark else 1
            raise DocumentError(line, f"the file nests deeper than {MAX_DEPTH} levels")


def _hint(content: bytes, line: int) -> str:
    text = b"".join(content.splitlines()[line - 1 : line])
    if "\N{NO-BREAK SPACE}".encode() in content:
        return ". The file has a no-break space, as pasted text may; type a plain one"
    if b"\t" in text:
        return ". Indent with spaces, not tabs"
    return '. A pattern that starts with * needs quotes: "*_daily"' if b"*" in text else ""
