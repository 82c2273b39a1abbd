"""Which room reaches which agents, on one platform."""

from collections.abc import Mapping
from functools import partial
from math import inf

import anyio
import structlog

from sidekicks_bridge.chat.events import RoomId, UserId
from sidekicks_bridge.chat.port import ChatAdapter, Host, Refused
from sidekicks_bridge.chat.retry import persist
from sidekicks_bridge.config.sidekicks import Channel

_RETRY_AFTER = 10.0
_PATIENCE = 5.0

log = structlog.get_logger()


class Rooms:
    def __init__(
        self, adapter: ChatAdapter, host: Host, rooms: Mapping[str, list[str]], channels: Mapping[str, Channel]
    ) -> None:
        self._adapter = adapter
        self._host = host
        self._unresolved = {reference: channels[name] for name, references in rooms.items() for reference in references}
        self._bound: dict[RoomId, Channel] = {}
        self._tried_at: dict[RoomId, float] = {}
        self._lookups = anyio.Semaphore(8)

    async def bind(self) -> None:
        """A room that cannot be found holds up no other, and is looked for again when an unknown room speaks."""
        found: dict[str, RoomId | None] = {}

        async def find(reference: str) -> None:
            found[reference] = await self._find(reference)

        async with anyio.create_task_group() as lookups:
            for reference in self._unresolved:
                lookups.start_soon(find, reference)
        for reference, channel in list(self._unresolved.items()):
            if room := found[reference]:
                del self._unresolved[reference]
                if self._bound.setdefault(room := self._latest(room), channel) is not channel:
                    log.error("a room is bound to two channels", room=reference, kept=self._bound[room].name)

    async def _find(self, reference: str) -> RoomId | None:
        """While the server cannot say, a name stands for what it did last time."""
        key, reason = f"room {reference}", "The server does not answer."
        room = self._host.recall(key)
        try:
            async with self._lookups:
                with anyio.move_on_after(_PATIENCE):
                    room = await persist(partial(self._adapter.resolve, reference))
        except Refused as error:
            room, reason = None, str(error)
        if room and room != self._host.recall(key):
            self._host.remember(key, room)
        if not room and not self._tried_at:
            log.error("a room cannot be found", room=reference, reason=reason)
        return RoomId(room) if room else None

    def move(self, room: RoomId, to: RoomId) -> None:
        """A room's replacement takes over its channel, also after a restart."""
        if room in self._bound and to not in self._bound:
            self._bound[to] = self._bound[room]
            self._host.remember(f"moved {room}", to)
            log.info("a bound room was replaced", room=room, replacement=to)

    def _latest(self, room: RoomId) -> RoomId:
        passed = {room}
        while (to := self._host.recall(f"moved {room}")) and to not in passed:
            passed.add(room := RoomId(to))
        return room

    async def is_bound(self, room: RoomId) -> bool:
        now = anyio.current_time()
        if room not in self._bound and self._unresolved and now > self._tried_at.get(room, -inf) + _RETRY_AFTER:
            self._tried_at[room] = now + _PATIENCE
            await self.bind()
        return room in self._bound

    async def agents(self, room: RoomId, user: UserId) -> list[str]:
        """A bound room reaches its channel's agents; a direct message, those of the rooms that the sender is in."""
        if room in self._bound:
            return self._bound[room].agents
        rooms = [bound for bound in list(self._bound) if await persist(partial(self._adapter.is_member, bound, user))]
        return list(dict.fromkeys(agent for bound in rooms for agent in self._bound[bound].agents))
