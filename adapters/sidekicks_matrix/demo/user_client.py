"""An ordinary Matrix client: it sends text, and shows each message as its latest edit reads."""

import json
import time
from dataclasses import dataclass, field
from functools import partial
from uuid import uuid4

import anyio

from sidekicks_bridge.chat.events import MessageId, RoomId
from sidekicks_bridge.chat.retry import with_retries
from sidekicks_matrix.api import Json, MatrixClient

_FILTER = json.dumps({"presence": {"not_types": ["*"]}, "room": {"timeline": {"limit": 100}}})


@dataclass(slots=True)
class DisplayedMessage:
    """A message with each of its versions."""

    id: MessageId
    room: RoomId
    sender: str
    root: MessageId | None
    versions: list[tuple[float, Json]] = field(default_factory=list)
    """When each arrived, and its content."""

    @property
    def content(self) -> Json:
        return self.versions[-1][1]

    @property
    def text(self) -> str:
        return str(self.content.get("body", ""))


class MatrixUserClient:
    """A person's client, for the demo and the tests."""

    def __init__(self, url: str, account: Json) -> None:
        self.id: str = account["user_id"]
        self.client = MatrixClient(url, self.id)
        self.client.access_token = account["access_token"]
        self.shown: dict[MessageId, DisplayedMessage] = {}
        self.typing: dict[RoomId, list[str]] = {}
        self.names: dict[str, str] = {}
        """Display names, by user id."""
        self._changed = anyio.Event()

    async def create_room(self, **options: object) -> RoomId:
        return RoomId((await self.client.call("POST", "createRoom", body=options))["room_id"])

    async def say(self, room: RoomId, text: str, root: MessageId | None = None, **more: object) -> MessageId:
        content: Json = {"msgtype": "m.text", "body": text, "m.mentions": {}}
        if root:
            fallback = {"is_falling_back": True, "m.in_reply_to": {"event_id": root}}
            content["m.relates_to"] = {"rel_type": "m.thread", "event_id": root, **fallback}
        return await self.send(room, {**content, **more})

    async def send(self, room: RoomId, content: Json, kind: str = "m.room.message") -> MessageId:
        put = partial(self.client.call, "PUT", "rooms", room, "send", kind, uuid4().hex, body=content)
        return MessageId((await with_retries(put))["event_id"])

    async def changed(self) -> None:
        await self._changed.wait()

    async def follow(self) -> None:
        since = None
        while True:
            query = {"since": since, "timeout": 30_000, "filter": _FILTER}
            response = await with_retries(partial(self.client.call, "GET", "sync", query=query, wait=30))
            await self.synced(response)
            for room, news in response.get("rooms", {}).get("join", {}).items():
                timeline = news.get("timeline", {})
                missed: list[Json] = (
                    await self._missed(room, since, timeline) if since and timeline.get("limited") else []
                )
                for event in (*missed, *timeline.get("events", []), *news.get("ephemeral", {}).get("events", [])):
                    self.take(room, event)
            since = response["next_batch"]
            self._changed.set()
            self._changed = anyio.Event()

    async def synced(self, response: Json) -> None:
        """Called with each sync response, for a subclass that reads more of it than its rooms."""

    def take(self, room: RoomId, event: Json) -> None:
        content = event["content"]
        if event["type"] == "m.typing":
            self.typing[room] = content["user_ids"]
        if event["type"] == "m.room.member" and content.get("displayname"):
            self.names[event["state_key"]] = content["displayname"]
        if event["type"] != "m.room.message" or event["event_id"] in self.shown:
            return
        relation = content.get("m.relates_to", {})
        if relation.get("rel_type") != "m.replace":
            root = relation.get("event_id") if relation.get("rel_type") == "m.thread" else None
            shown = self.shown[event["event_id"]] = DisplayedMessage(event["event_id"], room, event["sender"], root)
            shown.versions.append((time.time(), content))
        elif (edited := self.shown.get(relation["event_id"])) and edited.sender == event["sender"]:
            edited.versions.append((time.time(), content["m.new_content"]))

    async def _missed(self, room: RoomId, start: str | None, timeline: Json) -> list[Json]:
        events: list[Json] = []
        while start:
            query = {"dir": "f", "from": start, "to": timeline["prev_batch"], "limit": 500}
            page = await with_retries(partial(self.client.call, "GET", "rooms", room, "messages", query=query))
            events += page["chunk"]
            start = page.get("end") if page["chunk"] else None
        return events
