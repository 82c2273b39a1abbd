"""Cuts Markdown that does not fit in one message, so that each part reads right on its own."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import regex
from markdown_it.token import Token

from sidekicks_bridge.chat.markdown_parser import outline

_SAMPLE = 2048
_CHARACTER = regex.compile(r"\X")
_MAY_BE_OPEN = re.compile(r"```|~~~|\|")


@dataclass(frozen=True, slots=True)
class TextSplit:
    head: str
    """The message: the text up to `end`, with any open fence closed."""
    end: int
    reopen: str = ""
    """What the rest must begin with: the open fence, or the table's header. Always shorter than `end`."""


def cut(text: str, fullness: Callable[[str], float]) -> TextSplit | None:
    """The first message of the text, or None if it all fits. Measures about one message's worth, however long it is."""
    size = len(text)
    if size > 2 * _SAMPLE:
        size = min(size, max(1, int(_SAMPLE / fullness(text[:_SAMPLE]))))
    if size == len(text):
        if (share := fullness(text)) <= 1 or size < 2:
            return None
        size = min(size - 1, int(size / share))
    while True:
        part = cut_at(text, _boundary(text, max(1, size)))
        if (share := fullness(part.head)) <= 1 or size <= 1:
            return part
        size = int(part.end / share * 0.95)


def with_fence_closed(text: str) -> str:
    return cut_at(text, len(text)).head


def _boundary(text: str, size: int) -> int:
    """The last break between paragraphs, else lines, else words, that leaves the message at least half full."""
    for separator, least in (("\n\n", size * 0.8), ("\n", size * 0.5), (" ", size * 0.5)):
        if (found := text.rfind(separator, int(least), size)) >= 0:
            return found + len(separator)
    starts = (character.start() for character in _CHARACTER.finditer(text, 0, size + 1))
    return max(starts) or size


def cut_at(text: str, end: int) -> TextSplit:
    head = text[:end]
    if not _MAY_BE_OPEN.search(head):
        return TextSplit(head, end)
    lines = head.removesuffix("\n").split("\n")
    for token in outline(head.replace("\r", " ")):
        if not token.map or token.map[1] < len(lines):
            continue
        first = token.map[0]
        if token.type == "fence" and _is_open(token, len(lines) - first):
            start = sum(len(line) + 1 for line in lines[:first])
            if first == len(lines) - 1 and start:
                return cut_at(text, start)  # Nothing but the opening line: leave it to the next message.
            close, reopen = _fence_ends(token, lines[first], mid_line=not head.endswith("\n"))
            return TextSplit(head + close, end, reopen if len(reopen) * 2 <= end else "")
        if token.type == "table" and head.endswith("\n") and "|" in text[end : end + 1000].partition("\n")[0]:
            header = "\n".join(lines[first : first + 2]) + "\n"
            return TextSplit(head, end, header if len(header) * 2 <= end else "")
    return TextSplit(head, end)


def _is_open(fence: Token, lines: int) -> bool:
    """Whether all its lines after the first are content."""
    content = fence.content.count("\n") + (not fence.content.endswith("\n") and bool(fence.content))
    return content >= lines - 1


def _fence_ends(fence: Token, opening: str, *, mid_line: bool) -> tuple[str, str]:
    """The lines that close the fence and open it again, inside the same lists and quotes."""
    lead = opening[: opening.index(fence.markup)]
    indent = re.sub(r"[^>\s]", " ", lead)
    if fence.level and lead.isspace():
        lead = "- " * (len(lead) // 2) + " " * (len(lead) % 2)  # The list item that it is in stays behind.
    language = "".join(fence.info.split()[:1])[:32]
    close = ("\n" if mid_line else "") + indent + fence.markup
    return close, f"{lead}{fence.markup}{language}\n{indent if mid_line else ''}"
