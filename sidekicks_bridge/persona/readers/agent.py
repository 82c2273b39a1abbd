"""Reads LibreFang's `agent.toml`."""

from pathlib import Path

from pydantic import Field

from sidekicks_bridge.persona.definition import Persona
from sidekicks_bridge.persona.parts.files import LenientModel, Table, raise_problem, validate_as
from sidekicks_bridge.persona.parts.registry import PersonaRegistry
from sidekicks_bridge.persona.readers.common import about_fields, folder_id, ignored_keys_note
from sidekicks_bridge.persona.readers.roles import RoleManifest, RoutingAliases, named_parts


class _AgentMetadata(LenientModel):
    routing: RoutingAliases = RoutingAliases()


class LibreFangAgentFile(RoleManifest):
    """The content of `agent.toml`."""

    version: str = ""
    author: str = ""
    tags: list[str] = Field(default_factory=list)
    metadata: _AgentMetadata = _AgentMetadata()
    allowed_plugins: list[str] = Field(default_factory=list)


def read_agent(path: Path, data: Table, parts: PersonaRegistry) -> Persona:
    file = validate_as(LibreFangAgentFile, data, path)
    if not file.model.system_prompt.strip():
        raise_problem(path, ("model", "system_prompt"), "is missing. Add it")
    name = file.name or folder_id(path)
    return Persona(
        name,
        "agent",
        path,
        name.replace("-", " ").title() if name.islower() else name,
        [file.role(name)],
        parts,
        description=file.description,
        aliases=file.metadata.routing.aliases,
        weak_aliases=file.metadata.routing.weak_aliases,
        about=about_fields(author=file.author, version=file.version, tags=file.tags),
        plugins=named_parts(file.allowed_plugins),
        unused=[*file.unused(), *ignored_keys_note(file.unknown_keys())],
    )
