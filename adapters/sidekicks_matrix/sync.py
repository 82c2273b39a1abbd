"""The sync loop. The token advances only in the transaction that commits the events before it."""

from collections.abc import Callable, Collection, Iterable
from functools import partial
from math import ceil, inf
from uuid import uuid4

import anyio

from sidekicks_bridge.chat.events import Moved, RoomId
from sidekicks_bridge.chat.port import ChatError, Host, Unavailable
from sidekicks_bridge.chat.retry import with_retries
from sidekicks_matrix.account import SignedInDevice
from sidekicks_matrix.api import Json, compact
from sidekicks_matrix.event_delivery import EventDelivery
from sidekicks_matrix.membership import RoomMembership
from sidekicks_matrix.retry_queue import RetryQueue
from sidekicks_matrix.rooms import RoomStateCache
from sidekicks_matrix.timeline import TimelineGap, TimelineReader, dump_gaps, load_gaps, stamp

_POLL = 30.0
_OVERDUE = 10.0
"""With no new sync this long after one was due, the connection is not trusted."""
_FULL_PAGE, _MOST_PAGES = 100, 100
"""Of to-device events."""


class SyncLoop:
    """Long-polls the homeserver, and passes each response to the room state, encryption and event delivery."""

    def __init__(
        self,
        device: SignedInDevice,
        host: Host,
        rooms: RoomStateCache,
        membership: RoomMembership,
        delivery: EventDelivery,
        on_response: Callable[[Json], None],
    ) -> None:
        client = device.client
        self.retry_queue = RetryQueue()
        self._client = client
        self._host = host
        self._device = device
        self._on_response = on_response
        self._rooms = rooms
        self._membership = membership
        self._delivery = delivery
        self._timeline = TimelineReader(client, rooms)
        self._key = f"sync {client.user_id}"
        self._gaps_key = f"gaps {client.user_id}"
        self._token = host.recall(self._key)
        self._gaps = load_gaps(host.recall(self._gaps_key))
        self._moves: list[Moved] = []
        self._expected: set[str] = set()
        self._trusted_until = -inf

    @property
    def connected(self) -> bool:
        return self._rooms.current and anyio.current_time() < self._trusted_until

    def expect(self, references: Iterable[str]) -> None:
        """Join those of the configured rooms that are new."""
        known = self._expected
        listed = list(references)
        self._expected = set(listed)
        for reference in listed:
            if reference not in known:
                self.retry_queue.add(partial(self._membership.join_if_open, reference))

    async def start(self, references: Iterable[str]) -> None:
        """Load the state of every room, and join rooms. A first start answers nothing that was said before it."""
        # Without a token, since only then does the server list all pending invitations.
        response = await self._next(None)
        self.expect(references)
        while await self.retry_queue.try_once() and self._token is None:
            response = await self._next(response["next_batch"])
        if self._token is None:
            self._commit([], response["next_batch"], [])
        for gap in self._gaps:
            self.retry_queue.add(partial(self._fill, gap))

    async def run(self) -> None:
        try:
            await self._follow()
        finally:
            self._trusted_until = -inf

    async def follow_identities(self) -> None:
        """Deliver the events that wait for their sender's identity, as soon as that is known."""
        await self._device.encryption.follow_identities(partial(self._delivery.deliver, [], {}))

    async def _follow(self) -> None:
        while True:
            due = 0 if self._moves else self._delivery.next_check()
            response = await self._next(self._token, _POLL if due is None else min(due, _POLL))
            events: list[tuple[RoomId, Json]] = []
            gaps: list[TimelineGap] = []
            for room, news in response.get("rooms", {}).get("join", {}).items():
                read, gap = await self._timeline.read(room, news, self._token)
                events += [(room, event) for event in read]
                if gap:
                    gaps.append(gap)
            if encrypted := [(room, event) for room, event in events if event.get("type") == "m.room.encrypted"]:
                await self._device.encryption.look_up_senders(encrypted)
            if self._commit(events, response["next_batch"], gaps):
                await anyio.sleep(0.002)  # The next request would compete with the turn that these may start.

    def _commit(self, events: list[tuple[RoomId, Json]], token: str, gaps: list[TimelineGap]) -> bool:
        self._token = token
        self._gaps = [*self._gaps, *gaps]
        state = {self._key: token}
        if gaps:
            state[self._gaps_key] = dump_gaps(self._gaps)
        moves, self._moves = self._moves, []
        for gap in gaps:
            self.retry_queue.add(partial(self._fill, gap))
        return self._delivery.deliver(events, state, moves)

    async def _fill(self, gap: TimelineGap) -> None:
        events = await self._timeline.fill(gap)
        self._gaps.remove(gap)
        self._delivery.deliver([(gap.room, event) for event in events], {self._gaps_key: dump_gaps(self._gaps)})

    async def _next(self, since: str | None, wait: float = 0) -> Json:
        """Return the next sync response, after applying everything in it but the messages."""
        # Synapse answers a repeated request from a cache for minutes, so one for the present state must be unique.
        skipped = self._membership.read_by_another()
        filter_ = sync_filter(50, skipped=skipped) if since else sync_filter(1, uuid4().hex, skipped=skipped)
        response = await with_retries(partial(self._fetch, since, wait, filter_))
        rooms = response.get("rooms", {})
        rooms["join"] = {room: news for room, news in rooms.get("join", {}).items() if self._membership.reads(room)}
        for news in rooms["join"].values():
            stamp(news.get("timeline", {}).get("events", []))
        upgrades = self._rooms.learn(rooms, self._client.user_id)
        self._moves += [Moved(upgrade.room, upgrade.id, upgrade.to) for upgrade in upgrades]
        for room, invitation in rooms.get("invite", {}).items():
            self.retry_queue.add(partial(self._membership.answer, room, invitation))
        for upgrade in upgrades:
            self.retry_queue.add(partial(self._membership.follow, upgrade))
        await self._take_keys(response)
        self._rooms.current = True
        self._on_response(response)
        return response

    async def _take_keys(self, response: Json) -> None:
        """Store all pending keys. After downtime they come a page at a time, but their messages all at once."""
        self._device.encryption.receive_sync(response)
        for _ in range(_MOST_PAGES):
            if len(response.get("to_device", {}).get("events", [])) < _FULL_PAGE:
                return
            response = await with_retries(partial(self._fetch, response["next_batch"], 0, sync_filter(0)))
            self._device.encryption.receive_sync(response)

    async def _fetch(self, since: str | None, wait: float, filter_: str) -> Json:
        wait = wait if self._rooms.current else 0
        self._trusted_until = anyio.current_time() + wait + _OVERDUE
        query = {"since": since, "timeout": ceil(wait * 1000), "filter": filter_}
        try:
            response = await self._client.call("GET", "sync", query=query, wait=wait)
            if "next_batch" not in response:
                raise Unavailable(f"{self._client.homeserver} answered a sync without a token")
        except ChatError:
            self._rooms.current = False
            raise
        return response


def sync_filter(limit: int, *nonce: str, skipped: Collection[RoomId] = ()) -> str:
    """Return a sync filter for `limit` events in each room. With a limit of 0, it asks for no rooms at all."""
    nothing = {"not_types": ["*", *nonce]}
    room: Json = {"ephemeral": nothing, "account_data": nothing, "timeline": {"limit": limit}}
    if not limit:
        room = {"rooms": []}
    elif skipped:
        room["not_rooms"] = list(skipped)
    return compact({"presence": nothing, "account_data": nothing, "room": room})
