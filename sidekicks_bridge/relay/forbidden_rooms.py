"""The rooms in which the bot may not post for now."""

from dataclasses import dataclass
from math import inf

import structlog

from sidekicks_bridge.chat.events import RoomId
from sidekicks_bridge.chat.retry import backoff

_LONGEST_PAUSE = 60.0

log = structlog.get_logger()


@dataclass(slots=True)
class _Retry:
    refusals: int = 0
    at: float = -inf


class ForbiddenRooms:
    """Lets one call at a time try such a room, less and less often."""

    def __init__(self) -> None:
        self._rooms: dict[RoomId, _Retry] = {}

    def __contains__(self, room: RoomId) -> bool:
        return room in self._rooms

    def add(self, room: RoomId, now: float, reason: str) -> None:
        if room not in self._rooms:
            log.error("the bot may not post in a room, so its replies and turns there wait", room=room, reason=reason)
        retry = self._rooms.setdefault(room, _Retry())
        retry.at = now + backoff(retry.refusals, first=1.0, longest=_LONGEST_PAUSE)
        retry.refusals += 1

    def remove(self, room: RoomId) -> None:
        self._rooms.pop(room, None)

    def retry_now(self, room: RoomId) -> None:
        if room in self._rooms:
            self._rooms[room].at = -inf

    def not_before(self, room: RoomId) -> float:
        return self._rooms[room].at if room in self._rooms else -inf
