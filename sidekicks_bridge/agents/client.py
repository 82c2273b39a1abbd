"""The ACP v1 client of one agent process."""

import asyncio
import re
from collections import deque
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import anyio
import structlog
from acp import RequestError
from acp.connection import Connection

from sidekicks_bridge.agents.errors import AgentError, SessionNotFound, SignInRequired
from sidekicks_bridge.agents.quirks.base import AgentQuirks
from sidekicks_bridge.agents.rpc import AgentRpc
from sidekicks_bridge.agents.served_tools import ServedTools, SessionTools, ToolRoute, server_entry
from sidekicks_bridge.agents.session import AgentSession
from sidekicks_bridge.agents.transport import PipeTransport
from sidekicks_bridge.agents.updates import Json, PermissionRequest, dig, objects
from sidekicks_bridge.chat.markdown import code
from sidekicks_bridge.config.mcp import McpServer
from sidekicks_bridge.language import Phrase, UserFacingError
from sidekicks_bridge.masking import Masker

_HELLO = {
    "protocolVersion": 1,
    # No file system and no terminal: agents use their own, in their own runtime.
    "clientCapabilities": {
        "fs": {"readTextFile": False, "writeTextFile": False},
        "terminal": False,
        "elicitation": {"form": {}, "url": {}},
        "session": {"notices": {}},
        "_meta": {"terminal_output": True},  # Claude and Codex then report a command's output, status and end.
    },
    "clientInfo": {"name": "sidekicks-bridge", "version": version("sidekicks-bridge")},
}
_BY_KEY = re.compile(r"api[-_]?key", re.IGNORECASE)
# A method that waits for a person in a browser is given up after this.
_SIGN_IN_TIMEOUT = 10
_PING_TIMEOUT = 10.0
_LISTING_TIMEOUT = 3.0

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class SessionSetup:
    """What a session is given when it begins, and again when it is reopened."""

    cwd: Path
    mcp_servers: Sequence[McpServer]
    instructions: str
    scope: str = ""
    """Names the channel or the direct message, for an agent that keeps memories apart by it."""
    extra_folders: Sequence[Path] = ()
    """Folders outside `cwd` that the agent is to treat like it, such as the room's inbox and outbox."""
    tools: ServedTools | None = None
    """The bridge's own, which it gets if there is a way to serve them."""


