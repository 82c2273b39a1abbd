"""Reads Shell:B's `agent.json`. Like the app's own importer, it needs only a name and a prompt."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from sidekicks_bridge.persona.definition import ModelPreference, Persona, PersonaRole
from sidekicks_bridge.persona.parts.files import LenientModel, Table, Temperature, validate_as
from sidekicks_bridge.persona.parts.registry import PersonaRegistry
from sidekicks_bridge.persona.providers import OLLAMA
from sidekicks_bridge.persona.readers.common import about_fields, emoji, folder_id, ignored_keys_note, unless_default
from sidekicks_bridge.persona.tool_ids import map_tool_ids, unsupported_tool_ids


class _ShellBAgentFile(LenientModel):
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


def read_shellb(path: Path, data: Table, parts: PersonaRegistry) -> Persona:
    file = validate_as(_ShellBAgentFile, data, path)
    name = file.id or folder_id(path)
    model = unless_default(file.model)
    role = PersonaRole(
        name,
        file.prompt,
        file.description,
        models=[ModelPreference(OLLAMA if model else "", model)],
        temperature=file.temperature,
        effort=file.effort,
        tools=map_tool_ids(file.tools),
        unsupported_tools=unsupported_tool_ids(file.tools),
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
        about=about_fields(
            author=file.author, licence=file.license, version=file.version, tags=file.tags, homepage=file.homepage
        ),
        needs=file.needs,
        unused=[
            *(["color: chat shows no avatar gradient"] if file.color else []),
            *ignored_keys_note(file.unknown_keys()),
        ],
    )
