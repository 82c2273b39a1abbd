"""A Forge workflow: `forge.yaml`, with the commands and templates beside it."""

import glob
import re
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

from pydantic import AliasChoices, Field

from sidekicks_bridge.config.paths import exists, is_folder
from sidekicks_bridge.config.problems import ConfigError, ConfigProblem
from sidekicks_bridge.config.text import MAX_BYTES
from sidekicks_bridge.persona.parts.files import (
    Count,
    LenientModel,
    Temperature,
    glob_visible,
    raise_problem,
    read_lines,
    read_markdown,
    read_table,
    validate_as,
)

WORKFLOW_NAMES = ("forge.yaml", "forge.yml", ".forge.toml", ".forge")
"""The last is a folder: it is all there is in a project that has commands but no workflow file."""

_PARTIAL = re.compile(r"\{\{~?>\s*([^\s{}~]+)\s*~?\}\}")
_MAX_TEMPLATES = 200


class WorkflowCommand(LenientModel):
    """A slash command that stands for a prompt."""

    name: Annotated[str, Field(min_length=1)]
    description: str = ""
    prompt: Annotated[str, Field(validation_alias=AliasChoices("prompt", "value"))] = ""


class CompactionRule(LenientModel):
    """A workflow's `compact` table: when old messages are replaced by a summary, and how many."""

    eviction_window: Annotated[float, Field(ge=0, le=1, strict=True)] = 0
    retention_window: Count = 0
    max_tokens: Count | None = None
    message_threshold: Count | None = None
    token_threshold: Count | None = None
    turn_threshold: Count | None = None
    on_turn_end: bool = False
    model: str = ""
    summary_tag: str = ""


class WorkflowFile(LenientModel):
    """The content of `forge.yaml`."""

    commands: list[WorkflowCommand] = Field(default_factory=list)
    compact: CompactionRule | None = None
    custom_rules: str = ""
    templates: str = ""
    temperature: Temperature | None = None
    top_p: Annotated[float, Field(ge=0, le=1, strict=True)] | None = None
    top_k: Annotated[Count, Field(ge=1, le=1000)] | None = None
    max_tokens: Annotated[Count, Field(ge=1, le=100_000)] | None = None
    tool_supported: bool = True
    max_requests_per_turn: Count | None = None
    max_tool_failure_per_turn: Count | None = None
    updates: Any = None


@dataclass(frozen=True, slots=True)
class WorkflowProject:
    """A workflow with its commands and templates. The default instance changes nothing about a persona."""

    path: Path | None = None
    workflow: WorkflowFile = field(default_factory=WorkflowFile)
    commands: dict[str, WorkflowCommand] = field(default_factory=dict)
    templates: dict[str, str] = field(default_factory=dict)
    """By file name, with and without its suffix."""
    problems: list[ConfigProblem] = field(default_factory=list)
    """Problems of command and template files, which leave the rest usable."""
    files: list[Path] = field(default_factory=list)
    """The command and template files."""

    def expand(self, text: str) -> str:
        """Replace each `{{> name}}` with its template. A template that includes itself ends at a depth of 8."""
        room = MAX_BYTES

        def include(found: re.Match[str]) -> str:
            nonlocal room
            template = self.templates.get(found[1], found[0])
            room -= len(template)
            return template if room >= 0 else found[0]

        for _ in range(8):
            text = _PARTIAL.sub(include, text)
        return text

    def missing_templates(self, text: str) -> list[str]:
        return _PARTIAL.findall(self.expand(text))


def workflow_in(folder: Path) -> Path | None:
    folder = folder.parent if folder.name == ".forge" else folder
    return next(filter(exists, (folder / name for name in WORKFLOW_NAMES)), None)


def workflow_file(path: Path) -> Path:
    """Return the workflow that a path stands for: its own file, or its project's folder."""
    if is_folder(path):
        return workflow_in(path) or path
    return path


def read_forge(path: Path) -> WorkflowProject:
    """Read a workflow, given by its file or its project's folder, with its commands and templates."""
    path = workflow_file(path)
    workflow = validate_as(WorkflowFile, {} if path.name == ".forge" else read_table(path), path)
    commands = {_command_name(command.name): command for command in workflow.commands}
    command_files = glob_visible(path.parent / ".forge" / "commands", "*.md")
    template_files = _template_files(path, workflow.templates)
    forge = WorkflowProject(path, workflow, commands, files=[*command_files, *template_files])
    for file in command_files:
        try:
            head, body = read_markdown(file, path.parent)
            command = validate_as(WorkflowCommand, {"name": file.stem} | head | {"prompt": body}, file)
            forge.commands[_command_name(command.name)] = command
        except ConfigError as error:
            forge.problems.extend(error.problems)
    for file in template_files:
        try:
            forge.templates[file.name] = forge.templates[file.stem] = read_lines(file).strip()
        except ConfigError as error:
            forge.problems.extend(error.problems)
    return forge


def _template_files(path: Path, pattern: str) -> list[Path]:
    """Return the files that the `templates` pattern matches.

    A workflow comes with a repository, so its pattern must not bring files from outside that into a prompt.
    """
    if not pattern:
        return []
    folder = path.parent
    if (folder / pattern).is_dir():
        pattern = f"{pattern}/*"
    names = glob.iglob(pattern, root_dir=folder, recursive=True)  # noqa: PTH207
    files = sorted(islice(filter(Path.is_file, (folder / name for name in names)), _MAX_TEMPLATES + 1))
    if len(files) > _MAX_TEMPLATES:
        raise_problem(path, ("templates",), f"matches more than {_MAX_TEMPLATES} files. Narrow the pattern")
    if not all(file.resolve().is_relative_to(folder.resolve()) for file in files):
        raise_problem(path, ("templates",), "leads out of this file's folder. Keep the templates inside it")
    return files


def _command_name(name: str) -> str:
    return "-".join(name.removeprefix("/").split())
