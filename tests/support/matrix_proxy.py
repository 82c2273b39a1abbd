"""Stands between the bridge and Synapse, and spoils requests: the next few of a kind, or all with given words."""

import asyncio
import json
from collections import defaultdict, deque
from contextlib import asynccontextmanager

import aiohttp
from aiohttp import web
from yarl import URL


class MatrixFaults:
    """How a request is spoiled: `error` answers 502 (500 to an upload), `limited` 429, and `hang` not at all.

    `mute` passes it on and never answers; `apply_then_drop` passes it on and drops the connection.
    """

    def __init__(self, team):
        self.team = team
        self.rules = {}
        """How to spoil every request whose URL has these words."""
        self.spoiled, self.passed = [], []
        self.requests = 0
        self.hanging_room = None
        self._down = self._uploaded = False
        self._faults = defaultdict(deque)
        self._open = set()

    async def start(self):
        app = web.Application(client_max_size=2**26)
        app.router.add_route("*", "/{path:.*}", self._serve)
        self._session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1, handler_cancellation=True)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.team.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def close(self):
        await self._runner.cleanup()
        await self._session.close()

    def fail(self, operation, how, times=1):
        """`operation` is `send`, `edit`, `read`, `upload` (a file's bytes) or `share` (the send that follows them)."""
        self._faults[operation].extend([how] * times)

    def clear(self):
        self._faults.clear()

    def pending(self):
        return sum(map(len, self._faults.values()))

    def set_down(self, down):
        self._down = down
        if down:
            self.drop_connections()

    def drop_connections(self):
        for transport in list(self._open):
            transport.abort()

    async def revoke(self):
        await self.team.synapse.admin("DELETE", f"v2/users/{self.team.bot_id}/devices/{self.team.bot['device_id']}")

    async def remove_bot(self, room):
        """With the agents, which would follow it a moment later."""
        for user in dict.fromkeys([self.team.bot_id, *filter(self.team.is_bridge, await self.team.members(room))]):
            await self.team.ana.client.call("POST", "rooms", room, "ban", body={"user_id": user})

    async def _serve(self, request):
        self.requests += 1
        self._open.add(transport := request.transport)
        try:
            answer = await self._answer(request, await request.read())
        finally:
            self._open.discard(transport)
        if answer is None:
            transport.abort()
        return web.Response() if answer is None else answer

    async def _answer(self, request, body):
        """None drops the connection."""
        if self._down:
            return None
        words = next((words for words in self.rules if words in request.path_qs), None)
        how = self.rules.get(words) or self._next_fault(request, body)
        answer = None if how in ("error", "limited", "hang") else await self._forward(request, body)
        self.spoiled.append(words) if how else self.passed.append(request.path)
        if how == "error" and _is_upload(request):
            return web.json_response({"errcode": "M_UNKNOWN", "error": "Internal server error"}, status=500)
        if how == "error":
            return web.Response(status=502, text="<html>403 upstream says no</html>")
        if how == "limited":
            return web.json_response({"errcode": "M_LIMIT_EXCEEDED", "retry_after_ms": 200}, status=429)
        if how in ("hang", "mute"):
            await asyncio.sleep(300)
        return None if how else answer

    def _next_fault(self, request, body):
        operation = "read" if request.method == "GET" else None
        if _is_upload(request):
            operation, self._uploaded = "upload", True
        if "/send/" in request.path:
            operation = "edit" if json.loads(body).get("m.relates_to", {}).get("rel_type") == "m.replace" else "send"
        if operation == "send" and self._uploaded:
            self._uploaded = False
            operation = "share" if self._faults["share"] else operation
        if self._faults[operation]:
            return self._faults[operation].popleft()
        return "hang" if self.hanging_room and operation != "read" and self.hanging_room in request.path else None

    async def _forward(self, request, body):
        url = URL(self.team.synapse.url + request.raw_path, encoded=True)
        headers = {name: request.headers[name] for name in ("Authorization", "Content-Type") if name in request.headers}
        try:
            async with self._session.request(request.method, url, data=body or None, headers=headers) as answer:
                return web.Response(status=answer.status, body=await answer.read(), content_type="application/json")
        except aiohttp.ClientError:
            return None


def _is_upload(request):
    return request.path.endswith("/media/v3/upload")


@asynccontextmanager
async def proxied(team):
    """Enter it before the bridge is configured."""
    proxy = await MatrixFaults(team).start()
    try:
        yield proxy
    finally:
        await proxy.close()
