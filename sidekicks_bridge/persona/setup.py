"""Combines a persona with the operator's options and environment."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from ipaddress import IPv4Network, IPv6Network, ip_network
from urllib.parse import urlsplit

from sidekicks_bridge.config.problems import ConfigError
from sidekicks_bridge.persona.definition import Persona, PersonaRole
from sidekicks_bridge.persona.options import PersonaOptions
from sidekicks_bridge.persona.parts.forge_yaml import WorkflowProject, read_forge
from sidekicks_bridge.persona.parts.integration import Integration
from sidekicks_bridge.persona.parts.plugin import Plugin
from sidekicks_bridge.persona.parts.registry import PersonaRegistry
from sidekicks_bridge.persona.parts.skill import Skill


@dataclass(frozen=True, slots=True)
class PersonaSetup:
    """A persona that is ready to serve, with its options, environment and Forge workflow."""

    persona: Persona
    options: PersonaOptions
    environ: Mapping[str, str]
    forge: WorkflowProject
    settings: dict[str, str]
    """The defaults of the hand's settings that people may change."""
    private_networks: list[IPv4Network | IPv6Network]

    def skills(self, role: PersonaRole) -> list[Skill]:
        found = filter(None, map(self.persona.parts.skills.get, role.skills))
        return [skill for skill in found if role.may_use(skill.name, f"skill_{skill.name}")]

    @property
    def integrations(self) -> dict[str, Integration]:
        found = ((name, self.persona.parts.integrations.get(name)) for name in self.persona.integrations)
        return {name: integration for name, integration in found if integration}

    @property
    def plugins(self) -> list[Plugin]:
        found = filter(None, map(self.persona.parts.plugins.get, self.persona.plugins))
        return sorted(found, key=lambda plugin: -plugin.manifest.priority)

    def missing_tools(self, role: PersonaRole) -> list[str]:
        """Return the tools that a role asks for and does not get."""
        missing = list(role.unsupported_tools)
        if "web_search" in role.tools and not self.options.search_url:
            missing.append("web_search")
        return missing


def set_up(persona: Persona, options: PersonaOptions, environ: Mapping[str, str]) -> PersonaSetup:
    """Apply the options to a persona. Raise `ValueError` for a wrong option, `ConfigError` for a broken file."""
    for flag, url in (("--base-url", options.base_url), ("--search-url", options.search_url)):
        if url and not is_web_address(url):
            raise ValueError(f"{flag} is not a web address. Write one that begins with http:// or https://")
    try:
        private = [ip_network(network, strict=False) for network in options.allow_private]
    except ValueError as error:
        raise ValueError(f"--allow-private: {error}") from None
    _check_named_parts(persona.parts, options)
    roles = [
        replace(
            role,
            skills=_distinct(*role.skills, *options.skill),
            integrations=_distinct(*role.integrations, *options.integration),
        )
        for role in persona.roles
    ]
    persona = replace(persona, roles=roles, plugins=_distinct(*persona.plugins, *options.plugin))
    workflow = options.forge or persona.forge
    forge = read_forge(workflow.absolute()) if workflow else WorkflowProject()
    return PersonaSetup(persona, options, environ, forge, _setting_defaults(persona, options), private)


def is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _check_named_parts(parts: PersonaRegistry, options: PersonaOptions) -> None:
    """Raise if an option names a part that is absent or broken. Only a persona's own file may name an absent one."""
    for flag, names, loader in (
        ("--skill", options.skill, parts.skills),
        ("--plugin", options.plugin, parts.plugins),
        ("--integration", options.integration, parts.integrations),
    ):
        if problems := loader.problems(names):
            raise ConfigError(problems)
        if absent := [name for name in names if loader.get(name) is None]:
            raise ValueError(f"{flag} {absent[0]}: the registry has none of that name. Check it, and --registry")


def _setting_defaults(persona: Persona, options: PersonaOptions) -> dict[str, str]:
    offered = {setting.key: setting for setting in persona.settings if not setting.env_var}
    values = {key: setting.initial for key, setting in offered.items()}
    for key, _, value in (text.partition("=") for text in options.set):
        if key not in offered:
            raise ValueError(f"--set {key}: {persona.id} has no such setting. It has: {', '.join(offered) or 'none'}")
        values[key] = offered[key].accept(value)
    return values


def _distinct(*names: str) -> list[str]:
    return list(dict.fromkeys(names))
