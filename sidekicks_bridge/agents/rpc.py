"""Calls to an agent over the SDK's connection, with time limits and failures that a thread can be told."""

import json
import re
from contextlib import suppress

import anyio
from acp import RequestError
from acp.connection import Connection

from sidekicks_bridge.agents.errors import AgentError, NeedsRestart, PromptTooLong, SessionNotFound, SignInRequired
from sidekicks_bridge.agents.updates import Json
from sidekicks_bridge.chat.markdown import code, code_block, shorten
from sidekicks_bridge.language import Phrase, UserFacingError, duration
from sidekicks_bridge.masking import Masker

_AUTH_REQUIRED = -32000
_NOT_FOUND = -32002
_SESSION_NOT_FOUND = re.compile(
    r"session\b[^.]{0,80}\bnot found|(unknown|no such) session|resource not found", re.IGNORECASE
)
# As the model providers word it, whose errors agents pass on.
_TOO_LONG = re.compile(
    r"(prompt|input) is too long|context[ _]length[ _]exceeded|maximum context length|ContextOverflow"
    r"|exceeds? (the |its )?(model's )?(context (window|length)|maximum number of tokens)",
    re.IGNORECASE,
)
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
            result = await self.request(method, params, timeout)
        except TimeoutError as error:
            raise NeedsRestart(Phrase.NO_ANSWER, method=code(method), time=duration(timeout or 0)) from error
        except RequestError as error:
            lines = [str(error), *([json.dumps(error.data, ensure_ascii=False)] if error.data else [])]
            if error.code == _AUTH_REQUIRED:
                raise SignInRequired(Phrase.AUTH_REQUIRED, detail=self._quote(lines + self.sign_in_hints)) from error
            raise _class_of(error.code, " ".join(lines))(Phrase.AGENT_ERROR, detail=self._quote(lines)) from error
        return result if isinstance(result, dict) else {}

    async def request(self, method: str, params: Json, timeout: float | None) -> object:
        """Send a request. Raise the SDK's `RequestError`, or `TimeoutError`."""
        with anyio.fail_after(timeout):
            return await self._connection.send_request(method, params)

    async def notify(self, method: str, params: Json) -> None:
        with suppress(ConnectionError):
            await self._connection.send_notification(method, params)

    def _quote(self, lines: list[str]) -> str:
        return code_block(shorten(self._mask("\n".join(lines)), 1200))


def _class_of(error_code: int, text: str) -> type[UserFacingError]:
    """Return the class for an agent's error. Most agents give every error the same code, so its text decides."""
    if _TOO_LONG.search(text):
        return PromptTooLong
    if error_code == _NOT_FOUND or _SESSION_NOT_FOUND.search(text):
        return SessionNotFound
    return AgentError
