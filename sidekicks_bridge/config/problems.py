"""Problems in a configuration, each with its place and its fix."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

Key = tuple[str | int, ...]
"""The keys and list indexes that lead from the top of a file to one value."""

CURLY_QUOTES = "is in curly quotes, which would be part of the value. Type plain ones"


@dataclass(frozen=True, slots=True)
class ConfigProblem:
    """One thing that is wrong in a configuration file."""

    file: Path
    line: int | None
    key: Key
    text: str
    """The problem, a full stop, then the fix. Never a secret's value."""

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else str(self.file)
        return ": ".join(filter(None, [place, spell(self.key), self.text]))


class ConfigError(Exception):
    """A configuration's problems, by file and line. A value gets only its first, since later ones follow from it."""

    def __init__(self, problems: Iterable[ConfigProblem]) -> None:
        first: dict[tuple[Path, int, Key], ConfigProblem] = {}
        for problem in problems:
            first.setdefault((problem.file, problem.line or 0, problem.key), problem)
        self.problems = tuple(first[place] for place in sorted(first, key=lambda place: place[:2]))
        super().__init__("\n".join(map(str, self.problems)))


def spell(key: Key) -> str:
    """Return a key as people write it: `agents[0].name`."""
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in key).removeprefix(".")


def in_curly_quotes(value: object) -> bool:
    """Return whether a value is in the curly quotes that a word processor or a chat client adds."""
    return isinstance(value, str) and value.startswith(tuple("“”„‘’")) and value.endswith(tuple("“”‘’"))


def nearest(word: str, known: Collection[str]) -> str | None:
    """Return the known word that was probably meant, whatever the letter case."""
    by_lowercase = {name.lower(): name for name in known}
    matches = get_close_matches(word.lower(), by_lowercase, n=1, cutoff=0.7)
    return by_lowercase[matches[0]] if matches else None
