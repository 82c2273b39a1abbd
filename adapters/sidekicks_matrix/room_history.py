"""Reads a room's past for the chat tools: page by page, or the one message behind a link."""

from sidekicks_bridge.chat.events import Message
from sidekicks_matrix.api import MatrixClient
from sidekicks_matrix.history import Decrypt, as_edited, read_message
from sidekicks_matrix.inbound import MatrixEventParser, relation_of
from sidekicks_matrix.links import MESSAGE_LINK, target_of
from sidekicks_matrix.rooms import RoomStateCache

_PAGE = 100
"""Decrypting and parsing that many holds up the event loop only briefly."""


async def read_page(
    client: MatrixClient, rooms: RoomStateCache, parser: MatrixEventParser, decrypt: Decrypt, cursor: str, since: float
) -> tuple[list[Message], str]:
    """Return the page's messages as they read now, and the cursor of the page before it, or "" after the last."""
    room = parser.room
    query = {"dir": "b", "from": cursor or None, "limit": _PAGE}
    page = await client.call("GET", "rooms", room, "messages", query=query)
    events = page.get("chunk", [])
    originals = (
        as_edited(room, event, decrypt)
        for event in events
        if not parser.is_ours(event["sender"])
        and relation_of(event)[0] != "m.replace"
        and not rooms.is_unexpected_plaintext(room, event)
    )
    messages = [message for event in originals if event and (message := parser.message(event))]
    is_past_since = bool(events) and all(event["origin_server_ts"] < since * 1000 for event in events)
    following = page.get("end", "")
    return messages, "" if is_past_since or following == cursor else following


async def read_link(client: MatrixClient, parser: MatrixEventParser, decrypt: Decrypt, link: str) -> Message | None:
    """Return the linked message if it is in the parser's room.

    The link's own room is not looked up: resolving an alias would carry the agent's words to another server.
    """
    found = MESSAGE_LINK.search(link)
    return await read_message(client, parser, decrypt, target_of(found)[1]) if found else None
