"""Keeps a bounded part of what a program writes."""

from sidekicks_bridge.masking import Masker
from sidekicks_bridge.runtimes.runtime import MARKS, OPENING


class OutputBuffer:
    """Keeps the first `head` and the last `tail` bytes of a stream."""

    def __init__(self, head: int = 0, tail: int = 0, *, from_opening: bool = False) -> None:
        """With `from_opening`, it drops `OPENING` and what a login script printed before that."""
        self.is_full = False
        """Whether more has come than `head`, and there is no `tail` to keep. Reading on is then pointless."""
        self._head = head
        self._tail = tail
        self._kept = bytearray()
        self._before_opening = b"" if from_opening else None

    @property
    def data(self) -> bytes:
        return bytes(self._kept)

    @property
    def text(self) -> str:
        return self._kept.decode(errors="replace")

    def add(self, chunk: bytes) -> None:
        if self._before_opening is not None:
            before, opening, chunk = (self._before_opening + chunk).partition(OPENING)
            self._before_opening = None if opening else before[-len(OPENING) :]
        self._kept += chunk
        excess = len(self._kept) - self._head - self._tail
        if excess > 0:
            del self._kept[self._head : self._head + excess]
            self.is_full = not self._tail

    def last_lines(self, mask: Masker) -> str:
        """Return the end, for an error message. It is masked before it is cut, so that no half of a secret is left."""
        text = MARKS.sub(b"", self._kept).decode(errors="replace")
        return "\n".join(mask(text).strip().splitlines()[-15:])[-1200:]
