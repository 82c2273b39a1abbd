"""Reads a thread, or one message, back from the server."""

from collections.abc import Callable

from sidekicks_bridge.chat.events import Message, MessageId, RoomId
from sidekicks_matrix.api import Json, MatrixClient, MatrixRefused
from sidekicks_matrix.crypto.room_keys import Decrypted
from sidekicks_matrix.inbound import MatrixEventParser, relation_of
from sidekicks_matrix.rooms import RoomStateCache

Decrypt = Callable[[RoomId, Json], Decrypted]


async def read_thread(
    client: MatrixClient,
    rooms: RoomStateCache,
    parser: MatrixEventParser,
    decrypt: Decrypt,
    root: MessageId,
    limit: int,
) -> list[Message]:
    """Return the root and the latest replies, without those that cannot be decrypted.

    In an encrypted room the root counts even in plain text: it is often a webhook's alert.
    """
    room = parser.room
    first = await client.call("GET", "rooms", room, "event", root)
    page = await client.call("GET", "rooms", room, "relations", root, "m.thread", query={"limit": limit}, version="v1")
    replies = [
        e
        for e in page.get("chunk", [])
        if not parser.is_ours(e["sender"]) and not rooms.is_unexpected_plaintext(room, e)
    ]
    events = (as_edited(room, event, decrypt) for event in (first, *reversed(replies)))
    return [message for event in events if event and (message := parser.message(event))]


async def read_message(
    client: MatrixClient,
    parser: MatrixEventParser,
    decrypt: Decrypt,
    message: MessageId,
    may_read: Callable[[int], bool] = lambda _: True,
) -> Message | None:
    """Return the message, or None if it is gone, hidden from the bot or cannot be decrypted.

    Like a root, it counts even in plain text. `may_read` is asked about the time when it was sent.
    """
    if not message.startswith("$"):  # The id is whatever a reply claims.
        return None
    try:
        event = await client.call("GET", "rooms", parser.room, "event", message)
    except MatrixRefused:
        return None
    if not may_read(event.get("origin_server_ts", 0)):
        return None
    opened = as_edited(parser.room, event, decrypt)
    return parser.message(opened) if opened else None


def as_edited(room: RoomId, event: Json, decrypt: Decrypt) -> Json | None:
    """Return the decrypted event with the latest edit applied, which the server bundles with it.

    The edit counts only if it is the author's and is encrypted as the original is.
    """
    if not (opened := _opened(room, event, decrypt)):
        return None
    edit = event.get("unsigned", {}).get("m.relations", {}).get("m.replace", {})
    same = all(edit.get(key) == event[key] for key in ("sender", "type"))
    if same and relation_of(edit) == ("m.replace", event["event_id"]):
        match _opened(room, edit, decrypt):
            case {"content": {"m.new_content": dict(new)}}:
                return {**opened, "content": {**new, "m.relates_to": opened["content"].get("m.relates_to")}}
    return opened


def _opened(room: RoomId, event: Json, decrypt: Decrypt) -> Json | None:
    opened = decrypt(room, event) if event.get("type") == "m.room.encrypted" else event
    return opened if isinstance(opened, dict) else None
