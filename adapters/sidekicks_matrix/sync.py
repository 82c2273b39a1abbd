"""The sync loop. The token advances only in the transaction that commits the events before it."""

import json
from collections.abc import Awaitable, Callable
from functools import partial
from uuid import uuid4

import anyio
import structlog
from nio import SyncResponse

from sidekicks_bridge.chat.events import Event, RoomId
from sidekicks_bridge.chat.port import Host, Refused
from sidekicks_bridge.chat.retry import persist
from sidekicks_matrix.api import Client, Json
from sidekicks_matrix.inbound import Reader

_POLL = 30
_PAGES_BEFORE_JOINING = 5

log = structlog.get_logger()


class Sync:
    def __init__(
        self,
        client: Client,
        host: Host,
        reader: Callable[[RoomId], Reader],
        on_invitation: Callable[[RoomId, Json], Awaitable[None]],
    ) -> None:
        self._client = client
        self._host = host
        self._reader = reader
        self._on_invitation = on_invitation
        self._key = f"sync {client.user_id}"
        self._token = host.recall(self._key)

    async def start(self, join_rooms: Callable[[], Awaitable[None]]) -> None:
        """Load the state of every room, and catch up. A first start answers nothing that was said before it."""
        first = self._token is None
        # Without a token, since only then does the server list all pending invitations.
        response = await self._fetch(None)
        await self._learn_state(response)
        for room, invitation in response.get("rooms", {}).get("invite", {}).items():
            await persist(partial(self._on_invitation, room, invitation))
        await join_rooms()
        if first:
            response = await self._fetch(response["next_batch"])
            await self._learn_state(response)
            self._token = response["next_batch"]
            self._host.remember(self._key, response["next_batch"])

    async def run(self) -> None:
        async with anyio.create_task_group() as invitations:
            while True:
                response = await self._fetch(self._token, _POLL)
                await self._learn_state(response)
                rooms = response.get("rooms", {})
                events = [
                    event for room, news in rooms.get("join", {}).items() for event in await self._read(room, news)
                ]
                self._token = response["next_batch"]
                self._host.receive(events, {self._key: response["next_batch"]})
                for room, invitation in rooms.get("invite", {}).items():
                    invitations.start_soon(persist, partial(self._on_invitation, room, invitation))
                if events:
                    await anyio.sleep(0.002)  # The next request would compete with the turn that these may start.

    async def _fetch(self, since: str | None, wait: int = 0) -> Json:
        # Synapse answers a repeated request from a cache for minutes, so one for the present state must be unique.
        query = {"since": since, "timeout": wait * 1000, "filter": _filter(50) if since else _filter(1, uuid4().hex)}
        return await persist(partial(self._client.call, "GET", "sync", query=query, wait=wait))

    async def _learn_state(self, response: Json) -> None:
        """Give nio what changes a room's state. Its parsing is slow, so it is not shown mere messages."""
        rooms = response.get("rooms", {})
        changed = {}
        for room, news in rooms.get("join", {}).items():
            state = news.get("state", {}).get("events", [])
            timeline = [event for event in news.get("timeline", {}).get("events", []) if "state_key" in event]
            if state or timeline:
                changed[room] = {"state": {"events": state}, "timeline": {"events": timeline, "limited": False}}
        if changed:
            self._client.next_batch = None  # nio passes over a response whose token it has seen.
            parsed = SyncResponse.from_dict({"next_batch": response["next_batch"], "rooms": {"join": changed}})
            await self._client.receive_response(parsed)
        for room in rooms.get("leave", {}):
            if room not in rooms.get("join", {}):
                self._client.rooms.pop(room, None)

    async def _read(self, room: RoomId, news: Json) -> list[Event]:
        timeline = news.get("timeline", {})
        events: list[Json] = timeline.get("events", [])
        joined = any(map(self._is_arrival, [*news.get("state", {}).get("events", []), *events]))
        if timeline.get("limited") and not (joined and self._welcome(events) is not None):
            events = await self._fill_gap(room, timeline.get("prev_batch"), events, joined=joined)
        if joined and (welcome := self._welcome(events)) is not None:
            events = events[welcome:]
        reader = self._reader(room)
        return [event for raw in events if raw.get("sender") != self._client.user_id and (event := reader.read(raw))]

    async def _fill_gap(self, room: RoomId, start: str | None, events: list[Json], *, joined: bool) -> list[Json]:
        """Page back to the stored token or, in a room just joined, to the invitation."""
        pages = [events]
        while start:
            query = {"dir": "b", "from": start, "to": None if joined else self._token, "limit": 500}
            try:
                page = await persist(partial(self._client.call, "GET", "rooms", room, "messages", query=query))
            except Refused as error:
                log.error("messages that were missed cannot be read", room=room, reason=str(error))
                break
            pages.append(page["chunk"][::-1])
            start = page.get("end") if page.get("end") != start else None
            if joined and (self._welcome(pages[-1]) is not None or len(pages) > _PAGES_BEFORE_JOINING):
                break
        return [event for page in reversed(pages) for event in page]

    def _membership(self, event: Json) -> tuple[str | None, str | None]:
        """The bot's membership before and after the event."""
        if event.get("type") != "m.room.member" or event.get("state_key") != self._client.user_id:
            return None, None
        return event.get("unsigned", {}).get("prev_content", {}).get("membership"), event["content"].get("membership")

    def _is_arrival(self, event: Json) -> bool:
        before, after = self._membership(event)
        return after == "join" and before != "join"

    def _welcome(self, events: list[Json]) -> int | None:
        """Where the bot was invited or, with no invitation, joined. What came before was not said to it."""
        for index in reversed(range(len(events))):
            before, after = self._membership(events[index])
            if after == "invite" or (after == "join" and before not in ("join", "invite")):
                return index
        return None


def _filter(limit: int, *nonce: str) -> str:
    nothing = {"not_types": ["*", *nonce]}
    room = {"ephemeral": nothing, "account_data": nothing, "timeline": {"limit": limit}}
    return json.dumps({"presence": nothing, "account_data": nothing, "room": room}, separators=(",", ":"))
