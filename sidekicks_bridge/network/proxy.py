"""The HTTP proxy that is a closed network's only way out."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import TypeVar

import anyio
import structlog
from anyio.abc import ByteReceiveStream, ByteSendStream, ByteStream
from anyio.streams.buffered import BufferedByteStream
from anyio.streams.tls import TLSStream
from yarl import URL

from sidekicks_bridge.chat.http_session import ProxySettingError
from sidekicks_bridge.config.hosts import with_port
from sidekicks_bridge.errors import first_error, first_of
from sidekicks_bridge.network.access import HostAccess
from sidekicks_bridge.network.outbound import OutboundSettings, connect, proxy_login, resolve
from sidekicks_bridge.network.request import END_OF_HEAD, ProxyRefusal, ProxyRequest, read_request

T = TypeVar("T")

_LONGEST_HEAD = 32 * 1024
_LOOKUPS_AT_ONCE = 4
"""They have threads of their own, so that one room's slow lookups hold up nothing else in the bridge."""
_TIME_FOR_HEAD = 30.0
_TIME_TO_CONNECT = 30.0
_TIME_TO_LINGER = 2.0
_BROKEN = (OSError, anyio.BrokenResourceError, anyio.ClosedResourceError, anyio.IncompleteRead)

log = structlog.get_logger()


class HostProxy:
    """Serves the connections of one agent in one room. The caller closes the client's stream."""

    def __init__(self, access: HostAccess, outbound: OutboundSettings) -> None:
        self.access = access
        self._outbound = outbound
        self._threads = anyio.CapacityLimiter(_LOOKUPS_AT_ONCE)

    async def serve(self, stream: ByteStream, find_folder: Callable[[], Path | None]) -> None:
        """Carry out one request. `find_folder` blocks, and gives the working folder of the program that asks."""
        client = BufferedByteStream(stream)
        with suppress(*_BROKEN):
            try:
                request = await _receive_request(client)
                await self.access.check_host(request.host, request.port, partial(self._in_thread, find_folder))
                server = await self._open(request)
            except ProxyRefusal as refusal:
                log.debug("a connection is refused", agent=self.access.hosts.agent, reason=str(refusal))
                await _refuse(client, refusal)
                return
            async with server:
                if request.is_tunnel:
                    await client.send(b"HTTP/1.1 200 Connection established" + END_OF_HEAD)
                    await _relay(client, server)
                else:
                    await _exchange(client, server, request.body_size)

    async def forward(self, client: ByteStream, port: int) -> None:
        """Join a connection to the same port of this machine's loopback, whatever its protocol."""
        host = self.access.forwarded_ports().get(port)
        if host:  # A reload may have closed it.
            with suppress(*_BROKEN):
                async with await anyio.connect_tcp(host, port) as server:
                    await _relay(client, server)

    async def _in_thread(self, lookup: Callable[[], T]) -> T:
        return await anyio.to_thread.run_sync(lookup, abandon_on_cancel=True, limiter=self._threads)

    async def _open(self, request: ProxyRequest) -> ByteStream:
        """Return a connection on which the request's head has been sent, or that is the tunnel."""
        where = with_port(request.host, request.port)
        try:
            with anyio.fail_after(_TIME_TO_CONNECT):
                return await self._connect(request)
        except TimeoutError:
            raise ProxyRefusal(HTTPStatus.GATEWAY_TIMEOUT, f"{where} does not answer") from None
        except ProxySettingError as error:
            raise ProxyRefusal(HTTPStatus.BAD_GATEWAY, f"The operator's {error}") from None
        except (*_BROKEN, anyio.DelimiterNotFound) as error:
            cause = getattr(first_error(error.__cause__ or error), "strerror", None) or "the connection broke"
            raise ProxyRefusal(HTTPStatus.BAD_GATEWAY, f"{where} cannot be reached: {cause}") from None

    async def _connect(self, request: ProxyRequest) -> ByteStream:
        host, port = request.host, request.port
        addresses = self.access.usable_addresses(host, port, await self._in_thread(partial(resolve, host)))
        scheme = "https" if request.is_tunnel else "http"
        upstream = self._outbound.proxy_for(URL(f"{scheme}://{with_port(host, port)}"))
        if upstream:  # It gets the name, by which it has its own rules. It may know names that this machine does not.
            stream = await self._outbound.connect_to_proxy(upstream)
        elif addresses:
            stream = await connect(addresses, port)
        else:
            raise ProxyRefusal(HTTPStatus.BAD_GATEWAY, f"{host} has no address")
        try:
            return await _begin(stream, request, upstream)
        except BaseException:
            await anyio.aclose_forcefully(stream)
            raise


