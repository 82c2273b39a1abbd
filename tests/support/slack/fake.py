"""The server, with all that a test may set on it or read from it."""

import time
from collections import defaultdict, deque
from importlib.resources import files
from uuid import uuid4

from aiohttp import web
from ruamel.yaml import YAML

from tests.support.slack.api import METHODS, Api, hang_up
from tests.support.slack.events import Events
from tests.support.slack.files import UPLOAD, Files
from tests.support.slack.limits import Limits
from tests.support.slack.sockets import Sockets
from tests.support.slack.workspace import APP, Workspace

MANIFEST = files("sidekicks_slack") / "manifest.yaml"


class FakeSlack:
    def __init__(self):
        manifest = YAML(typ="safe").load(MANIFEST.read_text("utf-8"))
        self.scopes = set(manifest["oauth_config"]["scopes"]["bot"])
        self.subscriptions = set(manifest["settings"]["event_subscriptions"]["bot_events"])
        self.bot_token, self.app_token = f"xoxb-1-{uuid4().hex}", f"xapp-1-{APP}-{uuid4().hex}"
        self.revoked = set()
        self.clock_offset = 0
        self.page_size = 3
        self.deliver_twice = False
        self.retries = True
        self.ack_timeout = 3
        self.retry_delays = (0, 1, 5)
        """In seconds, where Slack's are in minutes."""
        self.calls = []
        self.refusals = []
        """The calls that broke a rule, with those that only lost their metadata for it."""
        self.faults = defaultdict(deque)
        self.triggers = {}
        self.views = {}
        """The modal that each person has open."""
        self.refused_blocks = set()
        """The types of block that this workspace does not have."""
        self.workspace = Workspace(Events(self).announce, self.now)
        self.sockets = Sockets(self)
        self.files = Files(self)
        self.url = self.limits = self._runner = None
        self._down = False

    async def start(self, limited=False):
        if limited:
            # Tiny pages would spend a budget that real pages do not.
            self.limits, self.page_size = Limits(), 100
        app = web.Application(middlewares=[self._gate])
        app.router.add_route("*", "/api/{method}", Api(self).serve)
        app.router.add_get("/link/", self.sockets.serve)
        app.router.add_get("/files-pri/{team}-{id}/{rest:.+}", self.files.download)
        app.router.add_post("/upload/v1/{id}", self.files.upload)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def close(self):
        self.down = True
        await self.sockets.close()
        if runner := self._runner:
            self._runner = None
            await runner.cleanup()

    @web.middleware
    async def _gate(self, request, handler):
        return hang_up(request) if self.down else await handler(request)

    def now(self):
        return time.time() + self.clock_offset

    @property
    def down(self):
        return self._down

    @down.setter
    def down(self, down):
        self._down = down
        if down:
            self.drop_sockets()

    @property
    def connections(self):
        return len(self.sockets.open)

    @property
    def envelopes(self):
        return list(self.sockets.envelopes.values())

    def called(self, method):
        return [call for call in self.calls if call.method == method]

    def fail(self, method, how, times=1):
        """`how` is an HTTP status, an error, `("ratelimited", seconds)`, `"hang"` or `"apply_then_drop"`.

        `"mute"` applies the call and then hangs.
        """
        assert method in (*METHODS, UPLOAD), method
        self.faults[method].extend([how] * times)

    def drop_sockets(self):
        self.sockets.drop()

    def disconnect(self, reason="refresh_requested"):
        self.sockets.disconnect(reason)

    def revoke(self, app=False):
        """The bot token, or else the app token."""
        self.revoked.add(self.app_token if app else self.bot_token)
        if app:
            self.disconnect("link_disabled")

    def push(self, payload, kind="events_api"):
        return self.sockets.push(payload, kind)
