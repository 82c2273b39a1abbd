"""The interface through which the bridge treats one agent differently from the others."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from sidekicks_bridge.config.resolved import AgentConfig

if TYPE_CHECKING:  # `check` uses this module, and must not load the ACP SDK.
    from sidekicks_bridge.agents.session import AgentSession


class AgentQuirks:
    """The behaviour of an agent that needs nothing special. A subclass overrides what its agent needs."""

    sends_instructions = False
    """Whether `set_up` gives the agent its `instructions`."""

    def __init__(self, agent: AgentConfig, variables: Mapping[str, str]) -> None:
        self.settings = agent.settings
        self.variables = variables
        """Those that the operator gives the agent."""

    def asking_variables(self) -> dict[str, str]:
        """Return variables that make the agent ask, where their values cannot be written in the catalog."""
        return {}

    def find_bypass(self, variables: Mapping[str, str]) -> str | None:
        """Return the name of a variable that would let the agent act without asking."""
        return None

    async def set_up(self, session: "AgentSession") -> None:
        """Prepare a session, once after each new, load or resume."""
