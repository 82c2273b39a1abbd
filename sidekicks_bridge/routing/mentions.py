"""Finds whom a message addresses."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from sidekicks_bridge.chat.events import BOT

_NAME = r"[A-Za-z][A-Za-z0-9_-]{0,31}"
_TOKEN = re.compile(
    rf"""
      ^[ \t]*(?P<fence>`{{3,}}+(?=[^`\n]*$)|~{{3,}}+) (?s:.*?) (?:^[ \t]*(?P=fence)|\Z)
    | ^[ \t]*>.*
    | (?<!`)(?P<ticks>`{{1,8}}+)(?!`) (?:[^\n]|\n(?!\n))+? (?<!`)(?P=ticks)(?!`)
    | (?:://|\bwww\.|\bmailto:)\S+
    | (?P<bot>{BOT})
    | (?<![0-9A-Za-zÀ-ɏ_@/\\=]) (?<!\w[.+-]) @(?P<name>(?>{_NAME}))
      # Not a package, an address or a Matrix id. Only Latin letters join a word: Chinese leaves no spaces.
      (?![0-9A-Za-zÀ-ɏ_@-]|/\w|\.\w|:[\w-]+\.\w|:localhost\b)
    """,
    re.VERBOSE | re.MULTILINE,
)
_BETWEEN = re.compile(r"[\s,:;&+]*(?:(?:and|et)\s+)?", re.IGNORECASE)
_AFTER_ADDRESS = re.compile(r"[^\S\n]*(?:[,:;](?![^\s\w!/]))?[^\S\n]*(?:\r?\n)*")
_NAMED_NEXT = re.compile(rf"[\s,:]*({_NAME})(?=$|[\s,:])")


@dataclass(frozen=True, slots=True)
class Address:
    agents: tuple[str, ...]
    bot: bool
    """The bridge's own account is addressed."""
    other: bool
    """The message opens with an `@name` that is not an agent's."""
    prompt: str


@dataclass(frozen=True, slots=True)
class _Mention:
    start: int
    end: int
    name: str
    """`BOT`, or lower case."""


def read_address(text: str, agents: Collection[str]) -> Address:
    """Mentions that open the message are its address, and only they are removed. With none, every mention counts."""
    everyone = list(_mentions(text, agents))
    ours = [mention for mention in everyone if mention.name == BOT or mention.name in agents]
    opening = _opening(text, ours)
    names = [mention.name for mention in opening or ours]
    prompt = text
    if opening and (after := _AFTER_ADDRESS.match(text, opening[-1].end)):
        prompt = text[after.end() :]
    return Address(
        agents=tuple(dict.fromkeys(name for name in names if name != BOT)),
        bot=BOT in names,
        other=not opening and bool(_opening(text, everyone)),
        prompt=prompt.rstrip(),
    )


def _mentions(text: str, agents: Collection[str]) -> Iterator[_Mention]:
    for token in _TOKEN.finditer(text):
        if token["name"]:
            yield _Mention(token.start(), token.end(), token["name"].lower())
        elif token["bot"]:
            yield _Mention(token.start(), token.end(), BOT)
            if (word := _NAMED_NEXT.match(text, token.end())) and word[1].lower() in agents:
                yield _Mention(word.start(1), word.end(), word[1].lower())


def _opening(text: str, mentions: list[_Mention]) -> list[_Mention]:
    opening: list[_Mention] = []
    for mention in mentions:
        gap = text[opening[-1].end if opening else 0 : mention.start]
        if not (_BETWEEN.fullmatch(gap) if opening else not gap.strip()):
            break
        opening.append(mention)
    return opening
