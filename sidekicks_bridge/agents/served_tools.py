"""Gives the sessions of one agent process the bridge's own MCP server, and finds the session behind each call."""

import re
import secrets
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass
from weakref import WeakValueDictionary

import anyio

from sidekicks_bridge.agents.updates import Json, ToolCall, dig
from sidekicks_bridge.config.mcp import CHAT_SERVER

# As Claude and Qwen, a persona, OpenCode and goose name a tool.
_TOOL_NAME = re.compile(rf"(?:mcp__?)?{CHAT_SERVER}(?:__?|: )(?P<tool>[a-z_ ]+?)(?: · .*)?", re.DOTALL)
_ANNOUNCEMENT_DELAY = 2.0
"""How long a call over HTTP may overtake the update that announces it."""

McpHandler = Callable[[str, Json], Awaitable[Json]]
"""Takes a request's method and parameters, and returns `{"result": ...}` or `{"error": ...}`."""


@dataclass(frozen=True, slots=True)
class ServedTools:
    """The bridge's tools, as one session may use them."""

    handle: McpHandler
    arguments: Mapping[str, Collection[str]]
    """The names of each tool's arguments."""
    publish: Callable[["ToolRoute"], str] | None
    """Serves a route over HTTP for as long as it is referred to, and returns the URL. None if that is out of reach."""


class SessionTools:
    """A session's tools, and the calls to them that it has announced."""

    def __init__(self, served: ServedTools, route: "ToolRoute") -> None:
        self.served = served
        self.route = route
        self._calls: dict[str, ToolCall] = {}

    def note(self, update: ToolCall) -> None:
        if update.status in ("completed", "failed"):
            self._calls.pop(update.id, None)
        else:
            self._calls[update.id] = self._calls.get(update.id, update).merged(update)
            self.route.announced.set()

    def forget_calls(self) -> None:
        self._calls.clear()

    def is_asked_for(self, call: ToolCall, params: Json) -> bool:
        """Say whether a permission request is surely for one of these tools, and not a command that is named so."""
        call = self._calls.get(call.id, call).merged(call)
        if dig(params, "_meta", "is_mcp_tool_approval"):  # Codex, whose announcement has the kind `execute`.
            return self._is_own(dig(call.input, "server"), dig(call.input, "tool"))
        if named := dig(params, "toolCall", "_meta", "gemini-cli", "mcp"):
            return self._is_own(dig(named, "server_name"), dig(named, "tool_name"))
        if name := dig(params, "toolCall", "name") or dig(params, "toolCall", "_meta", "toolName"):
            return _tool_in(name) in self.served.arguments
        tool = _tool_in(call.title)
        if call.kind not in (None, "other") or tool not in self.served.arguments:
            return False
        return call.input is None or (isinstance(call.input, dict) and {*call.input} <= {*self.served.arguments[tool]})

    def has_announced(self, params: Json) -> bool:
        """Say whether it has said that it is making this `tools/call`."""
        wanted = (params.get("name"), params.get("arguments") or None)
        return any((_tool_in(call.title), call.input) == wanted for call in self._calls.values())

    def _is_own(self, server: object, tool: object) -> bool:
        return server == CHAT_SERVER and str(tool) in self.served.arguments


class ToolRoute:
    """What a token leads to: one session or, if the agent shares its servers, the sessions of a folder."""

    def __init__(self, served: ServedTools, *, is_shared: bool) -> None:
        self.token = secrets.token_urlsafe(32)
        self.sessions: WeakValueDictionary[str, SessionTools] = WeakValueDictionary()
        self.announced = anyio.Event()
        self.listed = anyio.Event()
        """Set once the agent has asked for the tools."""
        self.listed_at = 0.0
        self._first = served
        self._is_shared = is_shared

    async def handle(self, method: str, params: Json) -> Json:
        """Answer as the calling session. Unless a shared server's call names one, it is that which announced it."""
        if method == "tools/list" and not self.listed.is_set():
            self.listed_at = anyio.current_time()
            self.listed.set()
        if method != "tools/call" or not self._is_shared:
            return await self._first.handle(method, params)
        callers = await self._callers(params)
        if len(callers) == 1:
            return await callers[0].served.handle(method, params)
        problem = "The bridge cannot tell which thread made this call. Call the tool again, directly."
        return {"result": tool_result(problem, is_error=True)}

    async def _callers(self, params: Json) -> list[SessionTools]:
        if named := dig(params, "_meta", "ai.opencode/sessionID"):  # From version 2 on.
            return [tools for session, tools in self.sessions.items() if session == named]
        with anyio.move_on_after(_ANNOUNCEMENT_DELAY):
            while True:
                if callers := [tools for tools in self.sessions.values() if tools.has_announced(params)]:
                    return callers
                if self.announced.is_set():
                    self.announced = anyio.Event()
                await self.announced.wait()
        return []


def server_entry(served: ServedTools, route: ToolRoute, offered: object) -> Json | None:
    """Return the item of `mcpServers` for an agent with these `mcpCapabilities`, or None if it cannot have one."""
    if dig(offered, "acp"):
        return {"type": "acp", "name": CHAT_SERVER, "serverId": route.token}
    if dig(offered, "http") and served.publish:
        headers = [{"name": "Authorization", "value": f"Bearer {route.token}"}]
        return {"type": "http", "name": CHAT_SERVER, "url": served.publish(route), "headers": headers}
    return None


def tool_result(text: str, *, is_error: bool = False) -> Json:
    return {"resultType": "complete", "content": [{"type": "text", "text": text}], "isError": is_error}


def _tool_in(title: object) -> str:
    found = _TOOL_NAME.fullmatch(title[:200]) if isinstance(title, str) else None
    return found["tool"].replace(" ", "_") if found else ""
