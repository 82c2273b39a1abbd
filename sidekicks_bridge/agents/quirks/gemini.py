"""What is known of Gemini CLI, and of Qwen Code, which began as a fork of it."""

from sidekicks_bridge.agents.quirks.base import AgentQuirks


class GeminiQuirks(AgentQuirks):
    """Makes Gemini ask before a `fetch` even when autonomous: its provider may load the page, past the proxy."""

    marks_mcp_calls = True
