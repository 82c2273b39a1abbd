"""Puts other people's text into Markdown so that it stays text."""

import re

_MARKUP = re.compile(r"[\\`*\[\]<>~|]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])")


def plain(text: str) -> str:
    """Text within a line."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))


def code(text: str) -> str:
    """Code within a line."""
    text = " ".join(text.split())
    ticks = _longer_than_any_run(text, 1)
    return f"{ticks} {text} {ticks}" if len(ticks) > 1 or not text else f"`{text}`"


def code_block(text: str, language: str = "") -> str:
    fence = _longer_than_any_run(text, 3)
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def _longer_than_any_run(text: str, least: int) -> str:
    return "`" * max(least, max(map(len, re.findall("`+", text)), default=0) + 1)
