"""Reads the message behind a link, if the person who sent the link may read it."""

import re
from contextlib import suppress

import anyio

from sidekicks_bridge.chat.events import Edit, Message, RoomId, UserId
from sidekicks_bridge.chat.port import Refused
from sidekicks_slack.api import Json, SlackApi
from sidekicks_slack.block_text import quoted_messages
from sidekicks_slack.directory import WorkspaceDirectory
from sidekicks_slack.inbound import SlackEventParser

_PREVIEW_DELAY = 2.0
"""Slack adds a link's preview to a message shortly after it is sent."""


class LinkedMessageReader:
    """Fetches linked messages from the link's own channel and from public ones, and never from another private one."""

    def __init__(self, api: SlackApi, directory: WorkspaceDirectory, parser: SlackEventParser) -> None:
        self._api = api
        self._directory = directory
        self._parser = parser
        own = re.escape(api.workspace_url.rstrip("/"))
        self.pattern = re.compile(
            rf"(?:{own}|https://[\w.-]{{1,100}}\.slack\.com)/archives/(?P<room>[CDG][A-Z0-9]+)"
            r"/p(?P<seconds>\d{10})(?P<micros>\d{6})(?:\?thread_ts=(?P<root>\d{10}\.\d{6}))?"
        )

    async def read(self, event: Message | Edit, link: re.Match[str]) -> Message | None:
        """Return the linked message, still in wire text, or else the preview of it that `event` shows."""
        room, ts = RoomId(link["room"]), f"{link['seconds']}.{link['micros']}"
        raw = None
        if await self._may_quote(event.sender, room, event.room):
            with suppress(Refused):  # As in a public channel that the bot is not in.
                raw = await self._fetch(room, ts, link["root"])
        if raw and self._parser.is_ours(raw) and raw.get("blocks"):
            raw = raw | {"text": ""}  # Our own `text` is only the beginning, for notifications.
        raw = raw or await self._preview(event, room, ts)
        return self._parser.message(room, raw, self._api.now()) if raw else None

    async def _may_quote(self, sender: UserId, room: RoomId, into: RoomId) -> bool:
        if room == into:
            return True
        return await self._directory.is_public(room) and await self._directory.may_read(room, sender)

    async def _preview(self, event: Message | Edit, room: RoomId, ts: str) -> Json | None:
        """Return what Slack shows of the linked message inside `event`, to everyone in that channel."""
        age = max(0, self._api.now() - float(event.id))
        await anyio.sleep(max(0, _PREVIEW_DELAY - age))
        own = await self._fetch(event.room, event.id, event.root if isinstance(event, Message) else None)
        for preview in quoted_messages(own or {}):
            if (preview.get("channel_id"), preview.get("ts")) == (room, ts):
                author = {"user": preview.get("author_id") or "unknown", "username": preview.get("author_name")}
                files = [] if "bot_id" in (own or {}) else preview.get("files")
                return {"ts": ts, "text": preview.get("text"), "files": files, **author}
        return None

    async def _fetch(self, room: RoomId, ts: str, root: str | None) -> Json | None:
        only = {"oldest": ts, "latest": ts, "inclusive": "true"}
        found = await self._api.read("conversations.replies", channel=room, ts=root or ts, **only)
        return next((raw for raw in found["messages"] if raw["ts"] == ts), None)
