"""Finds the personas at a path. Imports no SDK, and runs nothing that a file names."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from sidekicks_bridge.config.paths import exists, is_folder, locate
from sidekicks_bridge.config.problems import ConfigError, ConfigProblem
from sidekicks_bridge.persona.definition import Persona
from sidekicks_bridge.persona.parts.files import glob_visible, raise_problem, read_table
from sidekicks_bridge.persona.parts.forge_yaml import WORKFLOW_NAMES, read_forge, workflow_in
from sidekicks_bridge.persona.parts.registry import AGENT_FOLDERS, PersonaRegistry
from sidekicks_bridge.persona.readers.agent import read_agent
from sidekicks_bridge.persona.readers.assistant import NAME, assistant
from sidekicks_bridge.persona.readers.librefang_hand import read_hand
from sidekicks_bridge.persona.readers.shellb_agent import read_shellb

__all__ = ["PERSONA_FILES", "FoundPersonas", "Persona", "find"]

PERSONA_FILES = ("HAND.toml", "agent.toml", "agent.json")
_GROUPS = (*AGENT_FOLDERS, "hands")
_NO_PERSONA = "holds no persona. Give agent.json, agent.toml, HAND.toml or forge.yaml, its folder, or a registry"


@dataclass(slots=True)
class FoundPersonas:
    """The personas at a path, with the problems of the files that could not be read."""

    personas: list[Persona] = field(default_factory=list)
    problems: list[ConfigProblem] = field(default_factory=list)
    """A broken file does not hide the good ones beside it."""
    files: list[Path] = field(default_factory=list)
    """The personas' files, the broken ones included."""
    registry: PersonaRegistry = field(default_factory=lambda: PersonaRegistry(None))
    is_collection: bool = False
    """Whether the path is a registry or another folder of personas, and not one persona."""


def find(path: Path, registry: Path | None = None, cwd: Path | None = None) -> FoundPersonas:
    """Read the personas at `path`: a persona's file or folder, a registry, or `assistant`.

    Without `registry`, a persona's registry is the one that it lies in. Relative paths start from `cwd`.
    """
    cwd = cwd or Path.cwd()
    if registry and not is_folder(cwd / registry):
        problem = ConfigProblem(registry, None, (), "is not a folder. Give the registry's top folder")
        return FoundPersonas(problems=[problem])
    root = locate(registry, cwd) if registry else None
    place = locate(path, cwd)
    files, is_collection = _persona_files(place)
    is_built_in = path == Path(NAME) and not (files and is_folder(place))
    if is_built_in:
        parts = PersonaRegistry(root)
        return FoundPersonas([assistant(parts)], registry=parts)
    if root is None:
        root = _registry_of(files[0]) if files else place
    parts = PersonaRegistry(root)
    found = FoundPersonas(files=files, registry=parts, is_collection=is_collection)
    for file in files:
        try:
            found.personas.append(_read(file, parts))
        except ConfigError as error:
            found.problems += error.problems
    if is_collection:
        found.problems += parts.problems()
    has_parts = registry is None and parts.glob("providers", "integrations", "mcp", "skills", "plugins")
    if not files and not has_parts:
        found.problems.append(ConfigProblem(place, None, (), _NO_PERSONA))
    found.problems = list(dict.fromkeys(found.problems))
    return found


def _persona_files(place: Path) -> tuple[list[Path], bool]:
    """Return the personas' files, and whether the place is a collection of personas."""
    if not is_folder(place):
        return [place], False
    if own := [place / name for name in PERSONA_FILES if exists(place / name)]:
        return own[:1], False
    if many := _collect(place, *(f"{group}/*" for group in AGENT_FOLDERS)) + _collect(place, "hands/*"):
        return many, True
    if forge := workflow_in(place):
        return [forge], False
    return _collect(place, "*"), True


def _collect(place: Path, *folders: str) -> list[Path]:
    """Return one persona file for each folder name: the first that matches."""
    files: dict[str, Path] = {}
    for file in glob_visible(place, *(f"{folder}/{name}" for folder in folders for name in PERSONA_FILES)):
        files.setdefault(file.parent.name, file)
    return list(files.values())


def _registry_of(file: Path) -> Path | None:
    group = file.parent.parent
    return group.parent if group.name in _GROUPS else None


def _read(file: Path, parts: PersonaRegistry) -> Persona:
    suffix = file.suffix.lower()
    if suffix in (".yaml", ".yml") or file.name in WORKFLOW_NAMES:
        read_forge(file)
        return replace(assistant(parts), id="forge", title="Forge", path=file, forge=file)
    if suffix not in (".json", ".toml") and exists(file):
        raise_problem(file, (), _NO_PERSONA)
    data = read_table(file)
    if suffix == ".json":
        return read_shellb(file, data, parts)
    is_hand = file.stem.lower() == "hand" or "agent" in data or "agents" in data
    return (read_hand if is_hand else read_agent)(file, data, parts)
