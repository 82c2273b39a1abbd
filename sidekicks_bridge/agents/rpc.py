"""Calls to an agent over the SDK's connection, with time limits and failures that a thread can be told."""

import json
from contextlib import suppress

import anyio
from acp import RequestError
from acp.connection import Connection

from sidekicks_bridge.agents.errors import AgentError
from sidekicks_bridge.agents.updates import Json
from sidekicks_bridge.chat.markdown import code, code_block, shorten
from sidekicks_bridge.language import Phrase, UserFacingError, duration
from sidekicks_bridge.masking import Masker

_AUTH_REQUIRED = -32000
# Generous, because a launcher such as npx may download the agent first, and a load replays the whole session.
_TIMEOUT = 120.0


class AgentRpc:
    """Sends requests and notifications to an agent. A call raises `ConnectionError` once the agent is gone."""

    def __init__(self, connection: Connection, mask: Masker) -> None:
        self._connection = connection
        self._mask = mask
        self.sign_in_hints: list[str] = []

    async def call(self, method: str, params: Json, timeout: float | None = _TIMEOUT) -> Json:
        try:
            with anyio.move_on_after(timeout):
                result = await self._connection.send_request(method, params)
                return result if isinstance(result, dict) else {}
        except RequestError as error:
            lines = [str(error), *([json.dumps(error.data, ensure_ascii=False)] if error.data else [])]
            if error.code == _AUTH_REQUIRED:
                raise UserFacingError(Phrase.AUTH_REQUIRED, detail=self._quote(lines + self.sign_in_hints)) from error
            raise AgentError(Phrase.AGENT_ERROR, detail=self._quote(lines)) from error
        raise UserFacingError(Phrase.NO_ANSWER, method=code(method), time=duration(timeout or 0))

    async def notify(self, method: str, params: Json) -> None:
        with suppress(ConnectionError):
            await self._connection.send_notification(method, params)

    def _quote(self, lines: list[str]) -> str:
        return code_block(shorten(self._mask("\n".join(lines)), 1200))
