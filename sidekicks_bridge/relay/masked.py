"""Masks text that arrives in chunks, which may end within a secret or a character. Pure."""

from sidekicks_bridge.chat.markdown import well_formed
from sidekicks_bridge.masking import MASK, Masker

_MIN_HIDDEN_LENGTH = 4
"""Fewer letters than this give nothing away, and are most likely just a word's end."""
_ALWAYS_HIDDEN_LENGTH = 12
"""This much of a secret stays hidden even if the rest never comes."""


class MaskedStream:
    """Masks a stream of text, holding back any end that may be the start of a secret."""

    def __init__(self, mask: Masker, follows: str = "") -> None:
        """`follows` is what `hand_on` of the previous stream returned: a secret may begin there and go on here."""
        self._mask = mask
        self._follows = follows
        self._held = ""

    def feed(self, chunk: str) -> str:
        """Add a chunk, and return the masked text that is now final.

        An end that may be half a secret or half a character is held back.
        """
        text = self._held + chunk
        follows = self._follows
        half = text[-1] if text and "\ud800" <= text[-1] <= "\udbff" else ""
        settled, held = self._mask.settle(follows + well_formed(text.removesuffix(half)))
        self._follows = follows[len(settled) :] if follows.startswith(settled) else ""
        self._held = held.removeprefix(self._follows) + half
        return settled.removeprefix(follows[: len(settled)])

    def ending(self, *, last: bool) -> str:
        """Return what may be shown of the held-back end: for now or, with `last`, for good."""
        held = well_formed(self._held)
        if last:
            return self._mask(held) if len(held) < _ALWAYS_HIDDEN_LENGTH else MASK
        return held if len(held) < _MIN_HIDDEN_LENGTH and held == self._held else ""

    def hand_on(self) -> tuple[str, str]:
        """Prepare for the text to go on in another stream.

        Return the mask to show in place of the held-back end, if that must stay hidden, and the next stream's
        `follows`.
        """
        held = well_formed(self._follows + self._held)
        if len(held) < _MIN_HIDDEN_LENGTH or not self._held:
            return "", held
        self._held = ""
        return MASK, held

    def drop_ending(self) -> None:
        self._held = ""
