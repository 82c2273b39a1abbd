"""Which room reaches which agents, on one platform."""

from collections.abc import Mapping
from math import inf

import anyio
import structlog

from sidekicks_bridge.chat.events import RoomId, UserId
from sidekicks_bridge.chat.port import ChatAdapter, Refused
from sidekicks_bridge.chat.retry import persist
from sidekicks_bridge.config.sidekicks import Channel

_RETRY_AFTER = 10.0

log = structlog.get_logger()


class Rooms:
    def __init__(self, adapter: ChatAdapter, rooms: Mapping[str, list[str]], channels: Mapping[str, Channel]) -> None:
        self._adapter = adapter
        self._unresolved = {reference: channels[name] for name, references in rooms.items() for reference in references}
        self._bound: dict[RoomId, Channel] = {}
        self._tried_at = -inf

    async def bind(self) -> None:
        """A room that cannot be found holds up no other, and is looked for again when an unknown room speaks."""
        first = self._tried_at == -inf
        for reference, channel in list(self._unresolved.items()):
            try:
                room = await persist(lambda: self._adapter.resolve(reference))  # noqa: B023 - awaited at once
            except Refused as error:
                if first:
                    log.error("a room cannot be found", room=reference, reason=str(error))
                continue
            del self._unresolved[reference]
            if self._bound.setdefault(room, channel) is not channel:
                log.error("a room is bound to two channels", room=reference, kept=self._bound[room].name)
        self._tried_at = anyio.current_time() - (_RETRY_AFTER if first else 0)

    async def is_bound(self, room: RoomId) -> bool:
        if room not in self._bound and self._unresolved and anyio.current_time() > self._tried_at + _RETRY_AFTER:
            await self.bind()
        return room in self._bound

    async def agents(self, room: RoomId, user: UserId) -> list[str]:
        """A bound room reaches its channel's agents; a direct message, those of the rooms that the sender is in."""
        if room in self._bound:
            return self._bound[room].agents
        rooms = [bound for bound in list(self._bound) if await self._adapter.is_member(bound, user)]
        return list(dict.fromkeys(agent for bound in rooms for agent in self._bound[bound].agents))
