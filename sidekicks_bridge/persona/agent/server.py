"""ACP's methods. The SDK's connection is used without its models, which take longer to build than all else here."""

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

from sidekicks_bridge.persona.agent.choices import MODE, choose, config_options
from sidekicks_bridge.persona.agent.commands import advertised
from sidekicks_bridge.persona.agent.link import INTERNAL, INVALID, NOT_FOUND, Json, Link
from sidekicks_bridge.persona.agent.opening import open_session
from sidekicks_bridge.persona.agent.prompt import answer, read_blocks
from sidekicks_bridge.persona.agent.replay import replay
from sidekicks_bridge.persona.agent.request import Failure
from sidekicks_bridge.persona.agent.servers import Servers
from sidekicks_bridge.persona.agent.session import Session
from sidekicks_bridge.persona.agent.shared import Shared
from sidekicks_bridge.persona.agent.spending import Meter
from sidekicks_bridge.persona.agent.turn import Turn

_CAPABILITIES = {
    "loadSession": True,
    "promptCapabilities": {"image": True, "embeddedContext": True},
    "mcpCapabilities": {"http": True, "sse": True},
    "sessionCapabilities": {"resume": {}, "close": {}, "systemPrompt": {"mode": {"override": {}}}},
}


class _Prompt(BaseModel):
    prompt: list[Json]


class _Agent:
    connection: Connection

    def __init__(self, shared: Shared, tasks: TaskGroup) -> None:
        self._shared, self._tasks, self._servers = shared, tasks, Servers(tasks)
        self._sessions: dict[str, Session] = {}
        self._busy: dict[str, anyio.Event] = {}
        self._reopening: WeakValueDictionary[str, anyio.Lock] = WeakValueDictionary()
        self._booleans = False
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
        except Failure as failure:
            raise RequestError(INTERNAL, self._shared.mask(str(failure))) from None

    async def close_all(self) -> None:
        for session in self._sessions.values():
            if session.turn:
                session.turn.cancel()
        for session_id in list(self._sessions):
            await self._close({"sessionId": session_id})

    async def _initialize(self, params: Json) -> Json:
        match params:
            case {"clientCapabilities": {"session": {"configOptions": {"boolean": dict()}}}}:
                self._booleans = True
        persona = self._shared.setup.persona
        info = {"name": "sidekicks-agent", "title": persona.heading, "version": version("sidekicks-bridge")}
        about = {"sidekicks": {"id": persona.id, "description": persona.description, "about": dict(persona.about)}}
        return {"protocolVersion": 1, "agentInfo": info | {"_meta": about}, "agentCapabilities": _CAPABILITIES}

    async def _new(self, params: Json) -> Json:
        session = await self._open(uuid4().hex, params, {})
        return {"sessionId": session.id, **await self._opened(session)}

    async def _resume(self, params: Json) -> Json:
        return await self._opened(await self._reopen(params))

    async def _load(self, params: Json) -> Json:
        await replay(session := await self._reopen(params))
        return await self._opened(session)

    async def _reopen(self, params: Json) -> Session:
        session_id = ascii(str(params.get("sessionId")))[1:-1]
        turnstile = self._reopening.setdefault(session_id, anyio.Lock())
        async with turnstile:
            await self._close(params)
            if (facts := self._shared.state.session(session_id)) is None:
                raise RequestError(NOT_FOUND, "There is no such session")
            return await self._open(session_id, params, facts)

    async def _open(self, session_id: str, params: Json, facts: Json) -> Session:
        link = Link(self.connection, session_id)
        session = self._sessions[session_id] = await open_session(link, params, facts, self._shared, self._servers)
        return session

    async def _opened(self, session: Session) -> Json:
        options = await config_options(session, booleans=self._booleans)
        self._tasks.start_soon(self._advertise, session)
        modes = {"currentModeId": MODE, "availableModes": [{"id": MODE, "name": "Ask before acting"}]}
        return {"configOptions": options, "modes": modes}

    async def _advertise(self, session: Session) -> None:
        await anyio.sleep(
            0.002
        )  # Lets the answer go first: editors drop an update for a session that they do not know.
        with suppress(ConnectionError):
            await session.link.update("available_commands_update", availableCommands=advertised(session))

    async def _close(self, params: Json) -> Json:
        await self._cancel(params)
        session_id = str(params.get("sessionId"))
        session = self._sessions.pop(session_id, None)
        if ended := self._busy.get(session_id):
            await ended.wait()
        for server in session.servers if session else ():
            self._servers.release(server)
        return {}

    async def _cancel(self, params: Json) -> Json:
        if (session := self._sessions.get(str(params.get("sessionId")))) and session.turn:
            session.turn.cancel()
        return {}

    async def _prompt(self, params: Json) -> Json:
        session = self._session(params)
        if session.turn:
            raise RequestError(INVALID, "This session is still answering another prompt")
        try:
            content = read_blocks(_Prompt.model_validate(params).prompt)
        except ValidationError:
            raise
        except ValueError as error:
            raise RequestError(INVALID, f"The prompt cannot be read: {error}") from None
        turn, stop = Turn(session, Meter(session)), "cancelled"
        self._busy[session.id] = anyio.Event()
        try:
            with anyio.CancelScope() as session.turn:
                stop = await answer(turn, content)
            return {"stopReason": "cancelled" if session.turn.cancel_called else stop, "usage": turn.meter.total()}
        finally:
            session.turn = None
            self._busy.pop(session.id).set()

    async def _set_option(self, params: Json) -> Json:
        session, value = self._session(params), params.get("value")
        try:
            await choose(
                session, str(params.get("configId")), str(value).lower() if value in (True, False) else str(value)
            )
        except ValueError as error:
            raise RequestError(INVALID, str(error)) from None
        return {"configOptions": await config_options(session, booleans=self._booleans)}

    def _session(self, params: Json) -> Session:
        if session := self._sessions.get(str(params.get("sessionId"))):
            return session
        raise RequestError(NOT_FOUND, "There is no such session")


@asynccontextmanager
async def serving(
    shared: Shared, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> AsyncIterator[Connection]:
    """On leaving, turns are cancelled, and their commands and the MCP servers are ended."""
    async with anyio.create_task_group() as tasks:
        agent = _Agent(shared, tasks)
        agent.connection = Connection(agent.handle, writer, reader)
        try:
            with suppress(ConnectionError):  # A client that has gone is an ordinary end.
                yield agent.connection
        finally:
            with anyio.move_on_after(15, shield=True):
                await agent.close_all()
                with suppress(ConnectionError):
                    await agent.connection.close()
                await shared.clients.close()
            shared.state.close()
            tasks.cancel_scope.cancel()
