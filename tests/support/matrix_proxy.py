"""Stands between the bridge and Synapse, and spoils the requests whose URL has given words."""

import asyncio
from contextlib import asynccontextmanager

import aiohttp
from aiohttp import web
from yarl import URL


class Proxy:
    def __init__(self, upstream, session):
        self.rules = {}
        """For words in a URL: `error` answers 502, `hang` never passes it on, `mute` passes it on and never answers."""
        self.spoiled = []
        self.passed = []
        self._upstream = upstream
        self._session = session
        self._open = set()

    def drop_connections(self):
        for transport in list(self._open):
            transport.abort()

    async def serve(self, request):
        self._open.add(transport := request.transport)
        try:
            return await self._answer(request, await request.read())
        finally:
            self._open.discard(transport)

    async def _answer(self, request, body):
        words = next((words for words in self.rules if words in request.path_qs), None)
        how = self.rules.get(words)
        answer = web.Response(status=502) if how in ("error", "hang") else await self._forward(request, body)
        self.spoiled.append(words) if how else self.passed.append(request.path)
        if how in ("hang", "mute"):
            await asyncio.sleep(120)
        return answer

    async def _forward(self, request, body):
        url = URL(self._upstream + request.raw_path, encoded=True)
        headers = {name: request.headers[name] for name in ("Authorization", "Content-Type") if name in request.headers}
        async with self._session.request(request.method, url, data=body or None, headers=headers) as answer:
            return web.Response(status=answer.status, body=await answer.read(), content_type="application/json")


@asynccontextmanager
async def proxied(team):
    """Enter it before the bridge is configured."""
    async with aiohttp.ClientSession() as session:
        proxy, app = Proxy(team.synapse.url, session), web.Application()
        app.router.add_route("*", "/{path:.*}", proxy.serve)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1, handler_cancellation=True)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        team.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        try:
            yield proxy
        finally:
            await runner.cleanup()
