"""The ACP v1 client of one agent process."""

import asyncio
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from acp import RequestError
from acp.connection import Connection

from sidekicks_bridge.agents.rpc import AgentError, Rpc
from sidekicks_bridge.agents.session import Session
from sidekicks_bridge.agents.transport import PipeTransport
from sidekicks_bridge.agents.updates import Json, objects, read_permission_request, read_update
from sidekicks_bridge.chat.markdown import code
from sidekicks_bridge.language import Explained, Say
from sidekicks_bridge.masking import Masker

_HELLO = {
    "protocolVersion": 1,
    # No file system and no terminal: agents use their own, in their own runtime.
    "clientCapabilities": {"fs": {"readTextFile": False, "writeTextFile": False}, "terminal": False},
    "clientInfo": {"name": "sidekicks-bridge", "version": version("sidekicks-bridge")},
}


class AgentClient:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, cwd: Path, mask: Masker) -> None:
        self.transport = PipeTransport(reader, writer, self._on_update)
        self.connection = Connection(self._on_request, self.transport)
        self.sessions: dict[str, Session] = {}
        self.name = ""
        self.ways_to_reopen: list[str] = []
        self._rpc = Rpc(self.connection, mask)
        self._setup: Json = {"cwd": str(cwd), "mcpServers": []}
        self._can_close = False
        self._ids_seen: set[str] = set()

    async def initialize(self) -> None:
        hello = await self._rpc.call("initialize", _HELLO)
        if hello.get("protocolVersion") != 1:
            raise Explained(Say.BAD_ANSWER, method=code("initialize"))
        self.name = str(_dig(hello, "agentInfo", "name") or "")
        self._can_close = _has_session_capability(hello, "close")
        if _has_session_capability(hello, "resume"):
            self.ways_to_reopen.append("session/resume")
        if _dig(hello, "agentCapabilities", "loadSession"):
            self.ways_to_reopen.append("session/load")
        self._rpc.sign_in_hints = [
            f"- {method.get('name')}: {method.get('description') or method.get('id')}"
            for method in objects(hello.get("authMethods"))
        ]

    async def new_session(self) -> Session:
        setup = await self._rpc.call("session/new", self._setup)
        session_id = setup.get("sessionId")
        if not isinstance(session_id, str) or not session_id.isprintable():
            raise Explained(Say.BAD_ANSWER, method=code("session/new"))
        if session_id in self._ids_seen:
            raise Explained(Say.SESSION_REUSED)
        return self._add(session_id, setup)

    async def reopen(self, session_id: str) -> Session | None:
        """Resume, else load. None if the agent cannot; a time-out raises instead, since the session may be fine."""
        if session := self.sessions.get(session_id):
            return session
        for method in self.ways_to_reopen:
            with suppress(AgentError):
                return self._add(session_id, await self._rpc.call(method, {**self._setup, "sessionId": session_id}))
        return None

    async def close_session(self, session_id: str) -> None:
        if self.sessions.pop(session_id, None) and self._can_close:
            with suppress(Explained, ConnectionError):
                await self._rpc.call("session/close", {"sessionId": session_id}, timeout=10)

    def _add(self, session_id: str, setup: Json) -> Session:
        self._ids_seen.add(session_id)
        session = self.sessions[session_id] = Session(self._rpc, session_id, setup)
        return session

    def _on_update(self, params: Json) -> None:
        if session := self.sessions.get(str(params.get("sessionId"))):
            session.update(read_update(params.get("update")))

    async def _on_request(self, method: str, params: Any, is_notification: bool) -> Json | None:
        if is_notification:
            return None
        if method != "session/request_permission":
            raise RequestError.method_not_found(method)
        session = self.sessions.get(str(_dig(params, "sessionId")))
        option = (
            await session.listener.permit(read_permission_request(params)) if session and session.listener else None
        )
        return {"outcome": {"outcome": "cancelled"} if option is None else {"outcome": "selected", "optionId": option}}


def _has_session_capability(hello: Json, name: str) -> bool:
    """One is offered as an object, which may be empty."""
    return _dig(hello, "agentCapabilities", "sessionCapabilities", name) not in (None, False)


def _dig(value: object, *keys: str) -> object:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
