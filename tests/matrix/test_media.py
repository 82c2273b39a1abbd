"""What Synapse does not do on demand: redirects, limits and damaged files, from a stand-in on loopback."""

from dataclasses import replace

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from nio.crypto.attachments import encrypt_attachment

from sidekicks_bridge.chat.outgoing import Upload
from sidekicks_bridge.chat.port import Refused, TooLarge, Unavailable
from sidekicks_matrix.api import MatrixClient
from sidekicks_matrix.attachments import attachment
from sidekicks_matrix.media import MediaRepository


class Server:
    """Gives the answers in turn."""

    def __init__(self):
        self.answers, self.requests = [], []

    async def start(self, cleanup):
        self.url = str((await cleanup.enter_async_context(RawTestServer(self._serve))).make_url(""))
        return self

    async def _serve(self, request):
        self.requests.append((request.path_qs, request.headers, await request.read()))
        return self.answers.pop(0)


@pytest.fixture
async def home(cleanup):
    server = await Server().start(cleanup)
    client = MatrixClient(server.url, "@bot:x")
    client.access_token = "token"
    await cleanup.enter_async_context(client.client_session)
    server.media = MediaRepository(client)
    return server


def error(status, code, **more):
    return web.json_response({"errcode": code, **more}, status=status)


def config(most=100):
    return web.json_response({"m.upload.size": most})


FILE = attachment({"url": "mxc://x.org/abc"}, "a")


async def test_a_redirect_gets_no_token_and_cannot_revoke_it(home, cleanup):
    store = await Server().start(cleanup)
    home.answers = [web.Response(status=307, headers={"Location": store.url}) for _ in range(2)]
    store.answers = [web.Response(body=b"data"), error(401, "M_MISSING_TOKEN")]
    assert await home.media.download(FILE, 4) == b"data"
    with pytest.raises(Refused, match="file store"):
        await home.media.download(FILE, 4)
    path, headers, _ = home.requests[0]
    assert (path, headers["Authorization"]) == ("/_matrix/client/v1/media/download/x.org/abc", "Bearer token")
    assert not any("Authorization" in headers for _, headers, _ in store.requests)


async def test_a_download_that_can_never_work_is_refused_with_its_cause(home):
    async def endless():
        for _ in range(10_000):
            yield b"x" * 1000

    sealed, keys = encrypt_attachment(b"data")
    described = keys | {"url": "mxc://x.org/abc"}
    for file, answer, kind, words in (
        (FILE, web.Response(body=endless()), TooLarge, "10 bytes"),
        (FILE, error(404, "M_NOT_FOUND"), Refused, "does not have"),
        (FILE, error(404, "M_UNRECOGNIZED"), Refused, "authenticated media"),
        (FILE, error(502, "M_TOO_LARGE"), Refused, "will fetch"),
        (FILE, web.Response(status=404), Refused, "proxy"),
        (FILE, web.Response(status=502), Unavailable, "502"),
        (attachment({"file": described}, "a"), web.Response(body=sealed + b"!"), Refused, "hash"),
        (attachment({"file": described | {"iv": "é"}}, "a"), web.Response(body=sealed), Refused, "key"),
        (attachment({"file": described | {"v": "v1"}}, "a"), None, Refused, "not encrypted in a way"),
        *(
            (attachment({"url": url}, "a"), None, Refused, "does not point")
            for url in (home.url, "mxc://../abc", "mxc://x.org/..", "mxc://x.org/a?b", "mxc://x.org/a\n", 1)
        ),
    ):
        home.answers, home.requests = [answer], []
        with pytest.raises(kind, match=words):
            await home.media.download(file, 10)
        assert len(home.requests) == (answer is not None)


async def test_an_upload_leaks_nothing_is_made_once_and_keeps_its_limit_to_itself(home, tmp_path):
    (path := tmp_path / "copy").write_bytes(b"the plan")
    file = Upload("plan.png", "image/png", str(path))
    home.answers = [config(), web.json_response({"content_uri": "mxc://x.org/abc"})]
    first, again = [await home.media.message(file, "!r", encrypted=True) for _ in range(2)]
    _, (url, headers, body) = home.requests
    assert (url, headers["Content-Type"]) == ("/_matrix/media/v3/upload", "application/octet-stream")
    assert "plan" not in f"{headers} {body}"
    assert (first, first["msgtype"], first["m.mentions"]) == (again, "m.image", {})

    for refused, home.answers in (
        (file, [config(7)]),
        (file, [error(404, "M_UNRECOGNIZED"), web.Response(status=413)]),
        (replace(file, path=str(tmp_path / "gone")), []),
    ):
        with pytest.raises(Refused):
            await home.media.message(refused, "!r", encrypted=False)

    home.answers, home.requests = [config(), error(429, "M_LIMIT_EXCEEDED", retry_after_ms=600_000)], []
    for _ in range(2):
        with pytest.raises(Unavailable, match="limits uploads"):
            await home.media.message(file, "!r", encrypted=False)
    assert len(home.requests) == 2
