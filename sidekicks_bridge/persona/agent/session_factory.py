"""Makes a session from the parameters of `session/new`, `session/load` or `session/resume`."""

from pathlib import Path

from acp import RequestError
from pydantic import BaseModel, Field

from sidekicks_bridge.config.paths import is_folder, real
from sidekicks_bridge.persona.agent.client_servers import open_client_server
from sidekicks_bridge.persona.agent.context import PersonaContext
from sidekicks_bridge.persona.agent.mcp_connections import (
    McpConnectionPool,
    McpServerSpec,
    spec_of_client_server,
    spec_of_integration,
)
from sidekicks_bridge.persona.agent.session import PersonaSession
from sidekicks_bridge.persona.agent.session_client import AUTH_REQUIRED, INVALID, Json, SessionClient
from sidekicks_bridge.persona.agent.warmup import warm_up
from sidekicks_bridge.persona.prerequisites import why_unusable


class _SystemPromptParam(BaseModel):
    mode: str = "append"
    content: list[Json] = Field(default_factory=list)


class _SessionParams(BaseModel):
    cwd: Path
    extra_folders: list[Path] = Field(default_factory=list, alias="additionalDirectories")
    servers: list[Json] = Field(default_factory=list, alias="mcpServers")
    system_prompt: _SystemPromptParam | None = Field(None, alias="systemPrompt")
    meta: Json | None = Field(None, alias="_meta")

    def scope(self, saved: str) -> str:
        """Return the session's memory scope: the client's, else its saved chat scope, else its folder.

        The saved scope keeps what was said in a chat out of a folder's memory when a later client names no scope.
        """
        match self.meta:
            case {"sidekicks": {"scope": str(scope)}} if scope:
                return f"chat {scope!a}"
        return saved if saved.startswith("chat ") else f"folder {str(real(self.cwd))!a}"


async def open_session(
    client: SessionClient, params: Json, saved: Json, context: PersonaContext, servers: McpConnectionPool
) -> PersonaSession:
    """Open a session. `saved` is what `PersonaSession.save` stored, and empty for a new session."""
    parsed = _SessionParams.model_validate(params)
    if not (parsed.cwd.is_absolute() and is_folder(parsed.cwd)):
        raise RequestError(INVALID, f"cwd is not the absolute path of a folder: {parsed.cwd}")
    session = PersonaSession(client.session, context, client, real(parsed.cwd), parsed.scope(saved.get("scope", "")))
    for folder in parsed.extra_folders:
        if not folder.is_absolute():
            raise RequestError(INVALID, f"additionalDirectories has a path that is not absolute: {folder}")
        session.extra_folders.append(real(folder))
    if given := parsed.system_prompt:
        session.system_prompt = "\n\n".join(str(block.get("text", "")) for block in given.content)
        session.overrides_prompt = given.mode == "override"
    session.restore(saved)
    endpoints = await session.endpoints_for(session.lead_role)
    first = next((endpoint for endpoint in endpoints if not endpoint.problem), None)
    if not first:
        raise RequestError(AUTH_REQUIRED, f"No model can be used: {'; '.join(item.problem for item in endpoints)}")
    await warm_up(first)
    context.clients.model(first)
    session.save()
    over_acp = [server for server in parsed.servers if server.get("type") == "acp"]
    try:
        specs = _mcp_specs(session, [server for server in parsed.servers if server not in over_acp])
        session.client_servers = [await open_client_server(client, server) for server in over_acp]
    except (KeyError, TypeError) as error:
        raise RequestError(INVALID, f"mcpServers has an entry that cannot be read: {error!r}") from None
    session.mcp_connections = [servers.acquire(spec) for spec in specs]
    return session


def _mcp_specs(session: PersonaSession, given: list[Json]) -> list[McpServerSpec]:
    """Return the MCP servers to start for a session.

    An integration that lacks a credential or its program is left out. A client's server replaces one of the same name.
    """
    context = session.context
    place = (session.cwd, session.scope)
    specs = {
        name: spec_of_integration(name, integration, context, *place)
        for name, integration in context.setup.integrations.items()
        if not why_unusable(integration, context.setup)
    }
    specs |= {server["name"]: spec_of_client_server(server, context, *place) for server in given}
    return list(specs.values())
