"""The interface through which the bridge treats one agent differently from the others."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from sidekicks_bridge.agents.updates import Json, PermissionRequest, read_permission_request
from sidekicks_bridge.config.resolved import AgentConfig
from sidekicks_bridge.runtimes.runtime import Runtime

if TYPE_CHECKING:  # `check` uses this module, and must not load the ACP SDK.
    from sidekicks_bridge.agents.session import AgentSession


class AgentQuirks:
    """What one process of an agent needs beyond ACP: here nothing. A subclass overrides what its agent needs.

    A method may raise `UserFacingError`, to refuse an agent that it cannot make ask.
    """

    sends_instructions = False
    """Whether `set_up` gives the agent its `instructions`."""
    restarts_cost = False
    """Whether the cost that it reports begins at 0 again in a reopened session."""

    def __init__(self, agent: AgentConfig, runtime: Runtime) -> None:
        self.settings = agent.settings
        self.runtime = runtime
        self.must_ask = not agent.settings.bypass_permissions
        self.confinement = runtime.variables.get("SIDEKICKS_CONFINEMENT", "")
        self.ignores_own_rules = self.must_ask and bool(self.confinement)
        """Whether its allow lists and hooks must have no effect. Without confinement, they are the operator's."""
        self.can_nest_sandbox = self.confinement in ("", "bubblewrap")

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

    async def session_params(self, cwd: Path, extra_folders: Sequence[Path]) -> Json:
        """Return additions to the request that begins, loads or resumes a session."""
        return {}

    async def set_up(self, session: "AgentSession") -> None:
        """Prepare a session, once after each new, load or resume."""

    def read_request(self, params: Json) -> PermissionRequest:
        """Read a `session/request_permission`."""
        return read_permission_request(params)
