"""Finds a message that the bridge has sent, and the account that sent it."""

from cachetools import LRUCache

from sidekicks_bridge.chat.events import MessageId, RoomId, Thread
from sidekicks_matrix.api import Json, MatrixClient, MatrixRefused, compact
from sidekicks_matrix.own_accounts import OwnAccounts

_FIELD = "sidekicks.key"
_LATEST_EVENTS = 50


def keyed(content: Json, key: str) -> Json:
    """Add the send's key to an event's content, after any encryption."""
    return content | {_FIELD: key}


class SentMessages:
    """A transaction id holds for one device only, and an edit counts only if it comes from the message's sender."""

    def __init__(self, own: OwnAccounts) -> None:
        self._own = own
        self._senders: LRUCache[MessageId, str] = LRUCache(2000)

    def note(self, message: MessageId, sender: str) -> None:
        self._senders[message] = sender

    async def sender_of(self, client: MatrixClient, room: RoomId, message: MessageId) -> str:
        """Return the account that sent the message. If the server does not show it, assume the client's."""
        if self._own.agents and message not in self._senders:
            try:
                self.note(message, await client.call_for("sender", "GET", "rooms", room, "event", message))
            except MatrixRefused:
                return str(client.user_id)
        return self._senders.get(message, client.user_id)

    async def find(self, client: MatrixClient, thread: Thread, key: str) -> MessageId | None:
        """Return the thread's message with this key, which another account than today's may have sent."""
        if not self._own.agents:
            return None  # The key is the transaction id, so the server answers a repeated send with the same event.
        query: Json = {"dir": "b", "limit": _LATEST_EVENTS}
        try:
            if thread.root:
                path = ("rooms", thread.room, "relations", thread.root, "m.thread")
                page = await client.call("GET", *path, query=query, version="v1")
            else:
                query["filter"] = compact({"senders": [self._own.bot, *self._own.agents]})
                page = await client.call("GET", "rooms", thread.room, "messages", query=query)
        except MatrixRefused:
            return None
        for event in page.get("chunk", []):
            if event.get("sender") in self._own and event.get("content", {}).get(_FIELD) == key:
                self.note(event["event_id"], event["sender"])
                return MessageId(event["event_id"])
        return None
