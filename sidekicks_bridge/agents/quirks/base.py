"""The interface through which the bridge treats one agent differently from the others."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from cachetools import LRUCache

from sidekicks_bridge.agents.updates import Json, PermissionRequest, ToolCall, read_permission_request
from sidekicks_bridge.config.mcp import McpServer
from sidekicks_bridge.config.resolved import AgentConfig
from sidekicks_bridge.confinement.runtime import ConfinedRuntime
from sidekicks_bridge.runtimes.runtime import Runtime

if TYPE_CHECKING:  # `check` uses this module, and must not load the ACP SDK.
    from sidekicks_bridge.agents.session import AgentSession

_CALLS_KEPT = 1000


class AgentQuirks:
    """What one process of an agent needs beyond ACP: here nothing. A subclass overrides what its agent needs.

    A method may raise `UserFacingError`, to refuse an agent that it cannot make ask.
    """

    sends_instructions = False
    """Whether `set_up` gives the agent its `instructions`."""
    restarts_cost = False
    """Whether the cost that it reports begins at 0 again in a reopened session."""
    marks_mcp_calls = False
    """Whether it was seen to give a call to an MCP tool none of `kinds_inside`, or else to say that it is one."""
    shares_mcp_servers = False
    """Whether all sessions of a folder use the servers that were named last, and naming them again cuts their calls."""
    kinds_inside = frozenset({"execute", "edit", "delete", "move", "read", "search"})
    """The kinds of its own tools that act only where it runs."""

    def __init__(self, agent: AgentConfig, runtime: Runtime) -> None:
        self.settings = agent.settings
        self.runtime = runtime
        self.must_ask = not agent.settings.bypass_permissions
        self.confinement = runtime.variables.get("SIDEKICKS_CONFINEMENT", "")
        self.ignores_own_rules = self.must_ask and bool(self.confinement)
        """Whether its allow lists and hooks must have no effect. Without confinement, they are the operator's."""
        self.can_nest_sandbox = self.confinement in ("", "bubblewrap")
        network = runtime.network if isinstance(runtime, ConfinedRuntime) else None
        self.is_network_closed = network is not None
        self.proxy_variables = network.variables() if network else {}
        self._announced: LRUCache[tuple[str, str], str] = LRUCache(_CALLS_KEPT)

    @property
    def confined_mode(self) -> str | None:
        """The mode to use in place of the asking mode, if its commands cannot reach the proxy in that."""
        return None

    @staticmethod
    def find_bypass(variables: Mapping[str, str]) -> str | None:
        """Return the name of a variable that would let the agent act without asking."""
        return None

    async def process_variables(self, cwd: Path) -> dict[str, str]:
        """Return variables to start the process with. They replace any of the same name."""
        return {}

    def system_prompt(self) -> str:
        """Return what the model must be told, beside the operator's instructions."""
        return ""

    def terminal_command(self, program: Sequence[str], session: str, top: Path) -> list[str] | None:
        """Return the line that opens a session for a person, if there is one. `top` is that of its checkout."""
        return None

    async def session_params(self, cwd: Path, extra_folders: Sequence[Path]) -> Json:
        """Return additions to the request that begins, loads or resumes a session."""
        return {}

    def tool_listing_delay(self, version: str) -> float:
        """Return the seconds from its listing of an MCP server's tools until its model is offered them."""
        return 0

    def mcp_server(self, server: McpServer) -> Json:
        """Return a server as the agent is given it. Some agents hand none of their own variables to a program."""
        return server.model_copy(update={"env": server.env | self.proxy_variables}).as_acp()

    async def set_up(self, session: "AgentSession") -> None:
        """Prepare a session, once after each new, load or resume."""

    def note_update(self, params: Json) -> None:
        """Remember the kind of each call in a `session/update`, since a request may only name the call."""
        update = params.get("update")
        if self.is_network_closed and isinstance(update, dict) and "toolCallId" in update:
            key = (str(params.get("sessionId")), str(update["toolCallId"]))
            if _names_mcp(update):
                self._announced[key] = "other"
            elif isinstance(update.get("kind"), str):
                self._announced[key] = update["kind"]

    def read_request(self, params: Json, mode: str | None = None) -> PermissionRequest:
        """Read a `session/request_permission`, made in a session that is in this mode."""
        request = read_permission_request(params)
        may_be_mcp = _names_mcp(params) or _names_mcp(params.get("toolCall"))
        may_be_mcp |= bool(self.settings.mcp_servers) and not self.marks_mcp_calls
        if not self.is_network_closed or may_be_mcp or mode == "plan":
            return request
        kind = request.call.kind or self._announced.get((str(params.get("sessionId")), request.call.id))
        return replace(request, stays_inside=self.acts_inside(replace(request.call, kind=kind)))

    def acts_inside(self, call: ToolCall) -> bool:
        """Say whether a call is surely to one of its own tools that read, edit or run commands."""
        return call.kind in self.kinds_inside


def _names_mcp(message: object) -> bool:
    """Say whether the parts that a tool's arguments are not in, such as `_meta`, speak of MCP."""
    if not isinstance(message, dict):
        return False
    return "mcp" in f"{message.get('name')} {message.get('_meta')}".lower()
