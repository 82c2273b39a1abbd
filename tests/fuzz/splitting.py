"""Cutting a reply into messages."""

from hypothesis import strategies as st

from sidekicks_bridge.relay.split import cut, with_fence_closed
from tests.fuzz.target import MARKDOWN, Target, texts

PIECES = [*MARKDOWN, "\0", "\x0c", "\u0301", "🇫", "\u200d"]


def pages(text, size):
    """Each message, and the part of the original text that it took."""
    carried = 0
    while part := cut(text, lambda candidate: (len(candidate.encode()) + 1) / size):
        assert len(part.reopen) < part.end, "progress"
        assert part.head.startswith(text[: part.end])
        yield part.head, text[carried : part.end]
        text, carried = part.reopen + text[part.end :], len(part.reopen) + max(0, carried - part.end)
    yield text, text[carried:]


def check(case):
    text, size = case
    result = list(pages(text, size))
    assert "".join(taken for _, taken in result) == text
    assert all(len(head.encode()) < size for head, _ in result)
    closed = with_fence_closed(text)
    assert closed.startswith(text.removesuffix("\n").rpartition("\n")[0]), "only a bare opening line may be left out"


TARGETS = [
    Target(
        "splitting",
        st.tuples(texts(PIECES, 80), st.integers(40, 400)),
        check,
        PIECES,
        lambda text: list(pages(text, 2000)),
    )
]
