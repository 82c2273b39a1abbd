"""Carries MCP over HTTP on loopback, for agents that cannot take it over ACP."""

import asyncio
import json
import logging
import socket
from hashlib import sha256
from http import HTTPStatus
from weakref import WeakValueDictionary

import anyio
from aiohttp import hdrs, web

from sidekicks_bridge.agents.served_tools import ToolRoute

_MAX_BODY = 64 * 1024
_SILENT = logging.Logger("unused", logging.CRITICAL)
"""aiohttp would log a traceback for each malformed request."""


class ToolEndpoint:
    """Has its port from the start, since a closed network is given its ports as the agent starts."""

    def __init__(self) -> None:
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port: int = self._listener.getsockname()[1]
        self._routes: WeakValueDictionary[bytes, ToolRoute] = WeakValueDictionary()

    def publish(self, route: ToolRoute) -> str:
        """Accept the route's token for as long as a session has the route, and return the URL."""
        self._routes[_digest(f"Bearer {route.token}")] = route
        return f"http://127.0.0.1:{self.port}/mcp"

    async def serve(self) -> None:
        handlers = web.Server(self._handle, access_log=None, logger=_SILENT, auto_decompress=False)
        server = await asyncio.get_running_loop().create_server(handlers, sock=self._listener)
        try:
            await anyio.sleep_forever()
        finally:
            server.close()
            with anyio.CancelScope(shield=True):
                handlers.pre_shutdown()
                await handlers.shutdown(0.01)

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        route = self._routes.get(_digest(request.headers.get(hdrs.AUTHORIZATION, "")))
        if route is None:  # Not 401, after which a client would look for a way to log in.
            return web.Response(status=HTTPStatus.FORBIDDEN, text="This needs the token of an open session.")
        if request.method != hdrs.METH_POST:
            return web.Response(status=HTTPStatus.METHOD_NOT_ALLOWED, headers={hdrs.ALLOW: hdrs.METH_POST})
        try:
            message = json.loads(await request.clone(client_max_size=_MAX_BODY).read())
        except (ValueError, RecursionError):
            message = None
        match message:
            case {"method": str(method), "id": int() | str() as number}:
                params = message.get("params")
                answer = await route.handle(method, params if isinstance(params, dict) else {})
                return web.json_response({"jsonrpc": "2.0", "id": number, **answer})
            case {"method": str()}:
                return web.Response(status=HTTPStatus.ACCEPTED)
        return web.Response(status=HTTPStatus.BAD_REQUEST, text="The body is not one JSON-RPC request.")


def _digest(authorization: str) -> bytes:
    """Tokens are looked up by their digest, so that the time of a lookup tells nothing about them."""
    return sha256(authorization.encode(errors="replace")).digest()
