"""A persona and its roles, in the one form that the readers of all formats produce."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

from sidekicks_bridge.persona.parts.librefang_hand import DashboardMetric, LibreFangRequirement, LibreFangSetting
from sidekicks_bridge.persona.parts.registry import PersonaRegistry

Patterns = Sequence[str]
ANY: Patterns = ("*",)


@dataclass(frozen=True, slots=True)
class ModelPreference:
    """The model that a persona's file asks for. An empty field is left to the operator."""

    provider: str = ""
    model: str = ""
    key_variable: str = ""


@dataclass(frozen=True, slots=True)
class PersonaRole:
    """One prompt, with its model and what it may do."""

    name: str
    prompt: str
    description: str = ""
    models: Sequence[ModelPreference] = (ModelPreference(),)
    """The preferred model, then its fallbacks."""
    temperature: float | None = None
    max_tokens: int | None = None
    effort: str = ""
    max_iterations: int = 0
    """As with the limits below, 0 is "not set"."""
    max_history: int = 0
    tokens_per_hour: int = 0
    cost_per_hour: float = 0
    tools: frozenset[str] = frozenset()
    unsupported_tools: Sequence[str] = ()
    """The ids of tools that it asks for and we do not have."""
    allowed: Patterns = ANY
    blocked: Patterns = ()
    network: Patterns = ANY
    shell: Patterns = ANY
    memory_read: Patterns = ANY
    memory_write: Patterns = ANY
    peers: Patterns = ANY
    skills: Sequence[str] = ()
    integrations: Sequence[str] = ()
    skill_folder: Path | None = None
    """A hand's folder, if it has further files that the role's `SKILL.md` may refer to."""

    def may_use(self, *names: str) -> bool:
        """Return whether the allow and block lists permit a skill or an MCP tool, under any of its names.

        LibreFang writes `-` in a name as `_`.
        """

        def listed(patterns: Patterns) -> bool:
            return any(fnmatchcase(name.replace("-", "_"), p.replace("-", "_")) for name in names for p in patterns)

        return listed(self.allowed) and not listed(self.blocked)


@dataclass(frozen=True, slots=True)
class Persona:
    """An agent as its files define it: its roles, its description, and the parts that it names."""

    id: str
    kind: Literal["shellb", "agent", "hand"]
    path: Path
    """The PATH argument with which `sidekicks-agent` serves it."""
    title: str
    roles: Sequence[PersonaRole]
    """The first is the lead role, which answers and may delegate to the others."""
    parts: PersonaRegistry = field(default_factory=lambda: PersonaRegistry(None), repr=False, compare=False)
    subtitle: str = ""
    description: str = ""
    icon: str = ""
    aliases: Sequence[str] = ()
    weak_aliases: Sequence[str] = ()
    about: Mapping[str, str] = field(default_factory=dict)
    """Author, licence and the like, by label."""
    needs: Sequence[str] = ()
    requires: Sequence[LibreFangRequirement] = ()
    settings: Sequence[LibreFangSetting] = ()
    metrics: Sequence[DashboardMetric] = ()
    plugins: Sequence[str] = ()
    forge: Path | None = None
    missing: Sequence[str] = ()
    unused: Sequence[str] = ()

    @property
    def registry(self) -> Path | None:
        return self.parts.root

    @property
    def heading(self) -> str:
        subtitle = f"({self.subtitle})" if self.subtitle else ""
        return " ".join(filter(None, [self.icon, self.title, subtitle]))

    @property
    def integrations(self) -> list[str]:
        return list(dict.fromkeys(name for role in self.roles for name in role.integrations))

    @property
    def skills(self) -> list[str]:
        return list(dict.fromkeys(name for role in self.roles for name in role.skills))

    @property
    def command_variables(self) -> list[str]:
        """The variables that a hand names for its commands."""
        required = [name for requirement in self.requires for name in requirement.variables]
        return [*required, *(setting.env_var for setting in self.settings if setting.env_var)]

    @property
    def variables(self) -> list[str]:
        """The environment variables of the providers and integrations that it names, and of its commands."""
        names = []
        for preference in (model for role in self.roles for model in role.models if model.provider):
            catalog = self.parts.catalog(preference.provider)
            if catalog and catalog.provider.key_required:
                names.append(self.parts.key_variable(catalog, preference.key_variable))
        for integration in filter(None, map(self.parts.integrations.get, self.integrations)):
            names += [variable.name for variable in integration.required_env]
        names += self.command_variables
        return list(dict.fromkeys(name for name in names if name.isidentifier()))
