"""What is known of the bridge's own `sidekicks-agent`."""

from sidekicks_bridge.agents.quirks.base import AgentQuirks


class PersonaQuirks(AgentQuirks):
    """Its MCP calls have the kind `other`, and it fetches pages through the proxy."""

    marks_mcp_calls = True
    kinds_inside = AgentQuirks.kinds_inside | {"fetch"}
