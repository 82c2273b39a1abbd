"""Tells whether a room is open to all, and which other rooms there are."""

from collections.abc import Mapping
from functools import partial

from sidekicks_bridge.boundary.sharing import RoomProfile, room_name
from sidekicks_bridge.chat.events import Thread
from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.rooms.connection import PlatformConnection
from sidekicks_bridge.rooms.lookups import look_up


class RoomProfiler:
    """Builds a `RoomProfile` from all platforms, connected or not."""

    def __init__(self, config: LiveConfig, connections: Mapping[str, PlatformConnection]) -> None:
        self._config = config
        self._connections = connections

    async def profile(self, thread: Thread, channel: str, *, direct: bool) -> RoomProfile:
        name = room_name(thread.platform, thread.room)
        if direct:
            return RoomProfile(name, channel, is_direct=True)
        adapter = self._connections[thread.platform].adapter
        if await look_up(adapter, partial(adapter.is_public, thread.room)):
            return RoomProfile(name, channel, is_public=True)
        others: set[str] = set()
        for platform, connection in self._connections.items():
            this_room = thread.room if platform == thread.platform else None
            others |= connection.bindings.channels_besides(this_room, self._config.platform(platform).rooms)
        return RoomProfile(name, channel, other_channels=frozenset(others))
