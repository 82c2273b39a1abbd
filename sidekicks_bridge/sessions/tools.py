"""How a session comes by the bridge's own tools."""

from typing import Protocol

from sidekicks_bridge.agents.served_tools import ServedTools
from sidekicks_bridge.config.resolved import AgentConfig
from sidekicks_bridge.sessions.keys import SessionKey


class ToolSource(Protocol):
    """Serves tools that act for whichever turn runs in a session."""

    def tools_for(self, key: SessionKey, agent: AgentConfig) -> ServedTools | None:
        """Return None if the agent is not to have them."""
