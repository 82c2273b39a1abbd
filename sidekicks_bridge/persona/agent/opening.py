"""Makes a session from the parameters of `session/new`, `session/load` or `session/resume`."""

from pathlib import Path

from acp import RequestError
from pydantic import BaseModel, Field

from sidekicks_bridge.config.paths import is_folder, real
from sidekicks_bridge.persona.agent.link import AUTH_REQUIRED, INVALID, Json, Link
from sidekicks_bridge.persona.agent.rehearsal import rehearse
from sidekicks_bridge.persona.agent.servers import Servers, Spec, of_client, of_integration
from sidekicks_bridge.persona.agent.session import Session
from sidekicks_bridge.persona.agent.shared import Shared
from sidekicks_bridge.persona.gaps import why_unusable


class _SystemPrompt(BaseModel):
    mode: str = "append"
    content: list[Json] = Field(default_factory=list)


class _Opening(BaseModel):
    cwd: Path
    servers: list[Json] = Field(default_factory=list, alias="mcpServers")
    system_prompt: _SystemPrompt | None = Field(None, alias="systemPrompt")
    meta: Json | None = Field(None, alias="_meta")

    def scope(self, saved: str) -> str:
        """What was said in a chat does not reach a folder's memory because a later client names no scope."""
        match self.meta:
            case {"sidekicks": {"scope": str(scope)}} if scope:
                return f"chat {scope!a}"
        return saved if saved.startswith("chat ") else f"folder {str(real(self.cwd))!a}"


async def open_session(link: Link, params: Json, facts: Json, shared: Shared, servers: Servers) -> Session:
    """`facts` are those that were saved, if any."""
    opening = _Opening.model_validate(params)
    if not (opening.cwd.is_absolute() and is_folder(opening.cwd)):
        raise RequestError(INVALID, f"cwd is not the absolute path of a folder: {opening.cwd}")
    session = Session(link.session, shared, link, real(opening.cwd), opening.scope(facts.get("scope", "")))
    if given := opening.system_prompt:
        session.system_prompt = "\n\n".join(str(block.get("text", "")) for block in given.content)
        session.overrides_prompt = given.mode == "override"
    session.restore(facts)
    chain = await session.chain(session.lead)
    if not (first := next((endpoint for endpoint in chain if not endpoint.problem), None)):
        raise RequestError(AUTH_REQUIRED, f"No model can be used: {'; '.join(item.problem for item in chain)}")
    await rehearse(first)
    shared.clients.model(first)
    session.save()
    session.servers = [servers.take(spec) for spec in _specs(session, opening)]
    return session


def _specs(session: Session, opening: _Opening) -> list[Spec]:
    """An integration that lacks a credential or its program is not started. A client's server replaces its namesake."""
    shared, place = session.shared, (session.cwd, session.scope)
    specs = {
        name: of_integration(name, integration, shared, *place)
        for name, integration in shared.setup.integrations.items()
        if not why_unusable(integration, shared.setup)
    }
    try:
        specs |= {server["name"]: of_client(server, shared, *place) for server in opening.servers}
    except (KeyError, TypeError) as error:
        raise RequestError(INVALID, f"mcpServers has an entry that cannot be read: {error!r}") from None
    return list(specs.values())
