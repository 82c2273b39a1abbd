"""Socket Mode: keeps a connection, and gives each envelope to Bolt.

The SDK's own client retries a bad token for ever, reuses closed sessions, and does not say when it has reconnected.
"""

import json
from collections.abc import Callable, Coroutine
from contextlib import suppress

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
_AT_ONCE = 500
"""Envelopes in hand. They pile up only while their rooms are being caught up on."""

log = structlog.get_logger()


class SocketModeConnection:
    _socket: aiohttp.ClientWebSocketResponse

    def __init__(self, api: SlackApi, session: aiohttp.ClientSession, listener: BoltListener) -> None:
        """`api` has the app-level token."""
        self.listening = False
        self._api = api
        self._session = session
        self._listener = listener
        self._places = anyio.Semaphore(_AT_ONCE, fast_acquire=True)

    async def open(self) -> None:
        """Raises if the token is bad, and otherwise tries for as long as it takes."""
        hello = await with_retries(self._connect)
        if (count := hello.get("num_connections", 1)) > 1:
            fix = "Stop any other bridge that uses this app. A connection that has just dropped may still be counted."
            log.error(
                "the Slack app has another connection, which takes some of its events", connections=count, mend=fix
            )

    async def run(self, on_connected: Callable[[], Coroutine[None, None, None]]) -> None:
        """Begins on the connection that `open` made. `on_connected` runs beside each, and ends with it."""
        failures = 0
        async with anyio.create_task_group() as envelopes:
            while True:
                began = anyio.current_time()
                async with anyio.create_task_group() as beside:
                    beside.start_soon(on_connected)
                    await anyio.lowlevel.checkpoint()  # It has to know of the gap before any event is handled.
                    self.listening = True
                    try:
                        await self._read(envelopes)
                    finally:
                        self.listening = False
                    beside.cancel_scope.cancel()
                await self.close()
                failures = failures + 1 if anyio.current_time() - began < _STEADY else 0
                await anyio.sleep(backoff(failures - 2) if failures > 1 else 0)
                log.info("reconnecting to Slack")
                await with_retries(self.open, despite=Refused)

    async def close(self) -> None:
        with anyio.move_on_after(1, shield=True):
            await self._socket.close()

    async def _connect(self) -> Json:
        url = (await self._api.write("apps.connections.open", {}))["url"]
        try:
            with anyio.fail_after(30):
                self._socket = await self._session.ws_connect(url, heartbeat=_HEARTBEAT, proxy=self._api.client.proxy)
                hello: Json = await self._socket.receive_json()
        except (aiohttp.ClientError, TimeoutError, TypeError, ValueError) as error:
            raise Unavailable(f"Slack's socket did not open ({type(error).__name__})") from error  # Its URL is secret.
        return hello

    async def _read(self, envelopes: TaskGroup) -> None:
        async for frame in self._socket:
            if frame.type is not aiohttp.WSMsgType.TEXT:
                return
            envelope = json.loads(frame.data)
            if envelope.get("type") == "disconnect":
                if envelope.get("reason") == "link_disabled":
                    log.error("Socket Mode was switched off in the Slack app's settings")
                return
            if "envelope_id" in envelope:
                await self._places.acquire()
                envelopes.start_soon(self._handle, self._socket, envelope)

    async def _handle(self, socket: aiohttp.ClientWebSocketResponse, envelope: Json) -> None:
        """Commit, then acknowledge. What has no listener is acknowledged too."""
        try:
            await self._listener.handle(envelope.get("payload", {}))
        finally:
            self._places.release()
        with suppress(ConnectionError):  # Slack sends it again, and the inbox knows it.
            await socket.send_json({"envelope_id": envelope["envelope_id"]})
