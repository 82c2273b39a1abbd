"""Shell:B's `agent.json`. Like the app's own importer, it needs only a name and a prompt."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from sidekicks_bridge.persona.definition import Persona, Role, Wish
from sidekicks_bridge.persona.parts.files import Shape, Table, Temperature, shaped
from sidekicks_bridge.persona.parts.registry import Registry
from sidekicks_bridge.persona.providers import OLLAMA
from sidekicks_bridge.persona.readers.common import emoji, folder_id, given, ignored, labelled
from sidekicks_bridge.persona.tool_ids import lacking, mapped


class _Agent(Shape):
    id: str = ""
    name: Annotated[str, Field(min_length=1)]
    title: str = ""
    avatar: str = ""
    color: Any = None
    description: str = ""
    prompt: Annotated[str, Field(alias="systemPrompt", min_length=1)]
    model: str = "default"
    needs: list[Literal["tools", "vision", "thinking"]] = Field(default_factory=list)
    temperature: Temperature = 0.6
    effort: Literal["off", "low", "medium", "high"] = "medium"
    tools: list[str] = Field(default_factory=list)
    author: str = ""
    license: str = ""
    version: str = "1.0"
    tags: list[str] = Field(default_factory=list)
    homepage: str = ""


def read_shellb(path: Path, data: Table, parts: Registry) -> Persona:
    file = shaped(_Agent, data, path)
    name, model = file.id or folder_id(path), given(file.model)
    role = Role(
        name,
        file.prompt,
        file.description,
        models=[Wish(model and OLLAMA, model)],
        temperature=file.temperature,
        effort=file.effort,
        tools=mapped(file.tools),
        lacking=lacking(file.tools),
    )
    return Persona(
        name,
        "shellb",
        path,
        file.name,
        [role],
        parts,
        subtitle=file.title,
        description=file.description,
        icon=emoji(file.avatar),
        about=labelled(
            author=file.author, licence=file.license, version=file.version, tags=file.tags, homepage=file.homepage
        ),
        needs=file.needs,
        unused=[*(["color: chat shows no avatar gradient"] if file.color else []), *ignored(file.unknown())],
    )
