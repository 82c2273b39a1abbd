"""Adds to the transcript what a room said before the bridge was there, when an agent first wants to read it."""

import json
import time
from functools import partial
from itertools import count

import anyio
import structlog
from anyio.abc import TaskGroup

from sidekicks_bridge.chat.events import Message, RoomId, Thread
from sidekicks_bridge.chat.port import ChatAdapter, ChatError
from sidekicks_bridge.chat.retry import with_retries
from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.rooms.access import AccessControl
from sidekicks_bridge.routing.access import Role
from sidekicks_bridge.routing.commands import read_command
from sidekicks_bridge.store.store import Store

_WAIT = 5.0
_QUICK_PAGES = 20
_PAUSE = 3.0
"""Between later pages. Slack allows 50 a minute, and replies need their share."""

log = structlog.get_logger()


class HistoryBackfill:
    """Reads each room's past once, as far back as `retention`, and goes on after a restart where it stopped."""

    def __init__(
        self,
        platform: str,
        config: LiveConfig,
        store: Store,
        adapter: ChatAdapter,
        access: AccessControl,
        tasks: TaskGroup,
    ) -> None:
        self._platform = platform
        self._config = config
        self._store = store
        self._adapter = adapter
        self._access = access
        self._tasks = tasks
        self._running: dict[RoomId, anyio.Event] = {}

    async def catch_up(self, room: RoomId, *, direct: bool) -> bool:
        """Return whether the room's past is stored. The call that sets the reading off waits a little for it."""
        if room not in self._running and not self._is_done(room):
            ended = self._running[room] = anyio.Event()
            self._tasks.start_soon(self._run, room, direct)
            with anyio.move_on_after(_WAIT):
                await ended.wait()
        return self._is_done(room)

    def _is_done(self, room: RoomId) -> bool:
        return self._store.values.get(self._platform, _key(room)) == "done"

    async def _run(self, room: RoomId, direct: bool) -> None:
        structlog.contextvars.clear_contextvars()  # It outlives the turn that started it.
        try:
            await self._read_pages(room, direct)
        except ChatError as error:
            log.warning("a room's earlier messages cannot be read", room=room, reason=str(error))
        finally:
            self._running.pop(room).set()

    async def _read_pages(self, room: RoomId, direct: bool) -> None:
        saved = self._store.values.get(self._platform, _key(room))
        cursor, until = json.loads(saved) if saved else ("", self._first_seen(room))
        for page in count(1):
            since = time.time() - self._config.current.bridge.retention
            messages, cursor = await with_retries(partial(self._adapter.earlier_messages, room, cursor, since, until))
            wanted = [
                (Thread(self._platform, room, message.root or (None if direct else message.id)), message)
                for message in messages
                if since <= time.time() - message.age < until and self._is_worth_keeping(message)
            ]
            with self._store.transaction(durable=False):
                self._store.transcript.add_earlier(wanted)
                self._store.values.set(self._platform, _key(room), json.dumps([cursor, until]) if cursor else "done")
            if not cursor:
                return
            await anyio.sleep(_PAUSE if page >= _QUICK_PAGES else 0)

    def _first_seen(self, room: RoomId) -> float:
        """Return the time from which the bridge has the room's messages, with a margin for the two clocks."""
        oldest = self._store.search.oldest(room)
        entries = self._store.transcript.by_ids([] if oldest is None else [oldest])
        return (entries[0].at if entries else time.time()) + 2

    def _is_worth_keeping(self, message: Message) -> bool:
        return self._access.known_role(message.sender) is not Role.STRANGER and not read_command(message.text)


def _key(room: RoomId) -> str:
    return f"backfill {room}"
