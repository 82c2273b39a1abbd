"""Serves ACP's methods. The SDK's connection is used without its models, which are slow to build."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version
from typing import Any
from uuid import uuid4
from weakref import WeakValueDictionary

import anyio
from acp import RequestError
from acp.connection import Connection
from anyio.abc import TaskGroup
from pydantic import BaseModel, ValidationError

from sidekicks_bridge.persona.agent.commands import available_commands
from sidekicks_bridge.persona.agent.config_options import MODE, choose, config_options
from sidekicks_bridge.persona.agent.context import PersonaContext
from sidekicks_bridge.persona.agent.mcp_connections import McpConnectionPool
from sidekicks_bridge.persona.agent.model_call import PersonaTurnError
from sidekicks_bridge.persona.agent.prompt import handle_prompt, read_blocks
from sidekicks_bridge.persona.agent.replay import replay
from sidekicks_bridge.persona.agent.session import PersonaSession
from sidekicks_bridge.persona.agent.session_client import INTERNAL, INVALID, NOT_FOUND, Json, SessionClient
from sidekicks_bridge.persona.agent.session_factory import open_session
from sidekicks_bridge.persona.agent.spending import PersonaUsageMeter
from sidekicks_bridge.persona.agent.turn import PersonaTurn

_CAPABILITIES = {
    "loadSession": True,
    "promptCapabilities": {"image": True, "embeddedContext": True},
    "mcpCapabilities": {"http": True, "sse": True, "acp": True},
    "sessionCapabilities": {
        "resume": {},
        "close": {},
        "additionalDirectories": {},
        "systemPrompt": {"mode": {"override": {}}},
    },
}


class _PromptParams(BaseModel):
    prompt: list[Json]


class _PersonaAcpAgent:
    connection: Connection

    def __init__(self, context: PersonaContext, tasks: TaskGroup) -> None:
        self._context = context
        self._tasks = tasks
        self._mcp_pool = McpConnectionPool(tasks)
        self._sessions: dict[str, PersonaSession] = {}
        self._turn_ended: dict[str, anyio.Event] = {}
        self._reopening: WeakValueDictionary[str, anyio.Lock] = WeakValueDictionary()
        self._client_has_booleans = False
        self._methods: dict[str, Callable[[Json], Awaitable[Json]]] = {
            "initialize": self._initialize,
            "session/new": self._new,
            "session/load": self._load,
            "session/resume": self._resume,
            "session/close": self._close,
            "session/prompt": self._prompt,
            "session/cancel": self._cancel,
            "session/set_config_option": self._set_option,
            "session/set_mode": lambda params: self._set_option(
                params | {"configId": "mode", "value": params.get("modeId")}
            ),
        }

    async def handle(self, method: str, params: Any, is_notification: bool) -> Json | None:
        if method not in self._methods:
            if is_notification:
                return None
            raise RequestError.method_not_found(method)
        try:
            return await self._methods[method](params if isinstance(params, dict) else {})
        except PersonaTurnError as failure:
            raise RequestError(INTERNAL, self._context.mask(str(failure))) from None

    async def close_all(self) -> None:
        for session in self._sessions.values():
            if session.turn_scope:
                session.turn_scope.cancel()
        for session_id in list(self._sessions):
            await self._close({"sessionId": session_id})

    async def _initialize(self, params: Json) -> Json:
        match params:
            case {"clientCapabilities": {"session": {"configOptions": {"boolean": dict()}}}}:
                self._client_has_booleans = True
        persona = self._context.setup.persona
        info = {"name": "sidekicks-agent", "title": persona.heading, "version": version("sidekicks-bridge")}
        about = {"sidekicks": {"id": persona.id, "description": persona.description, "about": dict(persona.about)}}
        return {"protocolVersion": 1, "agentInfo": info | {"_meta": about}, "agentCapabilities": _CAPABILITIES}

    async def _new(self, params: Json) -> Json:
        session = await self._open(uuid4().hex, params, {})
        return {"sessionId": session.id, **await self._opened(session)}

    async def _resume(self, params: Json) -> Json:
        return await self._opened(await self._reopen(params))

    async def _load(self, params: Json) -> Json:
        session = await self._reopen(params)
        await replay(session)
        return await self._opened(session)

    async def _reopen(self, params: Json) -> PersonaSession:
        session_id = ascii(str(params.get("sessionId")))[1:-1]
        lock = self._reopening.setdefault(session_id, anyio.Lock())
        async with lock:
            await self._close(params)
            saved = self._context.store.session(session_id)
            if saved is None:
                raise RequestError(NOT_FOUND, "There is no such session")
            return await self._open(session_id, params, saved)

    async def _open(self, session_id: str, params: Json, saved: Json) -> PersonaSession:
        client = SessionClient(self.connection, session_id)
        session = self._sessions[session_id] = await open_session(client, params, saved, self._context, self._mcp_pool)
        return session

    async def _opened(self, session: PersonaSession) -> Json:
        options = await config_options(session, booleans=self._client_has_booleans)
        self._tasks.start_soon(self._advertise, session)
        modes = {"currentModeId": MODE, "availableModes": [{"id": MODE, "name": "Ask before acting"}]}
        return {"configOptions": options, "modes": modes}

    async def _advertise(self, session: PersonaSession) -> None:
        # Lets the answer go first: editors drop an update for a session that they do not know.
        await anyio.sleep(0.002)
        with suppress(ConnectionError):
            await session.client.update("available_commands_update", availableCommands=available_commands(session))

    async def _close(self, params: Json) -> Json:
        await self._cancel(params)
        session_id = str(params.get("sessionId"))
        session = self._sessions.pop(session_id, None)
        if ended := self._turn_ended.get(session_id):
            await ended.wait()
        for server in session.mcp_connections if session else ():
            self._mcp_pool.release(server)
        return {}

    async def _cancel(self, params: Json) -> Json:
        session = self._sessions.get(str(params.get("sessionId")))
        if session and session.turn_scope:
            session.turn_scope.cancel()
        return {}

    async def _prompt(self, params: Json) -> Json:
        session = self._session(params)
        if session.turn_scope:
            raise RequestError(INVALID, "This session is still answering another prompt")
        try:
            content = read_blocks(_PromptParams.model_validate(params).prompt)
        except ValidationError:
            raise
        except ValueError as error:
            raise RequestError(INVALID, f"The prompt cannot be read: {error}") from None
        turn = PersonaTurn(session, PersonaUsageMeter(session))
        stop = "cancelled"
        self._turn_ended[session.id] = anyio.Event()
        try:
            with anyio.CancelScope() as session.turn_scope:
                stop = await handle_prompt(turn, content)
            return {
                "stopReason": "cancelled" if session.turn_scope.cancel_called else stop,
                "usage": turn.meter.total(),
            }
        finally:
            session.turn_scope = None
            self._turn_ended.pop(session.id).set()

    async def _set_option(self, params: Json) -> Json:
        session = self._session(params)
        value = params.get("value")
        text = str(value).lower() if value in (True, False) else str(value)
        try:
            await choose(session, str(params.get("configId")), text)
        except ValueError as error:
            raise RequestError(INVALID, str(error)) from None
        return {"configOptions": await config_options(session, booleans=self._client_has_booleans)}

    def _session(self, params: Json) -> PersonaSession:
        if session := self._sessions.get(str(params.get("sessionId"))):
            return session
        raise RequestError(NOT_FOUND, "There is no such session")


@asynccontextmanager
async def serving(
    context: PersonaContext, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> AsyncIterator[Connection]:
    """Yield the agent's connection. On leaving, cancel the turns, and end their commands and the MCP servers."""
    async with anyio.create_task_group() as tasks:
        agent = _PersonaAcpAgent(context, tasks)
        agent.connection = Connection(agent.handle, writer, reader)
        try:
            with suppress(ConnectionError):  # A client that has gone is an ordinary end.
                yield agent.connection
        finally:
            with anyio.move_on_after(15, shield=True):
                await agent.close_all()
                with suppress(ConnectionError):
                    await agent.connection.close()
                await context.clients.close()
            context.store.close()
            tasks.cancel_scope.cancel()
