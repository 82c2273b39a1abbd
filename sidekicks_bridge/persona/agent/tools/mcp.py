"""Offers an MCP server's tools to the model."""

import json
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import Any

from acp import RequestError

from sidekicks_bridge.persona.agent.client_servers import ClientMcpServer, ask_server
from sidekicks_bridge.persona.agent.mcp_connections import McpConnection
from sidekicks_bridge.persona.agent.session_client import Json
from sidekicks_bridge.persona.agent.tools.call import PersonaTool, ToolError, ToolInvocation, tool_name
from sidekicks_bridge.persona.definition import PersonaRole


def mcp_tools(server: McpConnection, role: PersonaRole) -> list[PersonaTool]:
    """Return the server's tools that a role may use. Every call asks: "read-only" is just the server's own claim."""
    offered = ((tool.name, tool.description, tool.input_schema) for tool in server.tools)
    return _permitted(server.spec.name, offered, partial(_call, server), role)


def client_server_tools(server: ClientMcpServer, role: PersonaRole) -> list[PersonaTool]:
    offered = ((tool["name"], tool.get("description"), tool["inputSchema"]) for tool in server.tools)
    return _permitted(server.name, offered, partial(_call_over_acp, server), role)


def _permitted(
    server: str,
    offered: Iterable[tuple[str, str | None, Json]],
    run: Callable[[str, ToolInvocation], Awaitable[str]],
    role: PersonaRole,
) -> list[PersonaTool]:
    tools = []
    for own_name, description, schema in offered:
        full_name = f"mcp_{server}_{own_name}"
        if role.may_use(full_name):
            name, call = tool_name(full_name), partial(run, own_name)
            tools.append(PersonaTool(name, description or "", schema, "other", call, name, validates_input=False))
    return tools


async def _call_over_acp(server: ClientMcpServer, name: str, call: ToolInvocation) -> str:
    await call.require_permission()
    try:
        result = await ask_server(call.session.client, server.id, "tools/call", {"name": name, "arguments": call.args})
    except RequestError as error:
        raise ToolError(f"The MCP server {server.name} failed: {error}") from None
    text = "\n".join(block.get("text", f"({block.get('type')} is left out)") for block in result.get("content", ()))
    if result.get("isError"):
        raise ToolError(text)
    return text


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
