"""What is wrong with a configuration, told so that it can be mended."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

Key = tuple[str | int, ...]
"""The way from the top of a file to one value."""

CURLY_QUOTES = "is in curly quotes, which would be part of the value. Type plain ones"


@dataclass(frozen=True, slots=True)
class ConfigProblem:
    file: Path
    line: int | None
    key: Key
    text: str
    """The problem, a full stop, then the fix. Never a secret's value."""

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else str(self.file)
        return ": ".join(filter(None, [place, spell(self.key), self.text]))


class ConfigError(Exception):
    """Problems by file and line. A value gets only its first problem, since later ones follow from that."""

    def __init__(self, problems: Iterable[ConfigProblem]) -> None:
        first: dict[tuple[Path, int, Key], ConfigProblem] = {}
        for problem in problems:
            first.setdefault((problem.file, problem.line or 0, problem.key), problem)
        self.problems = tuple(first[place] for place in sorted(first, key=lambda place: place[:2]))
        super().__init__("\n".join(map(str, self.problems)))


def spell(key: Key) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in key).removeprefix(".")


def in_curly_quotes(value: object) -> bool:
    """As a word processor or a chat client leaves them."""
    return isinstance(value, str) and value.startswith(tuple("“”„‘’")) and value.endswith(tuple("“”‘’"))


def nearest(word: str, known: Collection[str]) -> str | None:
    """The known word that was probably meant, whatever the letter case."""
    by_lowercase = {name.lower(): name for name in known}
    matches = get_close_matches(word.lower(), by_lowercase, n=1, cutoff=0.7)
    return by_lowercase[matches[0]] if matches else None
