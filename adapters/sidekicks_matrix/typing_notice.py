"""One typing notice for each room, shared by its threads."""

from collections import defaultdict

import anyio

from sidekicks_bridge.chat.events import RoomId, Thread
from sidekicks_matrix.api import MatrixClient

_LASTS = 30
_RENEWED_AFTER = 20


class TypingNotice:
    """Shows the bot as typing in a room while any of its threads has an open turn."""

    def __init__(self, client: MatrixClient) -> None:
        self._client = client
        self._threads: defaultdict[RoomId, set[Thread]] = defaultdict(set)
        self._renew_at: dict[RoomId, float] = {}

    async def set(self, thread: Thread, shown: bool) -> None:
        room, now = thread.room, anyio.current_time()
        if shown:
            self._threads[room].add(thread)
        else:
            self._threads[room].discard(thread)
        if shown and now >= self._renew_at.get(room, now):
            self._renew_at[room] = now + _RENEWED_AFTER
            await self._tell(room, {"typing": True, "timeout": _LASTS * 1000})
        elif not self._threads[room] and room in self._renew_at:
            del self._renew_at[room]
            await self._tell(room, {"typing": False})

    async def _tell(self, room: RoomId, body: dict[str, object]) -> None:
        await self._client.call("PUT", "rooms", room, "typing", self._client.user_id, body=body)
