"""Takes a real agent through the bridge's own launch, process and modes, with no chat around it."""

import json
from contextlib import asynccontextmanager
from uuid import uuid4

import anyio

from sidekicks_bridge.agents.client import SessionSetup
from sidekicks_bridge.agents.launch import AgentLaunch
from sidekicks_bridge.agents.updates import ToolCall
from sidekicks_bridge.approvals.permission_cards import rejection
from sidekicks_bridge.config.load import load
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.runtimes.local import LocalRuntime
from sidekicks_bridge.sessions.modes import apply_settings
from sidekicks_bridge.supervisor.process import AgentProcess


class Conversation:
    """One session, which answers every request in the same way."""

    def __init__(self, session, launch):
        self.session, self.launch = session, launch
        self._calls, self._asked, self._approve = {}, [], False
        session.listener = self

    async def prompt(self, text, *, approve=False, mode=""):
        """Runs a turn, and returns the tool calls that the agent asked about."""
        self._asked, self._approve = [], approve
        await apply_settings(self.session, self.launch, {"mode": mode})
        with anyio.fail_after(90):
            await self.session.prompt([{"type": "text", "text": text}])
        return self._asked

    async def call(self, tool, arguments, **how):
        return await self.prompt(f"CALL {tool} {json.dumps(arguments)} END", **how)

    def update(self, update):
        if isinstance(update, ToolCall):
            self._calls[update.id] = self._calls.get(update.id, update).merged(update)

    async def permit(self, request):
        self._asked.append(self._calls.get(request.call.id, request.call).merged(request.call))
        return request.of_kind("allow_once")[0].id if self._approve else rejection(request)

    async def elicit(self, request):
        self._asked.append(ToolCall("", str(request.get("message"))))
        return {"action": "cancel"}


class Driver:
    def __init__(self, entry, folder):
        self.entry, self.folder = entry, folder
        self.home, self.work = folder / "home", folder / "work"
        self.env = entry["env"]
        self.mask = Masker()
        self.process = None
        self.work.mkdir()

    @asynccontextmanager
    async def running(self, place=None, **settings):
        """`place` holds the variables that a confining runtime would add."""
        launch = self._launch(settings)
        launch.refuse_if_unsafe()

        async def open_runtime(launch):
            return PlacedRuntime(launch, place or {})

        self.process = AgentProcess(launch, open_runtime, uuid4().hex, self.mask, lambda: None, self.work)
        failure = None
        async with anyio.create_task_group() as life:
            life.start_soon(self.process.live)
            try:
                yield await self.process.ready()
            except Exception as error:
                failure = error  # Raised below, so that it does not come out wrapped in a group.
            finally:
                self.process.stop()
        if failure:
            raise failure

    async def open(self, *extra_folders, cwd=None):
        launch, client = self.process.launch, self.process.client
        setup = SessionSetup(cwd or self.work, launch.agent.settings.mcp_servers, "", extra_folders=extra_folders)
        return Conversation(await client.new_session(setup), launch)

    def made(self):
        return sorted(path.name for path in self.work.rglob("*.txt"))

    def _launch(self, settings):
        agents = [{"name": "real", "workspace": "work", **self.entry}]
        matrix = {"homeserver": "http://127.0.0.1:1", "user": "@bot:example.org", "accessToken": "${CHAT_TOKEN}"}
        bridge = {"version": 1, "stateDir": "state", "matrix": matrix, "agents": {"real": settings}}
        (self.folder / "sidekicks.yaml").write_text(json.dumps({"version": 1, "agents": agents}))
        (self.folder / "bridge.yaml").write_text(json.dumps(bridge))
        config = load(self.folder / "bridge.yaml")
        return AgentLaunch(config.agents["real"], config)


class PlacedRuntime(LocalRuntime):
    """Has the variables of a confining runtime, without its walls."""

    def __init__(self, launch, added):
        super().__init__(launch.offered, launch.variables() | added)
        self._added = added

    def command(self, argv, cwd, variables):
        return super().command(argv, cwd, {**variables, **self._added})
