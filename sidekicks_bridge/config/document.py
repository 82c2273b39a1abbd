"""A file's values, before validation, with the line of each."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import EllipsisType

from sidekicks_bridge.config.paths import locate, real
from sidekicks_bridge.config.problems import ConfigProblem, Key

UNREADABLE = object()
"""Stands for a value whose fault is already known. No model accepts it."""


@dataclass(frozen=True, slots=True)
class ConfigDocument:
    path: Path
    data: Mapping[str, object]
    lines: Mapping[Key, int]

    def problem(self, key: Key, text: str) -> ConfigProblem:
        """A key that is not in the file gets the line of what should hold it."""
        holder = key
        while holder not in self.lines:
            holder = holder[:-1]
        return ConfigProblem(self.path, self.lines[holder], key, text)

    def select(self, *pattern: str | int | EllipsisType) -> dict[Key, object]:
        """The values at a key in which `...` stands for every item. What has another shape is passed over."""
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
        return {key: value for key, value in self.select(*pattern).items() if isinstance(value, str)}

    def locate(self, path: str) -> Path:
        """Where a path written in this file leads."""
        return locate(path, real(self.path.parent))

    def program(self, name: str) -> str:
        """A name with a slash is a path from this file. Any other is left to be found on PATH."""
        return str(self.locate(name)) if "/" in name else name

    def command_line(self, words: Sequence[str]) -> tuple[str, ...]:
        return (self.program(words[0]), *words[1:]) if words else ()


def _items(value: object) -> Iterator[tuple[str | int, object]]:
    if isinstance(value, Mapping):
        yield from value.items()
    elif isinstance(value, list):
        yield from enumerate(value)
