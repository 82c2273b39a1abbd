"""Recognises links to messages. Pure."""

import re
from urllib.parse import unquote

from sidekicks_bridge.chat.events import MessageId

_PART = r"[\w.:%+=~-]{1,255}"
MESSAGE_LINK = re.compile(
    rf"https://[\w.:/-]{{1,255}}/#/(?:room/)?(?P<room>(?:[!#]|%2[13]){_PART})/(?P<event>(?:\$|%24){_PART})(?<![.:])"
    rf"|matrix:(?P<kind>roomid|r)/(?P<name>{_PART})/e/(?P<id>{_PART})(?<![.:])"
)
"""A link of matrix.to or of a web client, or a `matrix:` URI."""


def target_of(link: re.Match[str]) -> tuple[str, MessageId]:
    """Return the id or alias of the link's room, and its event."""
    if link["room"]:
        return unquote(link["room"]), MessageId(unquote(link["event"]))
    sigil = "!" if link["kind"] == "roomid" else "#"
    return sigil + unquote(link["name"]), MessageId("$" + unquote(link["id"]))
