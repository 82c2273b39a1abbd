"""What every reader yields."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

from sidekicks_bridge.persona.parts.hand import DashboardMetric, HandRequirement, HandSetting
from sidekicks_bridge.persona.parts.registry import PersonaRegistry

Patterns = Sequence[str]
ANY: Patterns = ("*",)


@dataclass(frozen=True, slots=True)
class ModelPreference:
    """The model that a file asks for. What is empty is left to the operator."""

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
    """The first, then its fallbacks."""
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
        """For a tool that `tools` does not cover, by any of its names. LibreFang writes `-` in a name as `_`."""

        def listed(patterns: Patterns) -> bool:
            return any(fnmatchcase(name.replace("-", "_"), p.replace("-", "_")) for name in names for p in patterns)

        return listed(self.allowed) and not listed(self.blocked)


@dataclass(frozen=True, slots=True)
class Persona:
    id: str
    kind: Literal["shellb", "agent", "hand"]
    path: Path
    """What to give `sidekicks-agent`."""
    title: str
    roles: Sequence[PersonaRole]
    """The first one answers; it may delegate to the others."""
    parts: PersonaRegistry = field(default_factory=lambda: PersonaRegistry(None), repr=False, compare=False)
    subtitle: str = ""
    description: str = ""
    icon: str = ""
    aliases: Sequence[str] = ()
    weak_aliases: Sequence[str] = ()
    about: Mapping[str, str] = field(default_factory=dict)
    """Author, licence and the like, by label."""
    needs: Sequence[str] = ()
    requires: Sequence[HandRequirement] = ()
    settings: Sequence[HandSetting] = ()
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
        return " ".join(filter(None, [self.icon, self.title, self.subtitle and f"({self.subtitle})"]))

    @property
    def integrations(self) -> list[str]:
        return list(dict.fromkeys(name for role in self.roles for name in role.integrations))

    @property
    def skills(self) -> list[str]:
        return list(dict.fromkeys(name for role in self.roles for name in role.skills))

    @property
    def command_variables(self) -> list[str]:
        """Those that a hand names for its commands."""
        required = [name for requirement in self.requires for name in requirement.variables]
        return [*required, *(setting.env_var for setting in self.settings if setting.env_var)]

    @property
    def variables(self) -> list[str]:
        """The environment variables of the providers and integrations that it names, and of its commands."""
        preferences = [preference for role in self.roles for preference in role.models]
        keys = [
            self.parts.key_variable(catalog, preference.key_variable)
            for preference in preferences
            if preference.provider
            and (catalog := self.parts.catalog(preference.provider))
            and catalog.provider.key_required
        ]
        integrations = filter(None, map(self.parts.integrations.get, self.integrations))
        credentials = [variable.name for integration in integrations for variable in integration.required_env]
        return list(dict.fromkeys(filter(str.isidentifier, [*keys, *credentials, *self.command_variables])))
