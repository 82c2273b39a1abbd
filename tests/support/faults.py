"""The same faults on each platform: the Slack fake injects its own, and Synapse gets a proxy in front of it."""

import asyncio
import json
from collections import defaultdict, deque

import aiohttp
from aiohttp import web
from yarl import URL


class MatrixFaults:
    """`fail` takes `send`, `edit` or `read`, and `error`, `limited`, `hang` or `apply_then_drop`."""

    def __init__(self, team):
        self.team = team
        self.requests = 0
        self.hanging_room = None
        self._down = False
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
        await self.team.ana.client.call("POST", "rooms", room, "ban", body={"user_id": self.team.bot_id})

    async def _serve(self, request):
        self.requests += 1
        body, transport = await request.read(), request.transport
        operation = "read" if request.method == "GET" else None
        if "/send/" in request.path:
            operation = "edit" if json.loads(body).get("m.relates_to", {}).get("rel_type") == "m.replace" else "send"
        how = self._faults[operation].popleft() if self._faults[operation] and not self._down else None
        if how == "error":
            return web.Response(status=502, text="<html>403 upstream says no</html>")
        if how == "limited":
            return web.json_response({"errcode": "M_LIMIT_EXCEEDED", "retry_after_ms": 200}, status=429)
        self._open.add(transport)
        try:
            if how == "hang" or (self.hanging_room and operation != "read" and self.hanging_room in request.path):
                await asyncio.sleep(300)
            answer = None if self._down else await self._forward(request, body)
        finally:
            self._open.discard(transport)
        if answer is None or how == "apply_then_drop":
            transport.abort()
        return answer or web.Response()

    async def _forward(self, request, body):
        url = URL(self.team.synapse.url + request.raw_path, encoded=True)
        headers = {name: request.headers[name] for name in ("Authorization", "Content-Type") if name in request.headers}
        try:
            async with self._session.request(request.method, url, data=body or None, headers=headers) as answer:
                return web.Response(status=answer.status, body=await answer.read(), content_type="application/json")
        except aiohttp.ClientError:
            return None


class SlackFaults:
    METHODS = (("send", "chat.postMessage"), ("edit", "chat.update"), ("read", "conversations.replies"))

    def __init__(self, team):
        self.team = team
        self.fake = team.fake

    async def start(self):
        self.fake.retries = False  # So that only the bridge's own catching up can find what it missed.
        return self

    async def close(self):
        pass

    @property
    def requests(self):
        return len(self.fake.calls)

    def fail(self, operation, how, times=1):
        self.fake.fail(
            dict(self.METHODS)[operation], {"error": 502, "limited": ("ratelimited", 1)}.get(how, how), times
        )

    def clear(self):
        self.fake.faults.clear()

    def pending(self):
        return sum(map(len, self.fake.faults.values()))

    def set_down(self, down):
        self.fake.down = down

    def drop_connections(self):
        self.fake.drop_sockets()

    async def revoke(self):
        self.fake.revoke()

    async def remove_bot(self, room):
        await self.team.remove_bot(room)


async def faults_for(team, cleanup):
    """Call it before the bridge is configured."""
    faults = await {"matrix": MatrixFaults, "slack": SlackFaults}[team.platform](team).start()
    cleanup.push_async_callback(faults.close)
    return faults
