"""Finds whom a message addresses."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import regex

from sidekicks_bridge.chat.events import BOT

_NAME = r"[A-Za-z][A-Za-z0-9_-]{0,31}"
_TOKEN = regex.compile(
    rf"""
      ^(?P<indent>[ \t]*+)(?P<fence>`{{3,}}+(?=[^`\n]*$)|~{{3,}}+) (?s:.*?)
      # A fence that is indented further, or that names a language, is part of the code.
      (?:^(?P=indent)?[ ]{{0,3}}(?P=fence)[`~]*+(?!\w)|\Z)
    | ^[ \t]*>.*
    | (?<!`)(?P<ticks>`{{1,8}}+)(?!`) (?:[^\n]|\n(?!\n))+? (?<!`)(?P=ticks)(?!`)
    | (?:://|\bwww\.|\bmailto:)\S+
    | (?P<bot>{BOT})
    | (?<![0-9A-Za-zÀ-ɏ_@/\\=]) (?<!\w[.+-]) @(?P<name>(?>{_NAME}))
      # Not a package, an address or a Matrix id. Only Latin letters join a word: Chinese leaves no spaces.
      (?![0-9A-Za-zÀ-ɏ_@-]|/\w|\.\w|:[\w-]+\.\w|:localhost\b)
    """,
    regex.VERBOSE | regex.MULTILINE,
)
_OPENS_LINE = re.compile(rf"\n@({_NAME})")
_BETWEEN = re.compile(r"[\s,:;&+]*(?:(?:and|et)\s+)?", re.IGNORECASE)
_AFTER_ADDRESS = re.compile(r"[^\S\n]*(?:[,:;](?![^\s\w!/]))?[^\S\n]*(?:\r?\n)*")
_OWN_COMMAND = re.compile(rf"\s*[/!]({_NAME}):(?=[\w-])")
_SLASH_COMMAND = re.compile(r"/[\w:.$-]+(\s|$)")
_NAMED_NEXT = re.compile(rf"[\s,:]*({_NAME})(?=$|[\s,:])")


@dataclass(frozen=True, slots=True)
class ParsedMentions:
    """Whom a message addresses, and its text without the address."""

    agents: tuple[str, ...]
    bot: bool
    """Whether the bridge's own account is addressed."""
    other: str
    """The `@name` that opens the message, in lower case, if it is not an agent's."""
    prompt: str


@dataclass(frozen=True, slots=True)
class _Mention:
    start: int
    end: int
    name: str
    """`BOT`, or lower case."""


def parse_mentions(text: str, agents: Collection[str]) -> ParsedMentions:
    """Find whom a message addresses.

    Mentions that open the message are its address, and only they are removed. If none opens it, every mention counts.
    """
    everyone = list(_mentions(text, agents))
    ours = [mention for mention in everyone if mention.name == BOT or mention.name in agents]
    opening = _opening(text, ours)
    names = [mention.name for mention in opening or ours]
    prompt = text
    if opening and (after := _AFTER_ADDRESS.match(text, opening[-1].end)):
        prompt = text[after.end() :]
    own = _OWN_COMMAND.match(prompt)
    if own and own[1].lower() in agents:
        return ParsedMentions((own[1].lower(),), bot=False, other="", prompt="/" + prompt[own.end() :].rstrip())
    others = [] if opening else _opening(text, everyone)
    return ParsedMentions(
        agents=tuple(dict.fromkeys(name for name in names if name != BOT)),
        bot=BOT in names,
        other=others[0].name if others else "",
        prompt=prompt.rstrip(),
    )


def is_agent_command(prompt: str) -> bool:
    """Return whether a prompt is a command such as `/compact`, and not a path such as `/etc/hosts`."""
    return bool(_SLASH_COMMAND.match(prompt))


def handovers(reply: str, agents: Collection[str]) -> dict[str, str]:
    """Return the agents to which a reply hands over, each with the text meant for it.

    A handover is an `@name` that begins a line, outside code and quotes. Its text runs to the next one.
    """
    if not any(name.lower() in agents for name in _OPENS_LINE.findall(f"\n{reply}")):
        return {}  # The full reading of a long reply would hold up every other thread.
    found = [m for m in _mentions(reply, ()) if m.name in agents and reply[max(0, m.start - 1) : m.start] in "\n"]
    requests: dict[str, str] = {}
    for mention, end in zip(found, [*(later.start for later in found[1:]), len(reply)], strict=False):
        requests.setdefault(mention.name, reply[mention.end : end].lstrip(" ,:").strip())
    return requests


def _mentions(text: str, agents: Collection[str]) -> Iterator[_Mention]:
    for token in _TOKEN.finditer(text):
        if token["name"]:
            yield _Mention(token.start(), token.end(), token["name"].lower())
        elif token["bot"]:
            yield _Mention(token.start(), token.end(), BOT)
            word = _NAMED_NEXT.match(text, token.end())
            if word and word[1].lower() in agents:
                yield _Mention(word.start(1), word.end(), word[1].lower())


def _opening(text: str, mentions: list[_Mention]) -> list[_Mention]:
    """Return the mentions that open a text, with nothing but separators between them."""
    opening: list[_Mention] = []
    for mention in mentions:
        if opening:
            continues = bool(_BETWEEN.fullmatch(text[opening[-1].end : mention.start]))
        else:
            continues = not text[: mention.start].strip()
        if not continues:
            break
        opening.append(mention)
    return opening
