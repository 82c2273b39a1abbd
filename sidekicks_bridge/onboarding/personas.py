"""A persona as an agent of the configuration: its command line, both ways."""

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
from sidekicks_bridge.persona.options import Options
from sidekicks_bridge.persona.providers import OLLAMA
from sidekicks_bridge.persona.readers import Persona, find
from sidekicks_bridge.persona.readers.assistant import NAME
from sidekicks_bridge.persona.setup import Setup, set_up

PROGRAM = "sidekicks-agent"
EXTRA_MISSING = f"Personas need the `personas` extra: {how_to_install('personas')}"


@dataclass(frozen=True, slots=True)
class PersonaArguments:
    path: Path
    registry: Path | None = None
    model: str | None = None
    base_url: str | None = None

    def args(self) -> list[str]:
        options = {"--registry": self.registry, "--model": self.model, "--base-url": self.base_url}
        return [str(self.path), *(str(word) for pair in options.items() if pair[1] for word in pair)]

    def resolve(self, persona: Persona, environment: Mapping[str, str]) -> Setup:
        """A wrong option is a `ValueError`."""
        return set_up(persona, Options(model=self.model or "", base_url=self.base_url or ""), environment)

    def variables(self, persona: Persona, environment: Mapping[str, str]) -> list[str]:
        """Those that it needs, and those in `environment` that say how to reach its model.

        The keys of the persona's own providers are of no use once another is chosen.
        """
        setup = self.resolve(persona, {})
        providers = {endpoint.provider for role in persona.roles for endpoint in endpoints(role, setup)}
        wishes = [wish for role in persona.roles for wish in role.models]
        unused = {
            wish.key_variable or _key_variable_of(persona, wish.provider)
            for wish in wishes
            if wish.provider not in providers
        }
        keys = [_key_variable_of(persona, name) for name in sorted(providers - {wish.provider for wish in wishes})]
        addresses = [*([OWN_KEY] if self.base_url else []), *(["OLLAMA_HOST"] if OLLAMA in providers else [])]
        own = [name for name in persona.variables if name not in unused]
        return list(dict.fromkeys(filter(None, [*keys, *own, *filter(environment.get, addresses)])))


def _key_variable_of(persona: Persona, provider: str) -> str:
    catalog = persona.parts.catalog(provider) if provider else None
    return catalog.provider.api_key_env if catalog and catalog.provider.key_required else ""


def extra_is_installed() -> bool:
    """Only looks for the library: the bridge's process never loads it."""
    return find_spec("pydantic_ai") is not None


def program_path() -> str:
    """The one that was installed with this bridge, whose folder need not be on PATH."""
    installed = (file.locate() for file in distribution("sidekicks-bridge").files or () if file.name == PROGRAM)
    return next((str(real(Path(path))) for path in installed if exists(Path(path))), shutil.which(PROGRAM) or PROGRAM)


def persona_of(agent: AgentConfig) -> tuple[Persona, PersonaArguments] | None:
    """None for any other agent, and for a persona that cannot be read from here."""
    arguments = (
        _parse_arguments(agent.args) if PurePath(agent.command).name == PROGRAM and agent.place.shares_files else None
    )
    if arguments is None:
        return None
    path = arguments.path if arguments.path == Path(NAME) else locate(arguments.path, agent.workspace)
    found = find(path, arguments.registry and locate(arguments.registry, agent.workspace)).personas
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