class AgentClient:
    """Speaks ACP with one agent process, and holds its open sessions."""

    def __init__(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, mask: Masker, quirks: AgentQuirks
    ) -> None:
        self.quirks = quirks
        self.transport = PipeTransport(reader, writer, self._on_update)
        self.connection = Connection(self._on_request, self.transport)
        self.sessions: dict[str, AgentSession] = {}
        """The open sessions by id, the longest-idle first."""
        self.name = ""
        self.ways_to_reopen: list[str] = []
        self.commands: dict[str, str] = {}
        """The commands that the agent has advertised, with their descriptions."""
        self.has_key = True
        """False if the agent is known to need a key that it was not given, so that `authenticate` cannot help."""
        self._rpc = AgentRpc(self.connection, mask)
        self._hello: Json = {}
        self._answers_pings = False
        self._lists_tools_early = True
        self._ids_seen: deque[str] = deque(maxlen=1000)
        """The latest session ids, to notice one that is given twice. The store knows those of threads that go on."""
        self._closing: dict[str, asyncio.Event] = {}
        self._routes: WeakValueDictionary[str, ToolRoute] = WeakValueDictionary()
        self._opening_in: WeakValueDictionary[Path, asyncio.Lock] = WeakValueDictionary()

    async def initialize(self) -> None:
        hello = self._hello = await self._rpc.call("initialize", _HELLO)
        if hello.get("protocolVersion") != 1:
            raise UserFacingError(Phrase.BAD_ANSWER, method=code("initialize"))
        self.name = str(dig(hello, "agentInfo", "name") or "")
        if _has_session_capability(hello, "resume"):
            self.ways_to_reopen.append("session/resume")
        if dig(hello, "agentCapabilities", "loadSession"):
            self.ways_to_reopen.append("session/load")
        self._rpc.sign_in_hints = [
            f"- {method.get('name')}: {method.get('description') or method.get('id')}"
            for method in objects(hello.get("authMethods"))
        ]

    def accepts(self, content: str) -> bool:
        """Say whether a prompt may hold this kind of content: `image` or `audio`."""
        return bool(dig(self._hello, "agentCapabilities", "promptCapabilities", content))

    @property
    def can_free_sessions(self) -> bool:
        """Whether a session can be closed, to give its memory back, and be reopened later."""
        return bool(self.ways_to_reopen) and _has_session_capability(self._hello, "close")

    @property
    def version(self) -> str:
        return str(dig(self._hello, "agentInfo", "version") or "")[:100]

    @property
    def can_be_steered(self) -> bool:
        return bool(dig(self._hello, "_meta", "steering", "supported"))

    @property
    def takes_system_prompt(self) -> bool:
        return _has_session_capability(self._hello, "systemPrompt")

    @property
    def _mcp_capabilities(self) -> object:
        return dig(self._hello, "agentCapabilities", "mcpCapabilities")

    async def new_session(self, wanted: SessionSetup) -> AgentSession:
        async with self._opening(wanted) as (params, tools):
            setup = await self._open("session/new", params)
            session_id = setup.get("sessionId")
            if not isinstance(session_id, str) or not session_id.isprintable():
                raise UserFacingError(Phrase.BAD_ANSWER, method=code("session/new"))
            if session_id in self.sessions or session_id in self._ids_seen:
                raise UserFacingError(Phrase.SESSION_REUSED)
            return self._add(session_id, setup, wanted.cwd, tools)

    async def reopen(self, session_id: str, wanted: SessionSetup) -> AgentSession | None:
        """Resume a session, or else load it. Return None if the agent can do neither.

        A time-out raises instead, since the session may be fine.
        """
        if session := self.sessions.get(session_id):
            return session
        if closing := self._closing.get(session_id):
            await closing.wait()
        async with self._opening(wanted) as (params, tools):
            for method in self.ways_to_reopen:
                with suppress(AgentError, SessionNotFound):
                    setup = await self._open(method, {**params, "sessionId": session_id})
                    return self._add(session_id, setup, wanted.cwd, tools)
        return None

    async def until_tools_are_listed(self, session: AgentSession) -> None:
        """Some agents connect over HTTP only after they have opened a session, and do not hold a prompt up for that."""
        if session.tools and self._lists_tools_early and not dig(self._mcp_capabilities, "acp"):
            route = session.tools.route
            with anyio.move_on_after(_LISTING_TIMEOUT):
                await route.listed.wait()
                await anyio.sleep_until(route.listed_at + self.quirks.tool_listing_delay(self.version))
            self._lists_tools_early = route.listed.is_set()

    def used(self, session_id: str) -> None:
        """Mark a session as the most recently used."""
        if session := self.sessions.pop(session_id, None):
            self.sessions[session_id] = session

    def let_go(self, session_id: str) -> bool:
        """Forget a session. Return True if `close_session` must follow: until then it is not reopened."""
        if session := self.sessions.pop(session_id, None):
            session.jobs.abandon()
            if _has_session_capability(self._hello, "close"):
                self._closing[session_id] = asyncio.Event()
        return session_id in self._closing

    async def close_session(self, session_id: str) -> None:
        with suppress(UserFacingError, ConnectionError):
            await self._rpc.call("session/close", {"sessionId": session_id}, timeout=10)
        if closed := self._closing.pop(session_id, None):
            closed.set()

    async def is_hung(self) -> bool:
        """Return True if the agent answered a ping when it started, and does not now."""
        return self._answers_pings and not await self._ping()

    async def try_ping(self) -> None:
        """Find out whether the agent answers pings at all. Some ignore a method that they do not know."""
        self._answers_pings = await self._ping()

    async def _ping(self) -> bool:
        """Send a method that no agent has, so that it does no work, and return whether any answer comes in time."""
        try:
            with suppress(RequestError):
                await self._rpc.request("_sidekicks/ping", {}, _PING_TIMEOUT)
        except (TimeoutError, ConnectionError):
            return False
        return True

    @asynccontextmanager
    async def _opening(self, wanted: SessionSetup) -> AsyncIterator[tuple[Json, SessionTools | None]]:
        """Yield the parameters that open a session, and the bridge's tools that these give it.

        If the agent shares MCP servers within a folder, only a session that is alone there names them.
        """
        is_shared = self.quirks.shares_mcp_servers
        async with self._opening_in.setdefault(wanted.cwd, asyncio.Lock()) if is_shared else nullcontext():
            params = await self._params(wanted)
            neighbours = (session for session in self.sessions.values() if is_shared and session.cwd == wanted.cwd)
            route = None
            if neighbour := next(neighbours, None):
                params["mcpServers"] = []
                route = neighbour.tools.route if neighbour.tools else None
            elif wanted.tools:
                route = ToolRoute(wanted.tools, is_shared=is_shared)
                if entry := server_entry(wanted.tools, route, self._mcp_capabilities):
                    params["mcpServers"].append(entry)
                    self._routes[route.token] = route
                else:
                    route = None
            yield params, SessionTools(wanted.tools, route) if wanted.tools and route else None

    async def _open(self, method: str, params: Json) -> Json:
        """Begin or reopen a session. Some agents use the key in their variables only after `authenticate`."""
        try:
            return await self._rpc.call(method, params)
        except SignInRequired:
            if not await self._authenticate():
                raise
        return await self._rpc.call(method, params)

    async def _authenticate(self) -> bool:
        """Try the agent's methods that take a key, or else its only method. Return whether one succeeded."""
        methods = [method for method in objects(self._hello.get("authMethods")) if method.get("type") != "terminal"]
        ids = [str(method.get("id")) for method in methods]
        candidates = ids if len(ids) == 1 else list(filter(_BY_KEY.search, ids))
        for method_id in candidates if self.has_key else ():
            with suppress(UserFacingError):
                await self._rpc.call("authenticate", {"methodId": method_id}, timeout=_SIGN_IN_TIMEOUT)
                return True
        return False

    async def _params(self, setup: SessionSetup) -> Json:
        for server in setup.mcp_servers:
            is_offered = dig(self._mcp_capabilities, server.transport)
            if server.transport != "stdio" and not is_offered:
                raise UserFacingError(Phrase.NO_MCP, name=code(server.name), transport=server.transport.upper())
        params: Json = {"cwd": str(setup.cwd), "mcpServers": [*map(self.quirks.mcp_server, setup.mcp_servers)]}
        if setup.extra_folders and _has_session_capability(self._hello, "additionalDirectories"):
            params["additionalDirectories"] = [str(folder) for folder in setup.extra_folders]
        params |= await self.quirks.session_params(setup.cwd, setup.extra_folders)
        if setup.scope:
            params.setdefault("_meta", {})["sidekicks"] = {"scope": setup.scope}
        system_prompt = "\n\n".join(filter(None, (setup.instructions, self.quirks.system_prompt())))
        if system_prompt and self.takes_system_prompt:
            params["systemPrompt"] = {"mode": "append", "content": [{"type": "text", "text": system_prompt}]}
        return params

    def _add(self, session_id: str, setup: Json, cwd: Path, tools: SessionTools | None) -> AgentSession:
        self._ids_seen.append(session_id)
        session = self.sessions[session_id] = AgentSession(self._rpc, session_id, setup, self.quirks, cwd, tools)
        if tools:
            tools.route.sessions[session_id] = tools
        return session

    def _on_update(self, params: Json) -> None:
        if commands := dig(params, "update", "availableCommands"):  # It may come before the session's id does.
            self.commands = {str(item.get("name")): str(item.get("description") or "") for item in objects(commands)}
        if session := self.sessions.get(str(params.get("sessionId"))):
            try:
                self.quirks.note_update(params)
                session.receive_update(params.get("update"))
            except Exception:  # It would end the connection, and with it every thread's turn.
                log.exception("an agent's update is passed over")

    async def _on_request(self, method: str, params: Any, is_notification: bool) -> Json | None:
        if is_notification:
            return None
        if method == "mcp/message":
            return await self._on_mcp_message(params)
        session = self.sessions.get(str(dig(params, "sessionId")))
        listener = session.listener if session else None
        if method == "elicitation/create":
            return await listener.elicit(params) if listener else {"action": "cancel"}
        if method != "session/request_permission":
            raise RequestError.method_not_found(method)
        option = await listener.permit(self._read_request(session, params)) if session and listener else None
        return {"outcome": {"outcome": "cancelled"} if option is None else {"outcome": "selected", "optionId": option}}

    def _read_request(self, session: AgentSession, params: Json) -> PermissionRequest:
        request = self.quirks.read_request(params, session.mode)
        return replace(request, is_chat_tool=bool(session.tools and session.tools.is_asked_for(request.call, params)))

    async def _on_mcp_message(self, message: object) -> Json:
        route = self._routes.get(str(dig(message, "serverId")))
        if route is None:
            raise RequestError.invalid_params({"serverId": "No open session has this server."})
        params = dig(message, "params")
        return await route.handle(str(dig(message, "method")), params if isinstance(params, dict) else {})


def _has_session_capability(hello: Json, name: str) -> bool:
    """Say whether a session capability is offered. Its value is an object, which may be empty."""
    return dig(hello, "agentCapabilities", "sessionCapabilities", name) not in (None, False)