async def _receive_request(client: BufferedByteStream) -> ProxyRequest:
    try:
        with anyio.fail_after(_TIME_FOR_HEAD):
            return read_request(await client.receive_until(END_OF_HEAD, _LONGEST_HEAD))
    except anyio.DelimiterNotFound:
        raise ProxyRefusal(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE, "The request's headers are too long") from None


async def _begin(stream: ByteStream, request: ProxyRequest, upstream: URL | None) -> ByteStream:
    if upstream:
        await stream.send(request.head(for_proxy=True, more_headers=proxy_login(upstream)))
    elif not request.is_tunnel:
        await stream.send(request.head(for_proxy=False))
    if not (upstream and request.is_tunnel):
        return stream
    tunnel = _UpstreamTunnel(stream)
    status = (await tunnel.receive_until(END_OF_HEAD, _LONGEST_HEAD)).partition(b"\r\n")[0].partition(b" ")[2]
    if not status.startswith(b"2"):
        answer = status[:100].decode("latin-1")
        raise ProxyRefusal(HTTPStatus.BAD_GATEWAY, f"The upstream proxy answered {answer} for {request.host}")
    return tunnel


class _UpstreamTunnel(BufferedByteStream):
    """Keeps the bytes that follow the upstream proxy's answer."""

    def __init__(self, stream: ByteStream) -> None:
        super().__init__(stream)
        self._can_half_close = not isinstance(stream, TLSStream)

    async def send_eof(self) -> None:
        await (super().send_eof() if self._can_half_close else self.aclose())


async def _refuse(client: ByteStream, refusal: ProxyRefusal) -> None:
    """Read on for a moment: closing with unread bytes would reset the connection, and lose the answer."""
    await client.send(refusal.response())
    await client.send_eof()
    with anyio.move_on_after(_TIME_TO_LINGER):
        await _discard(client)


async def _relay(client: ByteStream, server: ByteStream) -> None:
    """Copy both ways, until both sides have finished or one has broken."""

    async def one_way(source: ByteStream, target: ByteStream) -> None:
        try:
            await _copy(source, target)
            await target.send_eof()
        except _BROKEN:
            both_ways.cancel_scope.cancel()

    async with anyio.create_task_group() as both_ways:
        both_ways.start_soon(one_way, client, server)
        both_ways.start_soon(one_way, server, client)


async def _exchange(client: ByteStream, server: ByteStream, body_size: int) -> None:
    """Pass on one request's body and the answer. Whatever else the client sends is dropped."""

    async def send_body() -> None:
        left = body_size
        with suppress(*_BROKEN):  # The server may have answered without reading it all.
            while left:
                chunk = await anext(client, None)
                if chunk is None:
                    return
                await server.send(chunk[:left])
                left -= min(left, len(chunk))
            await _discard(client)
        await anyio.sleep_forever()

    async def send_answer() -> None:
        with suppress(*_BROKEN):
            await _copy(server, client)

    await first_of(send_body, send_answer)


async def _copy(source: ByteReceiveStream, target: ByteSendStream) -> None:
    async for chunk in source:
        await target.send(chunk)


async def _discard(source: ByteReceiveStream) -> None:
    async for _ in source:
        pass
