"""A file's values, before validation, with the line of each."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import EllipsisType

from sidekicks_bridge.config.paths import locate, real
from sidekicks_bridge.config.problems import ConfigProblem, Key

UNREADABLE = object()
"""Replaces a value whose problem is already reported. No model accepts it."""


@dataclass(frozen=True, slots=True)
class ConfigDocument:
    """The plain values of one configuration file, and the line on which each is written."""

    path: Path
    data: Mapping[str, object]
    lines: Mapping[Key, int]

    def problem(self, key: Key, text: str) -> ConfigProblem:
        """Return a problem at a key. A key that is not in the file gets the line of its nearest parent."""
        parent = key
        while parent not in self.lines:
            parent = parent[:-1]
        return ConfigProblem(self.path, self.lines[parent], key, text)

    def select(self, *pattern: str | int | EllipsisType) -> dict[Key, object]:
        """Return the values whose keys match a pattern, in which `...` stands for every item.

        Parts of the file that have another shape than the pattern are skipped.
        """
        found: dict[Key, object] = {(): self.data}
        for wanted in pattern:
            found = {
                (*key, part): item
                for key, value in found.items()
                for part, item in _items(value)
                if wanted in (..., part)
            }
        return found

    def texts(self, *pattern: str | int | EllipsisType) -> dict[Key, str]:
        """Like `select`, but return only the values that are strings."""
        return {key: value for key, value in self.select(*pattern).items() if isinstance(value, str)}

    def locate(self, path: str) -> Path:
        """Return the absolute form of a path that is written in this file."""
        return locate(path, real(self.path.parent))

    def program(self, name: str) -> str:
        """Resolve a program's name. With a slash it is a path from this file; without, it is left for PATH."""
        return str(self.locate(name)) if "/" in name else name

    def command_line(self, words: Sequence[str]) -> tuple[str, ...]:
        return (self.program(words[0]), *words[1:]) if words else ()


def _items(value: object) -> Iterator[tuple[str | int, object]]:
    if isinstance(value, Mapping):
        yield from value.items()
    elif isinstance(value, list):
        yield from enumerate(value)
