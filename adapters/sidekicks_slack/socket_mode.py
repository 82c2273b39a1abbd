"""Socket Mode: keeps a connection, and gives each envelope to Bolt.

The SDK's own client retries a bad token for ever, reuses closed sessions, and does not say when it has reconnected.
"""

import json
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass, field

import aiohttp
import anyio
import structlog
from anyio.abc import TaskGroup

from sidekicks_bridge.chat.port import Refused, Unavailable
from sidekicks_bridge.chat.retry import backoff, with_retries
from sidekicks_slack.api import Json, SlackApi
from sidekicks_slack.bolt import BoltListener

_HEARTBEAT = 20.0
_STEADY = 10.0
"""A connection that lasted this long was no failure."""
_OVERLAP = 30.0
"""How long a socket is still read after its replacement has opened, unless Slack closes it first."""
_BRIEF_GAP = 5.0
_AT_ONCE = 500
"""Envelopes in hand. They pile up only while their rooms are being caught up on."""

log = structlog.get_logger()


@dataclass(slots=True, eq=False)
class _OpenSocket:
    websocket: aiohttp.ClientWebSocketResponse
    opened_at: float = field(default_factory=anyio.current_time)
    closed_at: float | None = None
    refreshing: bool = False
    """Slack has announced that it will close this socket as a matter of routine."""
    needs_replacement: anyio.Event = field(default_factory=anyio.Event)
    reading: anyio.CancelScope = field(default_factory=anyio.CancelScope)


class SocketModeConnection:
    """Keeps a socket open. At a planned refresh it opens the next while it still reads the old one."""

    _current: _OpenSocket

    def __init__(self, api: SlackApi, session: aiohttp.ClientSession, listener: BoltListener) -> None:
        """`api` has the app-level token."""
        self._api = api
        self._session = session
        self._listener = listener
        self._places = anyio.Semaphore(_AT_ONCE, fast_acquire=True)
        self._being_read: set[_OpenSocket] = set()
        self._failures = 0

    @property
    def listening(self) -> bool:
        return bool(self._being_read)

    async def open(self) -> None:
        """Open a socket. Raise if the token is bad, and otherwise try for as long as it takes."""
        await with_retries(self._connect)

    async def run(self, after_gap: Callable[[bool], Coroutine[None, None, None]]) -> None:
        """Read from the socket that `open` made, and from each that replaces it.

        `after_gap` runs beside the first, and again whenever no socket was open for a while. It is told whether that
        was only a moment in a planned refresh.
        """
        was_brief = False
        async with anyio.create_task_group() as tasks:
            while True:
                async with anyio.create_task_group() as beside:
                    beside.start_soon(after_gap, was_brief)
                    await anyio.lowlevel.checkpoint()  # It has to know of the gap before any event is handled.
                    was_brief = await self._read_until_gap(tasks)
                    beside.cancel_scope.cancel()

    async def close(self) -> None:
        await _close(self._current)

    async def _read_until_gap(self, tasks: TaskGroup) -> bool:
        """Return once a socket has opened only after the last one closed, with whether that gap was brief."""
        while True:
            old = self._current
            self._being_read.add(old)
            tasks.start_soon(self._read, old, tasks)
            await old.needs_replacement.wait()
            was_steady = anyio.current_time() - old.opened_at >= _STEADY
            self._failures = 0 if was_steady else self._failures + 1
            if self._failures > 1:
                await anyio.sleep(backoff(self._failures - 2))
            log.info("reconnecting to Slack")
            await with_retries(self._connect, despite=Refused)
            if old.closed_at is not None:
                return old.refreshing and anyio.current_time() - old.closed_at < _BRIEF_GAP
            old.reading.deadline = anyio.current_time() + _OVERLAP

    async def _connect(self) -> None:
        own_connections = 1 + len(self._being_read)
        url = (await self._api.write("apps.connections.open", {}))["url"]
        try:
            with anyio.fail_after(30):
                self._current = _OpenSocket(await self._session.ws_connect(url, heartbeat=_HEARTBEAT))
                hello: Json = await self._current.websocket.receive_json()
        except (aiohttp.ClientError, TimeoutError, TypeError, ValueError) as error:
            raise Unavailable(f"Slack's socket did not open ({type(error).__name__})") from error  # Its URL is secret.
        if (count := hello.get("num_connections", 1)) > own_connections:
            fix = "Stop any other bridge that uses this app. A connection that has just dropped may still be counted."
            log.error(
                "the Slack app has another connection, which takes some of its events", connections=count, fix=fix
            )

    async def _read(self, socket: _OpenSocket, tasks: TaskGroup) -> None:
        try:
            with socket.reading:
                await self._read_frames(socket, tasks)
        finally:
            socket.closed_at = anyio.current_time()
            self._being_read.discard(socket)
            await _close(socket)
            socket.needs_replacement.set()

    async def _read_frames(self, socket: _OpenSocket, tasks: TaskGroup) -> None:
        async for frame in socket.websocket:
            if frame.type is not aiohttp.WSMsgType.TEXT:
                return
            match json.loads(frame.data):
                case {"type": "disconnect", "reason": "warning" | "refresh_requested"}:
                    socket.refreshing = True
                    socket.needs_replacement.set()
                case {"type": "disconnect"} as notice:
                    if notice.get("reason") == "link_disabled":
                        log.error("Socket Mode was switched off in the Slack app's settings")
                    return
                case {"envelope_id": _} as envelope:
                    await self._places.acquire()
                    tasks.start_soon(self._handle, socket.websocket, envelope)

    async def _handle(self, socket: aiohttp.ClientWebSocketResponse, envelope: Json) -> None:
        """Commit, then acknowledge. What has no listener is acknowledged too."""
        try:
            await self._listener.handle(envelope.get("payload", {}))
        finally:
            self._places.release()
        with suppress(ConnectionError):  # Slack sends it again, and the inbox knows it.
            await socket.send_json({"envelope_id": envelope["envelope_id"]})


async def _close(socket: _OpenSocket) -> None:
    with anyio.move_on_after(1, shield=True):
        await socket.websocket.close()
