"""The ACP v1 client of one agent process."""

import asyncio
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import structlog
from acp import RequestError
from acp.connection import Connection

from sidekicks_bridge.agents.errors import AgentError
from sidekicks_bridge.agents.rpc import AgentRpc
from sidekicks_bridge.agents.session import AgentSession
from sidekicks_bridge.agents.transport import PipeTransport
from sidekicks_bridge.agents.updates import Json, objects, read_permission_request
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
    },
    "clientInfo": {"name": "sidekicks-bridge", "version": version("sidekicks-bridge")},
}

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


class AgentClient:
    """Speaks ACP with one agent process, and holds its open sessions."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, mask: Masker) -> None:
        self.transport = PipeTransport(reader, writer, self._on_update)
        self.connection = Connection(self._on_request, self.transport)
        self.sessions: dict[str, AgentSession] = {}
        """The open sessions by id, the longest-idle first."""
        self.name = ""
        self.ways_to_reopen: list[str] = []
        self.commands: dict[str, str] = {}
        """The commands that the agent has advertised, with their descriptions."""
        self._rpc = AgentRpc(self.connection, mask)
        self._hello: Json = {}
        self._ids_seen: deque[str] = deque(maxlen=1000)
        """The latest session ids, to notice one that is given twice. The store knows those of threads that go on."""
        self._closing: dict[str, asyncio.Event] = {}

    async def initialize(self) -> None:
        hello = self._hello = await self._rpc.call("initialize", _HELLO)
        if hello.get("protocolVersion") != 1:
            raise UserFacingError(Phrase.BAD_ANSWER, method=code("initialize"))
        self.name = str(_dig(hello, "agentInfo", "name") or "")
        if _has_session_capability(hello, "resume"):
            self.ways_to_reopen.append("session/resume")
        if _dig(hello, "agentCapabilities", "loadSession"):
            self.ways_to_reopen.append("session/load")
        self._rpc.sign_in_hints = [
            f"- {method.get('name')}: {method.get('description') or method.get('id')}"
            for method in objects(hello.get("authMethods"))
        ]

    def accepts(self, content: str) -> bool:
        """Say whether a prompt may hold this kind of content: `image` or `audio`."""
        return bool(_dig(self._hello, "agentCapabilities", "promptCapabilities", content))

    @property
    def can_free_sessions(self) -> bool:
        """Whether a session can be closed, to give its memory back, and be reopened later."""
        return bool(self.ways_to_reopen) and _has_session_capability(self._hello, "close")

    @property
    def version(self) -> str:
        return str(_dig(self._hello, "agentInfo", "version") or "")[:100]

    @property
    def can_be_steered(self) -> bool:
        return bool(_dig(self._hello, "_meta", "steering", "supported"))

    @property
    def takes_system_prompt(self) -> bool:
        return _has_session_capability(self._hello, "systemPrompt")

    async def new_session(self, wanted: SessionSetup) -> AgentSession:
        setup = await self._rpc.call("session/new", self._params(wanted))
        session_id = setup.get("sessionId")
        if not isinstance(session_id, str) or not session_id.isprintable():
            raise UserFacingError(Phrase.BAD_ANSWER, method=code("session/new"))
        if session_id in self.sessions or session_id in self._ids_seen:
            raise UserFacingError(Phrase.SESSION_REUSED)
        return self._add(session_id, setup)

    async def reopen(self, session_id: str, wanted: SessionSetup) -> AgentSession | None:
        """Resume a session, or else load it. Return None if the agent can do neither.

        A time-out raises instead, since the session may be fine.
        """
        if session := self.sessions.get(session_id):
            return session
        if closing := self._closing.get(session_id):
            await closing.wait()
        for method in self.ways_to_reopen:
            with suppress(AgentError):
                answer = await self._rpc.call(method, {**self._params(wanted), "sessionId": session_id})
                return self._add(session_id, answer)
        return None

    def used(self, session_id: str) -> None:
        """Mark a session as the most recently used."""
        if session := self.sessions.pop(session_id, None):
            self.sessions[session_id] = session

    def let_go(self, session_id: str) -> bool:
        """Forget a session. Return True if `close_session` must follow: until then it is not reopened."""
        if self.sessions.pop(session_id, None) and _has_session_capability(self._hello, "close"):
            self._closing[session_id] = asyncio.Event()
        return session_id in self._closing

    async def close_session(self, session_id: str) -> None:
        with suppress(UserFacingError, ConnectionError):
            await self._rpc.call("session/close", {"sessionId": session_id}, timeout=10)
        if closed := self._closing.pop(session_id, None):
            closed.set()

    def _params(self, setup: SessionSetup) -> Json:
        for server in setup.mcp_servers:
            is_offered = _dig(self._hello, "agentCapabilities", "mcpCapabilities", server.transport)
            if server.transport != "stdio" and not is_offered:
                raise UserFacingError(Phrase.NO_MCP, name=code(server.name), transport=server.transport.upper())
        params: Json = {"cwd": str(setup.cwd), "mcpServers": [server.as_acp() for server in setup.mcp_servers]}
        if setup.extra_folders and _has_session_capability(self._hello, "additionalDirectories"):
            params["additionalDirectories"] = [str(folder) for folder in setup.extra_folders]
        if setup.scope:
            params["_meta"] = {"sidekicks": {"scope": setup.scope}}
        if setup.instructions and self.takes_system_prompt:
            params["systemPrompt"] = {"mode": "append", "content": [{"type": "text", "text": setup.instructions}]}
        return params

    def _add(self, session_id: str, setup: Json) -> AgentSession:
        self._ids_seen.append(session_id)
        session = self.sessions[session_id] = AgentSession(self._rpc, session_id, setup)
        return session

    def _on_update(self, params: Json) -> None:
        if commands := _dig(params, "update", "availableCommands"):  # It may come before the session's id does.
            self.commands = {str(item.get("name")): str(item.get("description") or "") for item in objects(commands)}
        if session := self.sessions.get(str(params.get("sessionId"))):
            try:
                session.receive_update(params.get("update"))
            except Exception:  # It would end the connection, and with it every thread's turn.
                log.exception("an agent's update is passed over")

    async def _on_request(self, method: str, params: Any, is_notification: bool) -> Json | None:
        if is_notification:
            return None
        session = self.sessions.get(str(_dig(params, "sessionId")))
        listener = session.listener if session else None
        if method == "elicitation/create":
            return await listener.elicit(params) if listener else {"action": "cancel"}
        if method != "session/request_permission":
            raise RequestError.method_not_found(method)
        option = await listener.permit(read_permission_request(params)) if listener else None
        return {"outcome": {"outcome": "cancelled"} if option is None else {"outcome": "selected", "optionId": option}}


def _has_session_capability(hello: Json, name: str) -> bool:
    """Say whether a session capability is offered. Its value is an object, which may be empty."""
    return _dig(hello, "agentCapabilities", "sessionCapabilities", name) not in (None, False)


def _dig(value: object, *keys: str) -> object:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
