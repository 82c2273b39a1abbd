"""Offers an MCP server's tools to the model."""

import json
from functools import partial
from typing import Any

from sidekicks_bridge.persona.agent.mcp_connections import McpConnection
from sidekicks_bridge.persona.agent.tools.call import PersonaTool, ToolError, ToolInvocation, tool_name
from sidekicks_bridge.persona.definition import PersonaRole


def mcp_tools(server: McpConnection, role: PersonaRole) -> list[PersonaTool]:
    """Return the server's tools that a role may use. Every call asks: "read-only" is just the server's own claim."""
    tools = []
    for tool in server.tools:
        full_name = f"mcp_{server.spec.name}_{tool.name}"
        if role.may_use(full_name):
            name = tool_name(full_name)
            description = tool.description or ""
            run = partial(_call, server, tool.name)
            tools.append(PersonaTool(name, description, tool.input_schema, "other", run, name, validates_input=False))
    return tools


async def _call(server: McpConnection, name: str, call: ToolInvocation) -> str:
    await call.require_permission()
    try:
        result = await server.call(name, call.args)
    except Exception as error:  # The SDK passes on whatever its transports raise.
        raise ToolError(f"The MCP server {server.spec.name} failed: {error}") from None
    text = "\n".join(map(_text, result.content))
    if not text and result.structured_content is not None:
        text = json.dumps(result.structured_content, ensure_ascii=False)
    if result.is_error:
        raise ToolError(text)
    return text


def _text(block: Any) -> str:
    holder = getattr(block, "resource", block)
    return str(getattr(holder, "text", None) or getattr(holder, "uri", None) or f"({block.type} is left out)")
