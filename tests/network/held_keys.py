"""The key proxy against a marker endpoint, and under the real bridge. `test_closed.py` runs this file."""

import json
import sys
from contextlib import asynccontextmanager

import aiohttp
import anyio
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from yarl import URL

from sidekicks_bridge.network.keys import KeyVault, RoomKeys
from tests.confinement.rig import write
from tests.network.rig import marker_server
from tests.support.backends import path_for
from tests.support.bridge import AGENT, script

KEY = "real-key-8c1d2e7a"


@pytest.fixture
async def endpoint():
    """Streams two words, the second once `go_on` is set. Its error quotes the key, as gateways do."""

    async def answer(request):
        server.heard.append((request.raw_path, request.headers, await request.read()))
        if request.path.endswith("/error"):
            quoted = request.headers["Authorization"]
            return web.Response(status=401, text=f"Bad key: {quoted}", headers={"X-Key": quoted})
        if request.path.endswith("/moved"):
            raise web.HTTPTemporaryRedirect("/v1/elsewhere")
        response = web.StreamResponse()
        await response.prepare(request)
        await response.write(b"first ")
        await server.go_on.wait()
        if request.path.endswith("/cut"):
            request.transport.abort()
        else:
            await response.write(b"second")
        return response

    app = web.Application()
    app.router.add_route("*", "/{path:.*}", answer)
    async with TestServer(app) as server:
        server.heard, server.go_on = [], anyio.Event()
        yield server


@asynccontextmanager
async def holding(url, variables=None):
    async with anyio.create_task_group() as tasks, aiohttp.ClientSession() as http:
        keys = RoomKeys(KeyVault(tasks), "coder dev")
        local = keys.local_url(str(url), [KEY], variables or {})
        keys.vault.start_new()
        yield http, local, keys
        tasks.cancel_scope.cancel()


async def test_the_real_key_goes_only_into_a_key_header_and_the_answer_streams(endpoint):
    async with holding(endpoint.make_url("/v1")) as (http, local, keys):
        placeholder = keys.placeholder(KEY)
        headers = {"x-api-key": placeholder, "anthropic-version": placeholder}
        async with http.post(f"{local}/messages?a=%2F", headers=headers, data=placeholder) as answer:
            assert await answer.content.readexactly(6) == b"first "
            endpoint.go_on.set()
            assert await answer.read() == b"second"
        async with http.get(f"{local}/cut", headers=headers) as answer:
            with pytest.raises(aiohttp.ClientPayloadError):
                await answer.read()
    path, sent, body = endpoint.heard[0]
    assert (path, body) == ("/v1/messages?a=/", placeholder.encode())
    assert (sent["x-api-key"], sent["anthropic-version"]) == (KEY, placeholder)


async def test_nobody_without_the_placeholder_spends_the_key_and_nobody_reads_it(endpoint):
    async with holding(endpoint.make_url("/v1")) as (http, local, keys):

        async def status(path, key, **headers):
            url = URL(local.removesuffix("/v1") + path, encoded=True)
            async with http.get(
                url, headers={"Authorization": f"Bearer {key}", **headers}, allow_redirects=False
            ) as answer:
                assert KEY not in f"{answer.headers} {await answer.text()}"
                return answer.status

        own, of_another_room = keys.placeholder(KEY), RoomKeys(keys.vault, "coder ops").placeholder(KEY)
        assert [await status("/v1/a", key) for key in ("", "guess", of_another_room)] == [401] * 3
        outside = ("/admin", "/v10", "/v1/../admin", "/v1/%2e%2e/admin", "/v1/..%2fadmin", "//other.test/v1/a")
        assert [await status(path, own) for path in outside] == [404] * len(outside)
        assert await status("/v1/a", own, Upgrade="websocket") == 426
        assert not endpoint.heard
        assert [await status(f"/v1/{path}", own) for path in ("error", "moved")] == [401, 307]
        assert len(endpoint.heard) == 2


async def test_the_endpoint_is_reached_through_the_agents_proxy_or_the_error_says_why_not():
    async with marker_server("through-upstream") as upstream:
        for variables, expected in (
            ({"http_proxy": upstream.url}, "through-upstream"),
            ({}, "cannot reach model.test"),
        ):
            async with holding("http://model.test", variables) as (http, local, keys):
                answer = await http.get(f"{local}/models", headers={"api-key": keys.placeholder(KEY)})
                assert expected in await answer.text()
    assert upstream.heard[0].startswith("GET http://model.test/models ") and KEY in upstream.heard[0]


async def test_an_agent_that_asks_and_shares_the_network_has_a_placeholder_too(slack, new_bridge, endpoint, tmp_path):
    endpoint.go_on.set()
    write(tmp_path, {"bin/claude-agent-acp": f"#!/bin/sh\nexec {sys.executable} -I -S {AGENT}"})
    options = {"name": "claude", "version": "0.117.1", "settings": "config"}
    agent = {"command": f"{tmp_path}/bin/claude-agent-acp", "args": [], "options": options}
    variables = {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": str(endpoint.make_url(""))}
    variables |= {"PATH": path_for("Landlock", tmp_path), "HTTP_PROXY": "http://127.0.0.1:1"}
    settings = {"coder": {"bypassPermissions": True}}
    bridge = await new_bridge(slack, agents={"coder": agent}, env=variables, per_agent=settings).start()
    (bridge.script_folder / "call.py").write_text(
        "import os, urllib.request as r\n"
        "headers = {'x-api-key': os.environ['ANTHROPIC_API_KEY']}\n"
        "print(r.urlopen(r.Request(os.environ['ANTHROPIC_BASE_URL'] + '/v1', headers=headers)).read())"
    )
    await slack.ask(f"@coder {script(['shell', f'python3 -IS {bridge.script_folder}/call.py'])}", "first second")
    assert endpoint.heard[0][1]["x-api-key"] == KEY
    assert KEY not in json.dumps(bridge.events("started"))
