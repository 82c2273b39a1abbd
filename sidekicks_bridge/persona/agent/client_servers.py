"""MCP servers that the ACP client runs itself. They need no connection of their own, and no MCP SDK."""

from dataclasses import dataclass
from uuid import uuid4

from acp import RequestError

from sidekicks_bridge.persona.agent.session_client import INVALID, Json, SessionClient

_META = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}


@dataclass(frozen=True, slots=True)
class ClientMcpServer:
    """One such server, and the tools that it listed when the session was opened."""

    name: str
    id: str
    tools: list[Json]


async def open_client_server(client: SessionClient, entry: Json) -> ClientMcpServer:
    """`entry` is an item of `mcpServers` of the type `acp`."""
    listing = await ask_server(client, entry["serverId"], "tools/list", {})
    return ClientMcpServer(entry["name"], entry["serverId"], listing["tools"])


async def ask_server(client: SessionClient, server_id: str, method: str, params: Json) -> Json:
    """Return the result of an MCP request, or raise `RequestError`."""
    message = {"serverId": server_id, "requestId": uuid4().hex, "method": method, "params": params | {"_meta": _META}}
    match await client.request("mcp/message", message):
        case {"result": dict(result)}:
            return result
        case {"error": {"message": str(problem)}}:
            raise RequestError(INVALID, problem)
    raise RequestError(INVALID, f"The answer to {method} cannot be read")
