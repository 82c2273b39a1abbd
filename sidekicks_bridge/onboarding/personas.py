"""Builds and parses the command line with which a configuration runs a persona."""

import shutil
from argparse import ArgumentError, ArgumentParser
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import distribution
from importlib.util import find_spec
from pathlib import Path, PurePath

from sidekicks_bridge.config.extras import how_to_install
from sidekicks_bridge.config.paths import exists, locate, real
from sidekicks_bridge.config.resolved import AgentConfig
from sidekicks_bridge.persona.endpoints import OWN_KEY, endpoints
from sidekicks_bridge.persona.options import PersonaOptions
from sidekicks_bridge.persona.providers import OLLAMA
from sidekicks_bridge.persona.readers import Persona, find
from sidekicks_bridge.persona.readers.assistant import NAME
from sidekicks_bridge.persona.setup import PersonaSetup, set_up

PROGRAM = "sidekicks-agent"
EXTRA_MISSING = f"Personas need the `personas` extra: {how_to_install('personas')}"


@dataclass(frozen=True, slots=True)
class PersonaArguments:
    """The arguments of `sidekicks-agent` that choose the persona and its model."""

    path: Path
    registry: Path | None = None
    model: str | None = None
    base_url: str | None = None

    def args(self) -> list[str]:
        options = {"--registry": self.registry, "--model": self.model, "--base-url": self.base_url}
        args = [str(self.path)]
        for option, value in options.items():
            if value:
                args += [option, str(value)]
        return args

    def resolve(self, persona: Persona, environment: Mapping[str, str]) -> PersonaSetup:
        """Apply these options to the persona. Raise `ValueError` if one is wrong."""
        return set_up(persona, PersonaOptions(model=self.model or "", base_url=self.base_url or ""), environment)

    def variables(self, persona: Persona, environment: Mapping[str, str]) -> list[str]:
        """Return the variables that the persona needs, and those in `environment` that say how to reach its model.

        The keys of the persona's own providers are left out once another provider is chosen.
        """
        setup = self.resolve(persona, {})
        providers = {endpoint.provider for role in persona.roles for endpoint in endpoints(role, setup)}
        preferences = [model for role in persona.roles for model in role.models]
        unused_keys = {
            model.key_variable or _key_variable_of(persona, model.provider)
            for model in preferences
            if model.provider not in providers
        }
        other_providers = providers - {model.provider for model in preferences}
        names = [_key_variable_of(persona, provider) for provider in sorted(other_providers)]
        names += [name for name in persona.variables if name not in unused_keys]
        if self.base_url and environment.get(OWN_KEY):
            names.append(OWN_KEY)
        if OLLAMA in providers and environment.get("OLLAMA_HOST"):
            names.append("OLLAMA_HOST")
        return list(dict.fromkeys(name for name in names if name))


def _key_variable_of(persona: Persona, provider: str) -> str:
    catalog = persona.parts.catalog(provider) if provider else None
    return catalog.provider.api_key_env if catalog and catalog.provider.key_required else ""


def extra_is_installed() -> bool:
    """Return whether the `personas` extra is there, without importing it: the bridge's process never loads it."""
    return find_spec("pydantic_ai") is not None


def program_path() -> str:
    """Return the `sidekicks-agent` that was installed with this bridge, whose folder need not be on PATH."""
    for file in distribution("sidekicks-bridge").files or ():
        if file.name == PROGRAM and exists(Path(file.locate())):
            return str(real(Path(file.locate())))
    return shutil.which(PROGRAM) or PROGRAM


def persona_of(agent: AgentConfig) -> tuple[Persona, PersonaArguments] | None:
    """Return the persona that an agent runs. Return None for other agents, and if it cannot be read from here."""
    if PurePath(agent.command).name != PROGRAM or not agent.place.shares_files:
        return None
    arguments = _parse_arguments(agent.args)
    if arguments is None:
        return None
    is_built_in = arguments.path == Path(NAME)
    path = arguments.path if is_built_in else locate(arguments.path, agent.workspace)
    registry = locate(arguments.registry, agent.workspace) if arguments.registry else None
    found = find(path, registry).personas
    return (found[0], arguments) if len(found) == 1 else None


def _parse_arguments(args: Sequence[str]) -> PersonaArguments | None:
    parser = ArgumentParser(add_help=False, exit_on_error=False, allow_abbrev=False)
    parser.add_argument("path", type=Path, nargs="?")
    parser.add_argument("--registry", type=Path)
    for option in ("--model", "--base-url", "--forge"):
        parser.add_argument(option)
    try:
        given = parser.parse_known_args(args)[0]
    except ArgumentError:
        return None
    return PersonaArguments(given.path, given.registry, given.model, given.base_url) if given.path else None
