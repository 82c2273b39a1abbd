"""The metadata on the bot's messages: the key by which a send is found again, and the host's stamp."""

from collections.abc import Iterable
from contextlib import aclosing, suppress

import anyio
from cachetools import LRUCache

from sidekicks_bridge.chat.events import MessageId, RoomId, Thread
from sidekicks_bridge.chat.port import ChatError, Host, Refused
from sidekicks_bridge.errors import ungrouped
from sidekicks_slack.api import Json, SlackApi
from sidekicks_slack.inbound import SlackEventParser

_EVENT_TYPE = "sidekicks_message"
_THREADS_CHECKED = 10
"""A bridge that ran on after a snapshot has posted in nearly all its open threads, so the oldest few are enough."""
_CHECK_SECONDS = 10


class MessageTagger:
    """Makes the metadata for sends and edits."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._send_keys: LRUCache[tuple[RoomId, MessageId], str] = LRUCache(2000)

    def for_send(self, key: str) -> Json:
        return {"event_type": _EVENT_TYPE, "event_payload": {"key": key, "stamp": self._host.stamp()}}

    def note_sent(self, room: RoomId, message: MessageId, key: str) -> None:
        self._send_keys[room, message] = key

    def for_edit(self, room: RoomId, message: MessageId) -> Json:
        """Keep a recent send's key, since a power cut may yet lose the bridge's record of that message."""
        return self.for_send(self._send_keys.get((room, message), "edited"))


def tag_field(message: Json, field: str) -> str:
    """Return `key` or `stamp` from the metadata of one of the bot's messages, or an empty string."""
    metadata = message.get("metadata") or {}
    return str(metadata.get("event_payload", {}).get(field, "")) if metadata.get("event_type") == _EVENT_TYPE else ""


def check_stamps(messages: Iterable[Json], parser: SlackEventParser, host: Host) -> None:
    """Show the host the stamps among messages that were read with `include_all_metadata`."""
    host.check_stamps([tag_field(message, "stamp") for message in messages if parser.is_ours(message)])


async def check_open_threads(api: SlackApi, parser: SlackEventParser, host: Host) -> None:
    """Check the threads in which stored work is about to go on. Catching up checks all others, at no extra call."""

    async def check(thread: Thread) -> None:
        query: Json = {"channel": thread.room, "include_all_metadata": True, "patient": True}
        with suppress(Refused):
            if thread.root:
                messages = await api.every("conversations.replies", "messages", ts=thread.root, **query)
            else:
                async with aclosing(api.pages("conversations.history", "messages", **query)) as pages:
                    messages = await anext(pages)
            check_stamps(messages, parser, host)

    with anyio.move_on_after(_CHECK_SECONDS), ungrouped(ChatError):
        async with anyio.create_task_group() as checks:
            for thread in host.open_threads()[:_THREADS_CHECKED]:
                checks.start_soon(check, thread)
