"""A room's events since the last sync: with gaps filled, and without what was said before the bot was asked in."""

import json
import time
from dataclasses import astuple, dataclass
from functools import partial

import anyio
import structlog

from sidekicks_bridge.chat.events import RoomId
from sidekicks_bridge.chat.port import RateLimited, Refused, Unavailable
from sidekicks_bridge.chat.retry import backoff, with_retries
from sidekicks_matrix.api import Json, MatrixClient
from sidekicks_matrix.rooms import RoomStateCache

FETCHED = "sidekicks.fetched"
"""Added to an event: when its age was as the server says. Filling a long gap takes minutes."""
_PAGES_BEFORE_JOINING = 5
_TRIES = 3
_TRYING_SECONDS = 10.0

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class TimelineGap:
    """A stretch of a room's events that a sync left out."""

    room: RoomId
    start: str
    """The token at its newer end."""
    end: str | None
    """None in a room just joined, where it reaches back to the invitation."""


def load_gaps(stored: str | None) -> list[TimelineGap]:
    return [TimelineGap(*row) for row in json.loads(stored or "[]")]


def dump_gaps(gaps: list[TimelineGap]) -> str:
    return json.dumps([astuple(gap) for gap in gaps])


def stamp(events: list[Json]) -> list[Json]:
    for event in events:
        event[FETCHED] = time.time()
    return events


class TimelineReader:
    """Reads a room's new events, and fetches those that a sync left out."""

    def __init__(self, client: MatrixClient, rooms: RoomStateCache) -> None:
        self._client = client
        self._rooms = rooms

    async def read(self, room: RoomId, news: Json, since: str | None) -> tuple[list[Json], TimelineGap | None]:
        """Return the room's new events, oldest first, and any gap before them that cannot be read for now."""
        timeline = news.get("timeline", {})
        events: list[Json] = timeline.get("events", [])
        joined = any(map(self._is_bots_join, [*news.get("state", {}).get("events", []), *events]))
        if joined and (welcome := self._invitation_index(room, events)) is not None:
            return events[welcome:], None
        if not (timeline.get("limited") and timeline.get("prev_batch")):
            return events, None
        gap = TimelineGap(room, timeline["prev_batch"], None if joined else since)
        missed = await self._fill_soon(gap)
        return (events, gap) if missed is None else ([*missed, *events], None)

    async def fill(self, gap: TimelineGap) -> list[Json]:
        pages: list[list[Json]] = []
        start: str | None = gap.start
        while start and (gap.end or len(pages) < _PAGES_BEFORE_JOINING):
            query = {"dir": "b", "from": start, "to": gap.end, "limit": 500}
            try:
                page = await self._client.call("GET", "rooms", gap.room, "messages", query=query)
            except Refused as error:
                log.error("messages that were missed cannot be read", room=gap.room, reason=str(error))
                break
            events = stamp(page.get("chunk", []))[::-1]
            welcome = None if gap.end else self._invitation_index(gap.room, events)
            pages.append(events[welcome:])
            finished = page.get("end") == start or welcome is not None
            start = None if finished else page.get("end")
        return [event for page in reversed(pages) for event in page]

    async def _fill_soon(self, gap: TimelineGap) -> list[Json] | None:
        """Return the gap's events, or None after a few failures.

        An outage of the whole server is waited out, which keeps the order. A problem with this room alone is not.
        """
        spent = 0.0
        reason = ""
        for failures in range(_TRIES):
            started = anyio.current_time()
            try:
                return await self.fill(gap)
            except (Unavailable, RateLimited) as error:
                spent += anyio.current_time() - started
                reason = str(error)
            if spent > _TRYING_SECONDS:
                break
            await anyio.sleep(backoff(failures))
            await with_retries(partial(self._client.call, "GET", "account", "whoami"))
        log.warning(
            "messages that were missed cannot be read for now; trying again later", room=gap.room, reason=reason
        )
        return None

    def _membership(self, event: Json) -> tuple[str | None, str | None]:
        """Return the bot's membership before and after the event."""
        if event.get("type") != "m.room.member" or event.get("state_key") != self._client.user_id:
            return None, None
        return event.get("unsigned", {}).get("prev_content", {}).get("membership"), event["content"].get("membership")

    def _is_bots_join(self, event: Json) -> bool:
        before, after = self._membership(event)
        return after == "join" and before != "join"

    def _invitation_index(self, room: RoomId, events: list[Json]) -> int | None:
        """Return where the bot was invited or, with no invitation, joined. What came before was not said to it.

        A replacement room that it joined unasked has no such place: people took it to be there from the start.
        """
        for index in reversed(range(len(events))):
            before, after = self._membership(events[index])
            followed = before is None and room in self._rooms.upgrades
            if after == "invite" or (after == "join" and before not in ("join", "invite") and not followed):
                return index
        return None
