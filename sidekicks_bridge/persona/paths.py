"""Tells the bridge which files `sidekicks-agent` will read, so that a confined persona can be given those alone."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from cyclopts import App, CycloptsError, Parameter

from sidekicks_bridge.config.paths import exists, is_folder, locate, real
from sidekicks_bridge.config.problems import ConfigError
from sidekicks_bridge.persona.options import PersonaOptions
from sidekicks_bridge.persona.parts.files import glob_visible
from sidekicks_bridge.persona.parts.forge_yaml import read_forge, workflow_file
from sidekicks_bridge.persona.parts.registry import AGENT_FOLDERS
from sidekicks_bridge.persona.readers import PERSONA_FILES, FoundPersonas, find


def paths_read(args: Sequence[str], cwd: Path, home: Path) -> list[Path]:
    """Return the existing files and folders that `sidekicks-agent ARGS` reads when it is started in `cwd`.

    `home` is what `~` stands for. A persona may lie directly in a home folder, so the folder around a file is never
    returned, only a skill's, a plugin's, a hand's or the one that `--registry` names. A registry may be a stranger's,
    so a link that leads out of it is left out. Broken files are included, so that the program can say what is wrong.
    """
    parsed = parse_arguments(expand_home(args, home))
    if parsed is None:
        return []
    path, options = parsed
    found = find(path, options.registry, cwd)
    paths = [*_persona_paths(locate(path, cwd), found), *_registry_paths(found, options)]
    if options.registry:
        paths.append(locate(options.registry, cwd))
    for workflow in filter(None, [options.forge, *(persona.forge for persona in found.personas)]):
        paths += _forge_paths(locate(workflow, cwd))
    existing = {locate(path, cwd) for path in paths if exists(path)}
    return sorted(path for path in existing if existing.isdisjoint(path.parents))


def expand_home(args: Sequence[str], home: Path) -> list[str]:
    """Return the arguments with a leading `~/` replaced by `home`, for a program that is given another HOME."""
    return [str(home / arg[2:]) if arg.startswith("~/") else arg for arg in args]


def parse_arguments(args: Sequence[str]) -> tuple[Path, PersonaOptions] | None:
    """Return the persona's path and the options, or None if the program would not serve with these arguments."""
    app = App(help_flags=(), version_flags=(), default_parameter=Parameter(negative=()))

    @app.default
    def arguments(path: Path, /, *, options: Annotated[PersonaOptions | None, Parameter(name="*")] = None) -> None:
        pass

    try:
        given = app.parse_args(list(args), print_error=False, exit_on_error=False)[1].arguments
    except CycloptsError:
        return None
    return given["path"], given.get("options") or PersonaOptions()


def _persona_paths(named: Path, found: FoundPersonas) -> Iterator[Path]:
    """Yield the persona's own file, and a hand's Markdown files or its folder."""
    paths = [file for file in found.files if not is_folder(file)]
    if named in paths:
        yield named
    for file in found.files:
        paths += glob_visible(file.parent, "SKILL.md", "SKILL-*.md")
    paths += [role.skill_folder for persona in found.personas for role in persona.roles if role.skill_folder]
    yield from _staying_in(named if is_folder(named) else named.parent, paths)


def _registry_paths(found: FoundPersonas, options: PersonaOptions) -> list[Path]:
    """Return the providers, the parts that are named, and the other agents if they are inherited from or asked."""
    registry = found.registry
    if registry.root is None:
        return []
    paths = registry.glob("providers/*.toml", "aliases.toml")
    needs_other_agents = not found.personas  # A broken hand's error depends on its base.
    for persona in found.personas:
        paths += registry.skills.paths_of([*persona.skills, *options.skill])
        paths += registry.plugins.paths_of([*persona.plugins, *options.plugin])
        paths += registry.integrations.paths_of([*persona.integrations, *options.integration])
        can_delegate = bool(persona.roles[0].tools & {"agent_send", "agent_list"})
        needs_other_agents |= persona.kind == "hand" or can_delegate
    if needs_other_agents:
        paths += registry.glob(*(f"{folder}/*/{name}" for folder in AGENT_FOLDERS for name in PERSONA_FILES))
    return _staying_in(registry.root, paths)


def _forge_paths(named: Path) -> Iterator[Path]:
    """Yield a workflow's file, commands and templates. `.forge` may also hold Forge's own keys, so it is left out."""
    workflow = workflow_file(named)
    paths = [] if is_folder(workflow) else [workflow]
    if named in paths:
        yield named
    with suppress(ConfigError):
        paths += read_forge(workflow).files
    yield from _staying_in(workflow.parent, paths)


def _staying_in(folder: Path, paths: Iterable[Path]) -> list[Path]:
    return [path for path in paths if real(path).is_relative_to(real(folder))]
