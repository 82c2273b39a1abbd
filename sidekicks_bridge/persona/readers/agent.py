"""LibreFang's `agent.toml`."""

from pathlib import Path

from pydantic import Field

from sidekicks_bridge.persona.definition import Persona
from sidekicks_bridge.persona.parts.files import Shape, Table, refuse, shaped
from sidekicks_bridge.persona.parts.registry import Registry
from sidekicks_bridge.persona.readers.common import folder_id, ignored, labelled
from sidekicks_bridge.persona.readers.roles import Manifest, Routing, named


class _Metadata(Shape):
    routing: Routing = Routing()


class AgentFile(Manifest):
    version: str = ""
    author: str = ""
    tags: list[str] = Field(default_factory=list)
    metadata: _Metadata = _Metadata()
    allowed_plugins: list[str] = Field(default_factory=list)


def read_agent(path: Path, data: Table, parts: Registry) -> Persona:
    file = shaped(AgentFile, data, path)
    if not file.model.system_prompt.strip():
        refuse(path, ("model", "system_prompt"), "is missing. Add it")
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
        about=labelled(author=file.author, version=file.version, tags=file.tags),
        plugins=named(file.allowed_plugins),
        unused=[*file.unused(), *ignored(file.unknown())],
    )
