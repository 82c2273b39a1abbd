"""Which room belongs to which channel, on one platform."""

import json
from collections.abc import Callable, Collection, Mapping
from functools import partial
from math import inf

import anyio
import structlog

from sidekicks_bridge.chat.events import RoomId, UserId
from sidekicks_bridge.chat.port import ChatAdapter, Host, Refused
from sidekicks_bridge.chat.retry import with_retries
from sidekicks_bridge.rooms.lookups import look_up

_RETRY_AFTER = 10.0
_LOOKUP_TIMEOUT = 5.0

log = structlog.get_logger()


class RoomBindings:
    """Maps rooms to channels, from `rooms` in the configuration and from `!bind` and `!unbind`."""

    def __init__(self, adapter: ChatAdapter, host: Host, on_change: Callable[[], None] = lambda: None) -> None:
        self._on_change = on_change
        self._is_complete = False
        self._adapter = adapter
        self._host = host
        self._listed: dict[str, str] = {}
        self._channels: Collection[str] = ()
        self._found: dict[str, RoomId] = {}
        self._bound: dict[RoomId, str] = {}
        self._by_command: dict[RoomId, list[str | None]] = json.loads(host.recall("bindings") or "{}")
        """What `!bind` or `!unbind` chose, and what the file said then. A later edit of the file wins."""
        self._tried_at: dict[RoomId, float] = {}
        self._lookups = anyio.Semaphore(8)
        self._looking = anyio.Lock(fast_acquire=True)

    def configure(self, rooms: Mapping[str, list[str]], channels: Collection[str]) -> None:
        listed = {reference: channel for channel, references in rooms.items() for reference in references}
        self._is_complete &= listed.keys() <= self._listed.keys()
        self._listed = listed
        self._channels = channels
        self._found = {reference: room for reference, room in self._found.items() if reference in self._listed}
        self._adapter.expect(self._listed)
        self._tried_at.clear()
        self._rebind()

    async def look_up(self) -> None:
        """Resolve the configured names. One that cannot be found is tried again when an unknown room speaks."""
        found: dict[str, RoomId] = {}
        listed = set(self._listed)
        async with anyio.create_task_group() as lookups:
            for reference in listed - self._found.keys():
                lookups.start_soon(self._find, reference, found)
        self._found |= found
        self._is_complete |= self._listed.keys() <= listed
        self._rebind()

    async def channel(self, room: RoomId) -> str | None:
        """Return the room's channel. This waits for a lookup under way, since a reload may have renamed the room."""
        if room not in self._bound:
            async with self._looking:
                now = anyio.current_time()
                missing = room not in self._bound and self._listed.keys() - self._found.keys()
                if missing and now > self._tried_at.get(room, -inf) + _RETRY_AFTER:
                    self._tried_at[room] = now + _LOOKUP_TIMEOUT
                    await self.look_up()
        return self.known_channel(room)

    def all(self) -> Mapping[RoomId, str] | None:
        """Return the channel of each bound room that is not replaced, or None while a name has not been looked up."""
        if not self._is_complete:
            return None
        return {room: channel for room, channel in self._bound.items() if self._latest(room) == room}

    def known_channel(self, room: RoomId) -> str | None:
        return self._bound.get(room)

    async def channels_of(self, user: UserId, direct_room: RoomId | None = None) -> list[str]:
        """Return the channels whose rooms the person is in, and which all others in the direct message may read."""
        adapter, rooms = self._adapter, list(self._bound.items())

        async def is_reached(room: RoomId) -> bool:
            if not await adapter.is_member(room, user):
                return False
            return direct_room is None or await adapter.may_all_read(direct_room, room)

        return [channel for room, channel in rooms if await look_up(adapter, partial(is_reached, room))]

    def channels_besides(self, room: RoomId | None, listed: Mapping[str, list[str]]) -> set[str]:
        """Return the channels of all rooms but this one. A listed room that has not been found counts too."""
        this = room and self._latest(room)
        channels = {channel for other, channel in self._bound.items() if self._latest(other) != this}
        for channel, references in listed.items():
            if any(reference not in self._found for reference in references):
                channels.add(channel)
        chosen = (channel for other, (channel, _) in self._by_command.items() if self._latest(other) != this)
        return channels | set(filter(None, chosen))

    def named(self, reference: str) -> RoomId | None:
        return self._latest(self._found[reference]) if reference in self._found else None

    def bind(self, room: RoomId, channel: str | None) -> None:
        self._by_command[room] = [channel, self._from_file().get(room)]
        self._host.remember("bindings", json.dumps(self._by_command))
        self._rebind()

    def move(self, room: RoomId, to: RoomId) -> None:
        """Bind a room's replacement to its channel, also after a restart."""
        if room in self._bound and to not in self._bound:
            self._host.remember(f"moved {room}", to)
            self._rebind()
            log.info("a bound room was replaced", room=room, replacement=to)

    def _rebind(self) -> None:
        from_file = self._from_file()
        chosen = {room: channel for room, (channel, was) in self._by_command.items() if from_file.get(room) == was}
        everything = from_file | {self._latest(room): channel for room, channel in chosen.items()} | chosen
        self._bound = {room: channel for room, channel in everything.items() if channel and channel in self._channels}
        self._on_change()

    def _from_file(self) -> dict[RoomId, str]:
        """A replaced room stays bound too, so that what was said in it before is still answered."""
        bound: dict[RoomId, str] = {}
        for reference, channel in self._listed.items():
            if reference not in self._found:
                continue
            for room in {self._found[reference], self._latest(self._found[reference])}:
                if bound.setdefault(room, channel) != channel:
                    log.error("a room is bound to two channels", room=reference, kept=bound[room])
        return bound

    def _latest(self, room: RoomId) -> RoomId:
        passed = {room}
        while (to := self._host.recall(f"moved {room}")) and to not in passed:
            passed.add(room := RoomId(to))
        return room

    async def _find(self, reference: str, found: dict[str, RoomId]) -> None:
        """Resolve one name into `found`. While the server does not answer, it means the room that it did before."""
        key, reason = f"room {reference}", "The server does not answer."
        room = known = self._host.recall(key)
        try:
            async with self._lookups:
                with anyio.move_on_after(_LOOKUP_TIMEOUT):
                    room = await with_retries(partial(self._adapter.resolve, reference))
        except Refused as error:
            room, reason = None, str(error)
        if room:
            found[reference] = RoomId(room)
            if room != known:
                self._host.remember(key, room)
        elif not self._tried_at:
            log.error("a room cannot be found", room=reference, reason=reason)
