"""A server on loopback that passes requests on to one model's endpoint, with the real key for the placeholder."""

import asyncio
import logging
import re
import socket
from functools import partial
from http import HTTPStatus

import aiohttp
import anyio
import structlog
from aiohttp import hdrs, web
from multidict import CIMultiDict, MultiMapping
from yarl import URL

from sidekicks_bridge.network.outbound import OutboundSettings

_PLACEHOLDER = re.compile(r"sidekicks-placeholder-[0-9a-f]{32}")
# A server may quote any other header in its answer.
_KEY_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")
_OF_ONE_HOP = ("connection", "keep-alive", "transfer-encoding", "te", "trailer", "upgrade", "expect")
_NOT_SENT = (*_OF_ONE_HOP, "host", "accept-encoding", "proxy-authorization", "proxy-connection")
_NOT_RETURNED = (*_OF_ONE_HOP, "content-length", "content-encoding")
_LONGEST_ERROR = 2**20
_TIMEOUT = aiohttp.ClientTimeout(sock_connect=30)
_SILENT = logging.Logger("unused", logging.CRITICAL)
"""aiohttp would log a traceback for each malformed request."""


def new_placeholder(secret: bytes) -> str:
    return f"sidekicks-placeholder-{secret[:16].hex()}"


class KeyProxy:
    """Serves only those who have a placeholder, and only below the endpoint's path. Others may share its loopback."""

    def __init__(self, endpoint: URL, outbound: OutboundSettings, listener: socket.socket) -> None:
        self.keys: dict[str, str] = {}
        """By their placeholders."""
        self._endpoint = endpoint
        self._outbound = outbound
        self._listener = listener
        path = "" if endpoint.raw_path_qs == "/" else endpoint.raw_path_qs
        self.local_url = f"http://127.0.0.1:{listener.getsockname()[1]}{path}"

    async def serve(self) -> None:
        structlog.contextvars.clear_contextvars()  # It outlives the turn that started it.
        unchanged = (hdrs.USER_AGENT, hdrs.CONTENT_TYPE, hdrs.ACCEPT)
        async with aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=unchanged,
            timeout=_TIMEOUT,
        ) as http:
            handlers = web.Server(
                partial(self._handle, http),
                handler_cancellation=True,
                auto_decompress=False,
                access_log=None,
                logger=_SILENT,
            )
            server = await asyncio.get_running_loop().create_server(handlers, sock=self._listener)
            try:
                await anyio.sleep_forever()
            finally:
                server.close()
                with anyio.CancelScope(shield=True):
                    handlers.pre_shutdown()
                    await handlers.shutdown(0.01)

    async def _handle(self, http: aiohttp.ClientSession, request: web.BaseRequest) -> web.StreamResponse:
        headers = _without(request.headers, _NOT_SENT)
        placeholders = self._swap_keys(headers)
        if not placeholders:
            return _error(HTTPStatus.UNAUTHORIZED, "This needs the API key that the bridge gave to the agent.")
        if hdrs.UPGRADE in request.headers:  # With this status, Codex gives up its WebSocket at once.
            return _error(HTTPStatus.UPGRADE_REQUIRED, "The bridge passes on no WebSocket.")
        if not self._is_below_endpoint(request.rel_url):
            return _error(HTTPStatus.NOT_FOUND, "This path lies outside the model's base URL.")
        target = URL(f"{self._endpoint.origin()}{request.rel_url.raw_path_qs}", encoded=True)
        try:
            answer = await http.request(
                request.method,
                target,
                headers=headers,
                data=request.content if request.body_exists else None,
                allow_redirects=False,
                proxy=self._outbound.proxy_for(target),
                ssl=await self._outbound.tls_context() if target.scheme == "https" else True,
            )
        except (aiohttp.ClientError, OSError) as error:
            # Some errors quote the request's headers, or the upstream proxy's password.
            cause = error if isinstance(error, aiohttp.ClientConnectorError) else type(error).__name__
            return _error(HTTPStatus.BAD_GATEWAY, f"The bridge cannot reach {self._endpoint.host}: {cause}")
        async with answer:
            return await self._pass_back(request, answer, placeholders)

    def _swap_keys(self, headers: CIMultiDict[str]) -> list[str]:
        """Put the real keys into the headers, and return the placeholders that stood there."""
        found = []
        for name in _KEY_HEADERS:
            value = headers.get(name, "")
            placeholder = _PLACEHOLDER.search(value)
            if placeholder and placeholder[0] in self.keys:
                headers[name] = value.replace(placeholder[0], self.keys[placeholder[0]], 1)
                found.append(placeholder[0])
        return found

    def _is_below_endpoint(self, url: URL) -> bool:
        is_below = f"{url.raw_path}/".startswith(f"{self._endpoint.raw_path.rstrip('/')}/")
        return is_below and ".." not in re.split(r"[/\\;]", url.path.replace("%2F", "/"))

    async def _pass_back(
        self, request: web.BaseRequest, answer: aiohttp.ClientResponse, placeholders: list[str]
    ) -> web.StreamResponse:
        """Stream the answer. Gateways quote the key in their errors, so it is taken out of those and of headers."""

        def without_keys(text: str) -> str:
            for placeholder in placeholders:
                text = text.replace(self.keys[placeholder], placeholder)
            return text

        headers = [(name, without_keys(value)) for name, value in _without(answer.headers, _NOT_RETURNED).items()]
        response = web.StreamResponse(status=answer.status, headers=headers)
        try:
            await response.prepare(request)
            if answer.status < HTTPStatus.MULTIPLE_CHOICES:
                async for chunk in answer.content.iter_any():
                    await response.write(chunk)
            else:
                await response.write(without_keys((await _read_error(answer)).decode("latin-1")).encode("latin-1"))
        except (aiohttp.ClientError, OSError):
            if request.transport:  # Else the agent would take the part that it has for the whole.
                request.transport.abort()
        return response


async def _read_error(answer: aiohttp.ClientResponse) -> bytes:
    body = b""
    async for chunk in answer.content.iter_any():
        body += chunk
        if len(body) > _LONGEST_ERROR:
            return b""
    return body


def _without(headers: MultiMapping[str], names: tuple[str, ...]) -> CIMultiDict[str]:
    return CIMultiDict((name, value) for name, value in headers.items() if name.lower() not in names)


def _error(status: HTTPStatus, message: str) -> web.Response:
    """Return an error in the shape that the providers' SDKs show."""
    return web.json_response({"type": "error", "error": {"type": "bridge_error", "message": message}}, status=status)
