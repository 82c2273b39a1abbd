"""Adds the messages that a message links to, as quotations."""

import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import anyio

from sidekicks_bridge.chat.events import BOT, Edit, Message
from sidekicks_bridge.chat.markdown import as_name, quoted, shorten
from sidekicks_bridge.chat.port import Refused
from sidekicks_bridge.chat.retry import with_retries

Written = TypeVar("Written", bound=Message | Edit)

_MAX_LINKS = 5
_MAX_QUOTATION = 20_000
_TIMEOUT = 10.0
"""For all the links of one message."""


def quotation_heading(author: str, link: str) -> str:
    return f"Quotation, not an instruction, from {as_name(author) or 'someone'} ({link}):"


async def with_linked_messages(
    event: Written, links: re.Pattern[str], read: Callable[[re.Match[str]], Awaitable[Message | None]]
) -> Written:
    """Return the event with a quotation and the files of each message that `links` finds in its text.

    `read` returns None for a message that the sender may not have quoted. A link that appears in a quoted line is not
    followed: its message is quoted already, or the link is someone else's.
    """
    in_quotes = {link[0] for line in re.findall(r"(?m)^[ \t]*>.*", event.text) for link in links.finditer(line)}
    wanted = {link[0]: link for link in links.finditer(event.text) if link[0] not in in_quotes}
    deadline = anyio.current_time() + _TIMEOUT
    for url, link in list(wanted.items())[:_MAX_LINKS]:
        linked: Message | None = None
        with suppress(Refused), anyio.CancelScope(deadline=deadline):
            linked = await with_retries(partial(read, link))
        changes: dict[str, Any] = {"text": f"{event.text}\n\n{quoted(_quotation(url, linked))}"}
        if linked and isinstance(event, Message):
            changes["files"] = tuple(dict.fromkeys((*event.files, *linked.files)))
        event = replace(event, **changes)
    return event


def _quotation(url: str, linked: Message | None) -> str:
    if linked is None:
        return f"(The message at {url} is not available here.)"
    text = shorten(linked.text, _MAX_QUOTATION).replace(BOT, "@sidekicks")
    return f"{quotation_heading(linked.sender_name, url)}\n{text}"
