"""A LibreFang registry's folders. Each file is read when it is first asked for."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import Field

from sidekicks_bridge.config.problems import ConfigError, ConfigProblem
from sidekicks_bridge.persona.parts.files import LenientModel, glob_visible, read_table, validate_as
from sidekicks_bridge.persona.parts.integration import Integration, read_integration
from sidekicks_bridge.persona.parts.plugin import Plugin, read_plugin
from sidekicks_bridge.persona.parts.skill import Skill, read_skill
from sidekicks_bridge.persona.providers import BUILT_IN, KEY_VARIABLES, OWN_KEY, ProviderCatalog

T = TypeVar("T")
AGENT_FOLDERS = ("agent-types", "agents")
"""Of two agents with one name, the first folder's counts."""


@dataclass
class PartLoader(Generic[T]):
    """Reads and caches a registry's parts of one kind, such as its skills."""

    paths: dict[str, Path]
    read: Callable[[Path], T]
    name_of: Callable[[T], str]
    broken: dict[str, tuple[ConfigProblem, ...]] = field(default_factory=dict)
    _read: dict[str, T] = field(default_factory=dict)

    def get(self, name: str) -> T | None:
        """Return a part by the name of its file or folder, else by the name that it gives itself."""
        if name not in self.paths:
            return next((part for part in self.all() if self.name_of(part) == name), None)
        if name not in self._read and name not in self.broken:
            try:
                self._read[name] = self.read(self.paths[name])
            except ConfigError as error:
                self.broken[name] = error.problems
        return self._read.get(name)

    def all(self) -> list[T]:
        return [part for name in self.paths if (part := self.get(name)) is not None]

    def paths_of(self, names: Iterable[str]) -> list[Path]:
        """Return the file or folder of each of these parts that exists, also if it is broken."""
        paths = []
        for name in names:
            if name in self.paths:
                paths.append(self.paths[name])
            elif part := self.get(name):
                paths += [self.paths[key] for key, other in self._read.items() if other is part]
        return paths

    def problems(self, names: Iterable[str]) -> list[ConfigProblem]:
        return [problem for name in names if self.get(name) is None for problem in self.broken.get(name, ())]


class _ModelAliasesFile(LenientModel):
    aliases: dict[str, str] = Field(default_factory=dict)


class PersonaRegistry:
    """The providers, integrations, skills and plugins of one registry folder."""

    def __init__(self, root: Path | None) -> None:
        """Without a root, the registry is empty."""
        self.root = root
        self.providers: PartLoader[ProviderCatalog] = PartLoader(
            self._files("providers/*.toml"),
            lambda path: validate_as(ProviderCatalog, read_table(path), path),
            lambda part: part.provider.id,
        )
        self.integrations: PartLoader[Integration] = PartLoader(
            self._files("integrations/*.toml", "mcp/*.toml") | self._by_folder("mcp/*/MCP.toml"),
            read_integration,
            lambda part: part.id,
        )
        self.skills: PartLoader[Skill] = PartLoader(
            self._folders("skills/*/skill.toml", "skills/*/SKILL.md"), read_skill, lambda part: part.name
        )
        self.plugins: PartLoader[Plugin] = PartLoader(
            self._folders("plugins/*/plugin.toml"), read_plugin, lambda part: part.manifest.name
        )
        self._aliases: PartLoader[_ModelAliasesFile] = PartLoader(
            self._files("aliases.toml"), lambda path: validate_as(_ModelAliasesFile, read_table(path), path), str
        )

    @cached_property
    def aliases(self) -> dict[str, str]:
        return {name.lower(): model for file in self._aliases.all() for name, model in file.aliases.items()}

    def catalog(self, provider: str) -> ProviderCatalog | None:
        """Return a provider from the registry, else the built-in one.

        A broken file is not replaced by the built-in provider: it may have named a private endpoint.
        """
        found = self.providers.get(provider)
        if found or provider in self.providers.broken:
            return found
        return BUILT_IN.get(provider)

    def key_variable(self, catalog: ProviderCatalog, requested: str) -> str:
        """Return the variable of a provider's key. A persona may request its own, but not another provider's."""
        if not requested:
            return catalog.provider.api_key_env
        reserved = {OWN_KEY, *KEY_VARIABLES.values(), *(other.provider.api_key_env for other in self.providers.all())}
        return catalog.provider.api_key_env if requested in reserved else requested

    def bases(self) -> dict[str, Path]:
        """Return the files of the agents that a hand's role can be based on, by name."""
        return self._by_folder(*(f"{folder}/*/agent.toml" for folder in reversed(AGENT_FOLDERS)))

    def problems(self) -> list[ConfigProblem]:
        loaders = (self.providers, self.integrations, self.skills, self.plugins, self._aliases)
        return [problem for loader in loaders for problem in loader.problems(loader.paths)]

    def glob(self, *patterns: str) -> list[Path]:
        return glob_visible(self.root, *patterns) if self.root else []

    def _files(self, *patterns: str) -> dict[str, Path]:
        return {path.stem: path for path in self.glob(*patterns)}

    def _by_folder(self, *patterns: str) -> dict[str, Path]:
        return {path.parent.name: path for path in self.glob(*patterns)}

    def _folders(self, *patterns: str) -> dict[str, Path]:
        return {name: path.parent for name, path in self._by_folder(*patterns).items()}
