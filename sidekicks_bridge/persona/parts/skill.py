"""A LibreFang skill: `skill.toml`, or `SKILL.md`."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from sidekicks_bridge.persona.parts.files import (
    LenientModel,
    Table,
    has_other_files,
    raise_problem,
    read_markdown,
    read_table,
    script_in_folder,
    validate_as,
)


@dataclass(frozen=True, slots=True)
class Skill:
    """A prompt template or a script, which a persona offers as a tool and as a slash command."""

    name: str
    description: str
    runtime: str = "promptonly"
    template: str = ""
    entry: Path | None = None
    schema: Table = field(default_factory=lambda: {"type": "object", "properties": {}})
    """The JSON Schema of its input."""
    unknown: tuple[str, ...] = ()
    folder: Path | None = None
    """Its folder, if it is a prompt and has further files there that the prompt may refer to."""

    def filled(self, values: Table) -> Table:
        """Return the input values, with the defaults for those that are missing."""
        return {name: item["default"] for name, item in self.schema["properties"].items() if "default" in item} | values

    def render(self, values: Table) -> str:
        """Fill in the template. Braces that name no input stay, and a value is never read as a template."""
        inputs = self.schema["properties"]
        values = self.filled(values)
        return re.sub(
            r"\{\{\s*([\w-]+)\s*\}\}",
            lambda found: str(values.get(found[1], "")) if found[1] in inputs else found[0],
            self.template,
        )


class _SkillInfo(LenientModel):
    name: str = ""
    description: str = ""
    version: Any = None
    author: Any = None
    tags: Any = None


class _SkillRuntime(LenientModel):
    type: Literal["promptonly", "prompt_only", "python", "node", "shell"] = "promptonly"
    entry: str = ""


class _SkillInput(LenientModel):
    type: Literal["string", "number", "integer", "boolean", "array", "object"] = "string"
    description: str = ""
    required: bool = False
    enum: list[Any] | None = None
    default: Any = None


class _SkillPrompt(LenientModel):
    template: str = ""


class _SkillManifest(LenientModel):
    skill: _SkillInfo
    runtime: _SkillRuntime = _SkillRuntime()
    input: dict[str, _SkillInput] = Field(default_factory=dict)
    prompt: _SkillPrompt = _SkillPrompt()


def read_skill(folder: Path) -> Skill:
    """Read the skill in a folder. If that has both files, `skill.toml` says how it runs."""
    skill = _read_manifest(folder) if (folder / "skill.toml").exists() else _read_markdown_skill(folder)
    if not skill.entry and has_other_files(folder, "skill.toml", "SKILL.md"):
        return replace(skill, folder=folder)
    return skill


def _read_markdown_skill(folder: Path) -> Skill:
    page = folder / "SKILL.md"
    head, body = read_markdown(page)
    about = validate_as(_SkillInfo, head, page)
    return Skill(about.name or folder.name, about.description, template=body, unknown=tuple(about.unknown_keys()))


def _read_manifest(folder: Path) -> Skill:
    path = folder / "skill.toml"
    manifest = validate_as(_SkillManifest, read_table(path), path)
    runtime = manifest.runtime.type.replace("_", "")
    template = manifest.prompt.template
    entry = None
    if runtime == "promptonly":
        template = template or _markdown_template(folder)
        if not template:
            raise_problem(path, ("prompt", "template"), "is missing. Add it")
    else:
        if not manifest.runtime.entry:
            raise_problem(path, ("runtime", "entry"), "is missing. Name the script")
        entry = script_in_folder(path, ("runtime", "entry"), manifest.runtime.entry)
    name = manifest.skill.name or folder.name
    schema = _input_schema(manifest.input)
    return Skill(name, manifest.skill.description, runtime, template, entry, schema, tuple(manifest.unknown_keys()))


def _markdown_template(folder: Path) -> str:
    pages = filter(Path.exists, (folder / "SKILL.md", folder / "prompt_context.md"))
    return next((read_markdown(page)[1] for page in pages), "")


def _input_schema(inputs: dict[str, _SkillInput]) -> Table:
    keywords = {"type", "description", "enum", "default"}
    return {
        "type": "object",
        "properties": {
            name: item.model_dump(mode="json", include=keywords, exclude_none=True) for name, item in inputs.items()
        },
        "required": [name for name, item in inputs.items() if item.required],
        "additionalProperties": False,
    }
