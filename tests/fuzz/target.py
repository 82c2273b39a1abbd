"""What is fuzzed, and the text that it is fed."""

import itertools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from hypothesis import strategies as st

SPACES = [" ", " ", "\n", "\n", "\n\n", "\r\n", "\r", "\t", "    ", "\u00a0", "\u2028"]
MARKDOWN = [
    *SPACES,
    *("`", "``", "```", "```\n", "\n```\n", "~~~", "> ", "- ", "1. ", "# ", "---", "=", "*", "_", "\\", "&", "<", ">"),
    *("|", "| a | b |\n", "|-|-|\n", "[", "]", "(", ")", "![", "](", "]: ", ":", "é", "漢", "👍🏽", "a", "WORD"),
]


@dataclass(frozen=True)
class Target:
    name: str
    cases: st.SearchStrategy
    check: Callable[[object], None]
    """Asserts the rules for one case."""
    pieces: Sequence[str]
    """What long inputs are made of."""
    run: Callable[[str], object]
    """What is timed on them."""


def texts(pieces, most=30):
    """Pieces in any order, with a few long runs and arbitrary characters. Each WORD gets a number of its own."""
    piece = st.sampled_from(pieces)
    run = st.builds(lambda text, times: text * times, piece, st.sampled_from([3, 12, 25, 60, 120]))
    parts = st.lists(st.one_of(piece, piece, piece, piece, run, st.characters(codec="utf-8")), max_size=most)
    return parts.map("".join).map(numbered)


def numbered(text):
    numbers = itertools.count()
    return re.sub("WORD", lambda _: f"w{next(numbers)}w", text)


def words(text):
    return re.findall(r"w\d+w", text)
