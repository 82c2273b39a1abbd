"""Reads what was said while no socket was open. Slack retries an event for five minutes only."""

from contextlib import aclosing

import anyio
import structlog
from anyio.abc import TaskGroup

from sidekicks_bridge.chat.events import Click, Event, Message, Reaction, RoomId
from sidekicks_bridge.chat.port import Host, Refused
from sidekicks_bridge.chat.retry import with_retries
from sidekicks_slack.api import Json, SlackApi
from sidekicks_slack.app_posts import AppPostClassifier
from sidekicks_slack.directory import WorkspaceDirectory
from sidekicks_slack.inbound import SlackEventParser
from sidekicks_slack.message_tags import check_stamps

_OVERLAP = 60.0
"""Events can overtake each other, so reading starts this long before the cursor. The inbox drops what it knows."""
_LOOK_BACK = 7 * 86_400.0
"""A reply shows only on its thread's root, so roots this old are looked at, and those of threads with a session."""
_OLDER_ROOTS, _OLDER_THREADS = 3000, 100
_HOLD = 30.0
"""How long a live event waits for its room's older ones. Past 3 s Slack sends it again, which the inbox absorbs."""
_BRIEF_HOLD = 1.0
"""The same after the moment between two sockets of a planned refresh, in which hardly anything can have been missed."""
_EACH_ROOM = 2.0

log = structlog.get_logger()


class MissedMessageReader:
    """Reads missed messages after each connection, and commits them before their room's live events."""

    def __init__(
        self,
        api: SlackApi,
        directory: WorkspaceDirectory,
        parser: SlackEventParser,
        app_posts: AppPostClassifier,
        host: Host,
    ) -> None:
        self._api = api
        self._directory = directory
        self._parser = parser
        self._app_posts = app_posts
        self._host = host
        self._cursor_key = f"cursor {parser.me.team}"
        self._start_key = f"first start {parser.me.team}"
        self._first_start = float(host.recall(self._start_key) or 0)
        self._cursor = float(host.recall(self._cursor_key) or 0)
        self._gap = True
        self._hold = _HOLD
        self._readers: TaskGroup | None = None
        self._read: dict[RoomId, anyio.Event] = {}

    async def note_first_start(self) -> None:
        """Store the time of the first start, which answers nothing that was said before it."""
        if not self._first_start:
            # Slack's clock is known only to the second, so wait until the moment is surely past.
            self._first_start = self._api.now() + 1
            await anyio.sleep(1)
            self._host.remember(self._start_key, repr(self._first_start))

    async def run(self, gap_was_brief: bool) -> None:
        """Read what was missed before a new connection. Until that is done, the cursor stays where it is."""
        self._hold = _BRIEF_HOLD if gap_was_brief and not self._gap else _HOLD
        self._gap = True
        self._read = {}
        connected = self._api.now()
        try:
            async with anyio.create_task_group() as self._readers:
                for room in await with_retries(self._directory.own_rooms, despite=Refused):
                    with anyio.move_on_after(_EACH_ROOM):  # One that keeps failing goes on beside the next.
                        await self._read_once(room["id"], self._readers).wait()
        finally:
            self._readers = None
        self._gap = False
        self._host.receive([], self._advance(connected))

    async def receive(self, event: Event) -> None:
        """Commit a live event, after what its room missed if that can be read in time."""
        if self._readers and not isinstance(event, Click | Reaction):
            with anyio.move_on_after(self._hold):
                await self._read_once(event.room, self._readers).wait()
        self._host.receive([event], self._advance(float(event.id)) if isinstance(event, Message) else {})

    def _advance(self, to: float) -> dict[str, str]:
        if self._gap or to <= self._cursor:
            return {}
        self._cursor = to
        return {self._cursor_key: repr(to)}

    def _read_once(self, room: RoomId, readers: TaskGroup) -> anyio.Event:
        if room not in self._read:
            self._read[room] = anyio.Event()
            readers.start_soon(self._read_room, room, self._read[room])
        return self._read[room]

    async def _read_room(self, room: RoomId, done: anyio.Event) -> None:
        since = max(self._cursor - _OVERLAP, self._first_start)
        known = sorted(self._host.threads(room), key=float)
        try:
            found, complete_from = await self._top_level(room, since, min([since - _LOOK_BACK, *map(float, known)]))
        except Refused as error:
            log.error("messages that were missed cannot be read", room=room, reason=str(error))
            found, complete_from = [], 0
        active = [message["ts"] for message in found if float(message.get("latest_reply", 0)) > since]
        unseen = [root for root in known if float(root) < complete_from]
        for root in [*active, *unseen[-_OLDER_THREADS:]]:
            found += await self._replies(room, root, since)
        check_stamps(found, self._parser, self._host)
        new = sorted((m for m in found if float(m["ts"]) > since and not self._parser.is_ours(m)), key=_time)
        new = [await self._app_posts.classify(raw) for raw in new]
        self._host.receive([event for raw in new if (event := self._parser.message(room, raw, self._api.now()))])
        done.set()

    async def _top_level(self, room: RoomId, since: float, oldest: float) -> tuple[list[Json], float]:
        """Return all messages since the cursor and a bounded number before, newest first, and how far back that got."""
        found: list[Json] = []
        older = 0
        # Without `latest`, Slack pages from the oldest on.
        query = {"channel": room, "oldest": f"{oldest - 1:.6f}", "latest": f"{self._api.now() + 3600:.6f}"}
        query["include_all_metadata"] = "true"
        async with aclosing(self._api.pages("conversations.history", "messages", patient=True, **query)) as pages:
            async for page in pages:
                found += page
                older += sum(_time(message) <= since for message in page)
                if older >= _OLDER_ROOTS:
                    return found, _time(found[-1])
        return found, 0

    async def _replies(self, room: RoomId, root: str, since: float) -> list[Json]:
        query = {"channel": room, "ts": root, "oldest": f"{since:.6f}", "include_all_metadata": "true"}
        try:
            return await self._api.every("conversations.replies", "messages", patient=True, **query)
        except Refused:  # The thread has been deleted.
            return []


def _time(message: Json) -> float:
    return float(message["ts"])
