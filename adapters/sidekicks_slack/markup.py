"""Slack's wire text: `&`, `<` and `>` are escaped, and angle brackets hold people, channels and links."""

import re
from collections.abc import Awaitable, Callable
from contextlib import suppress

from sidekicks_bridge.chat.events import BOT
from sidekicks_bridge.chat.markdown import as_name
from sidekicks_bridge.chat.port import RateLimited, Unavailable

_TOKEN = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")
_ENTITY = re.compile("&(amp|lt|gt);")
_CHARACTERS = {"amp": "&", "lt": "<", "gt": ">"}
_CODE = re.compile(r"\n?```\n?(.*?)\n?```\n?", re.DOTALL)

_MAX_LOOKUPS = 10

Lookup = Callable[[str], Awaitable[str | None]]


def escape(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def people_in(wire: str) -> set[str]:
    """The users, the groups, and `!here` and the like, that the text pings."""
    targets = (found[1] for found in _TOKEN.finditer(wire))
    return {target.removeprefix("@") for target in targets if re.match("@|!(here|channel|every|subteam)", target)}


async def readable(wire: str, bot: str, *, user: Lookup, channel: Lookup, group: Lookup) -> str:
    """Tokens first and entities last, in one pass, so that nothing a person typed can become a token."""
    parts, position = [], 0
    user, channel = _best_effort(user), _best_effort(channel)
    wire = wire.replace(BOT, "").replace("\0", "")
    for found in _TOKEN.finditer(wire):
        target, label = _unescape(found[1]), _unescape(found[2] or "")
        parts.append(_unescape(wire[position : found.start()]))
        position = found.end()
        if target == f"@{bot}":
            parts.append(BOT)
        elif target.startswith("@"):
            parts.append(as_name(await user(target[1:]) or target[1:]))
        elif target.startswith("#"):
            parts.append(f"#{label or await channel(target[1:]) or target[1:]}")
        elif target.startswith("!subteam^"):
            handle = await group(target.partition("^")[2]) or label or target.partition("^")[2]
            parts.append("@" + handle.removeprefix("@"))
        elif target.startswith("!"):
            parts.append(label or f"@{target[1:]}")
        else:
            parts.append(_link(target, label))
    parts.append(_unescape(wire[position:]))
    # Slack puts a fence on the same line as the code.
    return _CODE.sub(lambda code: f"\n```\n{code[1]}\n```\n", "".join(parts)).strip("\n")


def _best_effort(lookup: Lookup) -> Lookup:
    """Names are a nicety. A message that names a crowd must not use up the calls that access checks need."""
    names: dict[str, str | None] = {}

    async def look_up(key: str) -> str | None:
        if key not in names and len(names) < _MAX_LOOKUPS:
            names[key] = None
            with suppress(RateLimited, Unavailable):
                names[key] = await lookup(key)
        return names.get(key)

    return look_up


def _link(url: str, label: str) -> str:
    """Slack makes a link of whatever looks like one, `setup.py` too. The label is then what was typed."""
    if label and url in (label, f"http://{label}", f"https://{label}", f"mailto:{label}", f"tel:{label}"):
        return label
    return f"[{label}]({url})" if label else url


def _unescape(text: str) -> str:
    return _ENTITY.sub(lambda entity: _CHARACTERS[entity[1]], text)
