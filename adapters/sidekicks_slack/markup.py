"""Slack's wire text: `&`, `<` and `>` are escaped, and angle brackets hold people, channels and links."""

import re
from collections.abc import Callable

from sidekicks_bridge.chat.events import BOT
from sidekicks_bridge.chat.markdown import as_name, shorten

_TOKEN = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")
_ENTITY = re.compile("&(amp|lt|gt);")
_CHARACTERS = {"amp": "&", "lt": "<", "gt": ">"}
_CODE = re.compile(r"\n?```\n?(.*?)\n?```\n?", re.DOTALL)


def escape(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def plain_text(text: str, limit: int) -> dict[str, object]:
    """Return a text object that Slack reads nothing into. It takes no empty one."""
    return {"type": "plain_text", "text": shorten(text, limit) or "…", "emoji": False}


def people_in(wire: str) -> set[str]:
    """Return the users, the groups, and `!here` and the like, that the text pings."""
    targets = (found[1] for found in _TOKEN.finditer(wire))
    return {target.removeprefix("@") for target in targets if re.match("@|!(here|channel|every|subteam)", target)}


def unnamed_in(wire: str, bot: str) -> list[str]:
    """Return the targets whose names `readable` will ask for."""
    return [
        target
        for target, label in _TOKEN.findall(wire)
        if target != f"@{bot}" and (target.startswith(("@", "!subteam^")) or (target.startswith("#") and not label))
    ]


def readable(wire: str, bot: str, name_of: Callable[[str], str | None]) -> str:
    """Convert wire text to Markdown. `name_of` gets `@USER`, `#CHANNEL` or `!subteam^GROUP`.

    Tokens are read first and entities last, in one pass, so that nothing a person typed can become a token.
    """
    parts, position = [], 0
    wire = wire.replace(BOT, "").replace("\0", "")
    for found in _TOKEN.finditer(wire):
        target, label = _unescape(found[1]), _unescape(found[2] or "")
        parts.append(_unescape(wire[position : found.start()]))
        position = found.end()
        if target == f"@{bot}":
            parts.append(BOT)
        elif target.startswith("@"):
            parts.append(as_name(name_of(target) or target[1:]))
        elif target.startswith("#"):
            parts.append(f"#{label or name_of(target) or target[1:]}")
        elif target.startswith("!subteam^"):
            handle = name_of(target) or label or target.partition("^")[2]
            parts.append("@" + handle.removeprefix("@"))
        elif target.startswith("!"):
            parts.append(label or f"@{target[1:]}")
        else:
            parts.append(_link(target, label))
    parts.append(_unescape(wire[position:]))
    # Slack puts a fence on the same line as the code.
    return _CODE.sub(lambda code: f"\n```\n{code[1]}\n```\n", "".join(parts)).strip("\n")


def _link(url: str, label: str) -> str:
    """Return a link as Markdown. Slack links even `setup.py`; the label is then what was typed."""
    if label and url in (label, f"http://{label}", f"https://{label}", f"mailto:{label}", f"tel:{label}"):
        return label
    return f"[{label}]({url})" if label else url


def _unescape(text: str) -> str:
    return _ENTITY.sub(lambda entity: _CHARACTERS[entity[1]], text)
