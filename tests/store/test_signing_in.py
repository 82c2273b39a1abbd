"""A lost or restored device is replaced by signing in again, which must come to an end."""

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from sidekicks_bridge.masking import Masker
from sidekicks_bridge.rooms.adapter_host import StoredAdapterHost
from sidekicks_bridge.store.store import Store
from sidekicks_matrix.login import UnusableDevice, sign_in
from sidekicks_matrix.settings import MatrixSettings


async def test_a_server_that_gives_no_device_is_not_asked_again_and_again(db, tmp_path):
    paths = []

    async def answer(request):
        paths.append(request.path.rpartition("/")[2])
        return web.json_response({"access_token": "token", "user_id": "@bot:test"}, status=400 if paths[9:] else 200)

    app = web.Application()
    app.router.add_route("*", "/{path:.*}", answer)
    async with TestServer(app, host="127.0.0.1") as server:
        settings = MatrixSettings(homeserver=f"http://127.0.0.1:{server.port}", user="@bot:test", password="secret")
        with pytest.raises(UnusableDevice, match="has no device"):
            await sign_in(settings, StoredAdapterHost("matrix", tmp_path, Store(db), Masker()))
    assert paths == ["login", "whoami"]
