"""The tools that the bridge serves to agents over MCP: the room's history, its notes, and routines."""
