"""Sends one session's updates and permission requests to the ACP client."""

from typing import Any

from acp import RequestError
from acp.connection import Connection

Json = dict[str, Any]
AUTH_REQUIRED = -32000
NOT_FOUND = -32002
INVALID = -32602
INTERNAL = -32603

# No "always": what may pass unasked is the client's to decide.
_PERMISSION_OPTIONS = [
    {"optionId": "allow", "name": "Allow", "kind": "allow_once"},
    {"optionId": "reject", "name": "Reject", "kind": "reject_once"},
]


class SessionClient:
    """The ACP client, as one session sees it."""

    def __init__(self, connection: Connection, session: str) -> None:
        self._connection = connection
        self.session = session

    async def update(self, kind: str, /, **fields: object) -> None:
        update = {"sessionUpdate": kind, **fields}
        await self._connection.send_notification("session/update", {"sessionId": self.session, "update": update})

    async def say(self, text: str, kind: str = "agent_message_chunk", **fields: object) -> None:
        await self.update(kind, content=text_block(text), **fields)

    async def request(self, method: str, params: Json) -> object:
        return await self._connection.send_request(method, params)

    async def request_permission(self, call: Json) -> bool:
        """Return whether the client allows a tool call. Only a clear yes counts. The client sets the time limit."""
        params = {"sessionId": self.session, "toolCall": call, "options": _PERMISSION_OPTIONS}
        try:
            answer = await self._connection.send_request("session/request_permission", params)
        except RequestError:
            return False
        match answer:
            case {"outcome": {"outcome": "selected", "optionId": "allow"}}:
                return True
        return False


def text_block(text: str) -> Json:
    return {"type": "text", "text": text}
