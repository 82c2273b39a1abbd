"""Puts other people's text into Markdown so that it stays text."""

import re
from collections.abc import Iterable
from itertools import islice

import regex

from sidekicks_bridge.chat.events import BOT

# Not `]`: with both brackets escaped, the text would read as a formula. A dollar matters only before another.
_MARKUP = re.compile(r"[\\`*\[<>~|]|\$(?=[^$]*\$)|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])")


def plain(text: str) -> str:
    """Return the text on one line, with Markdown's markup escaped."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))


def code(text: str) -> str:
    """Return the text as inline code, on one line."""
    text = " ".join(text.split())
    ticks = _longer_than_any_run(text, 1)
    return f"{ticks} {text} {ticks}" if len(ticks) > 1 or not text else f"`{text}`"


def code_block(text: str, language: str = "") -> str:
    fence = _longer_than_any_run(text, 3)
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def as_name(name: str) -> str:
    """Return a display name in the form that may stand for a mention in a message's text.

    The name's owner must not get to speak as the sender, so it addresses no agent, and begins no command and no code.
    """
    name = re.sub(f"[@`\0{BOT}]", "", name)
    return regex.sub(r"(?<![\w!/])[!/]++(?=\S)", "", " ".join(name.split()))


def listed(names: Iterable[str]) -> str:
    """Return the first 60 names as a list of inline code."""
    return ", ".join(code(shorten(name, 80)) for name in islice(names, 60)) or "–"


def quoted(text: str) -> str:
    return "\n".join(f"> {line}" for line in text.splitlines())


def well_formed(text: str) -> str:
    """Join surrogate pairs that arrived apart, and replace what no server or database would store."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").replace("\0", "\ufffd")


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def _longer_than_any_run(text: str, least: int) -> str:
    return "`" * max(least, max(map(len, re.findall("`+", text)), default=0) + 1)
