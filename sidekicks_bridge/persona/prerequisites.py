"""Finds what a persona needs and this machine lacks, without running anything that its files name."""

import shutil
import socket
import sys
from collections.abc import Iterable, Iterator, Mapping
from importlib.metadata import distributions
from urllib.parse import urlsplit

from sidekicks_bridge.persona.endpoints import ModelEndpoint
from sidekicks_bridge.persona.keys import withheld_variables
from sidekicks_bridge.persona.parts.integration import Integration
from sidekicks_bridge.persona.parts.librefang_hand import LibreFangRequirement
from sidekicks_bridge.persona.setup import PersonaSetup, is_web_address

_OTHER_SYSTEMS = ("windows", "linux") if sys.platform == "darwin" else ("windows", "macos")


def unmet_needs(setup: PersonaSetup, endpoint: ModelEndpoint) -> list[str]:
    unmet = filter(endpoint.model.lacks, setup.persona.needs)
    return [f"The persona needs a model with {need}, which {endpoint.model.id} lacks." for need in unmet]


def unmet_requirements(setup: PersonaSetup, *, optional: bool) -> Iterator[str]:
    """Yield a note for each of a hand's optional, or else required, `requires` entries that is not met."""
    for item in setup.persona.requires:
        if item.optional != optional or _is_met(item, setup.environ):
            continue
        head = f"{'Optional' if optional else 'Required'}, and not found: {item.check_value or item.key}"
        if item.label:
            head += f" ({item.label})"
        hints = [
            f"{name}: {'; '.join(map(str, hint)) if isinstance(hint, list) else hint}"
            for name, hint in item.install.items()
            if not name.startswith(_OTHER_SYSTEMS)
        ]
        yield "\n".join(filter(None, [head, item.description, *hints]))


def unusable_integrations(setup: PersonaSetup) -> Iterator[str]:
    return filter(None, (why_unusable(integration, setup) for integration in setup.integrations.values()))


def withheld_keys(setup: PersonaSetup) -> list[str]:
    return _withheld_key_notes(setup, f"The hand {setup.persona.id}", setup.persona.command_variables)


def why_unusable(integration: Integration, setup: PersonaSetup) -> str:
    """Return why an integration cannot be started, or "" if it can."""
    required = [variable.name for variable in integration.required_env]
    if notes := _withheld_key_notes(setup, f"The integration {integration.id}", required):
        return "\n".join(notes)
    if steps := integration.how_to_set_up(setup.environ):
        return steps
    command = integration.transport.command
    names_program = integration.transport.type == "stdio" and "$" not in command
    if names_program and not is_installed(command, setup.environ):
        return f"The integration {integration.id} needs the program {command}.\n{integration.steps}".strip()
    return ""


def unusable_scripts(setup: PersonaSetup) -> Iterator[str]:
    for skill in filter(None, map(setup.persona.parts.skills.get, setup.persona.skills)):
        if skill.entry and not skill.entry.is_file():
            yield f"The skill {skill.name} needs the file {skill.entry}."
        elif skill.runtime == "node" and not is_installed("node", setup.environ):
            yield f"The skill {skill.name} needs the program node."
    for plugin in setup.plugins:
        name = plugin.manifest.name
        yield from (
            f"The plugin {name} cannot run: {script_problem}."
            for script_problem in map(plugin.script_problem, plugin.scripts)
            if script_problem
        )
        for program in plugin.manifest.requires:
            if program.binary and not is_installed(program.binary, setup.environ):
                yield f"The plugin {name} needs the program {program.binary}. {program.install_hint}".strip()


def absent_parts(setup: PersonaSetup) -> Iterator[str]:
    persona = setup.persona
    parts = setup.persona.parts
    for kind, names, loader in (
        ("integrations", persona.integrations, parts.integrations),
        ("skills", persona.skills, parts.skills),
        ("plugins", persona.plugins, parts.plugins),
    ):
        if absent := [name for name in names if loader.get(name) is None]:
            yield f"{kind} that the registry lacks or that are broken: {', '.join(absent)}"


def is_installed(program: str, environ: Mapping[str, str]) -> bool:
    return shutil.which(program, path=environ.get("PATH")) is not None


def _withheld_key_notes(setup: PersonaSetup, asker: str, named: Iterable[str]) -> list[str]:
    return [
        f"{asker} asks for {name}, which is a model provider's key. To hand it on, give --pass-env {name}."
        for name in withheld_variables(setup, named)
    ]


def _is_met(item: LibreFangRequirement, environ: Mapping[str, str]) -> bool:
    """Return whether a requirement is met. A check command is not run: only its program is looked for."""
    if item.variables:
        return any(map(environ.get, item.variables))
    word = next(iter((item.check_value or item.key).split()), "")
    if item.requirement_type == "service" and ":" in word:
        return _is_listening(word if "://" in word else f"http://{word}")
    is_package = item.requirement_type == "package" and bool(word) and any(distributions(name=word))
    return is_package or is_installed(word, environ)


def _is_listening(url: str) -> bool:
    """Return whether a local service accepts connections.

    A service on another machine is taken on trust: a file does not choose whom we connect to.
    """
    parts = urlsplit(url) if is_web_address(url) else None
    if not parts or parts.hostname not in ("localhost", "127.0.0.1", "::1"):
        return True
    try:
        socket.create_connection((parts.hostname, parts.port or 80), timeout=1).close()
    except OSError:
        return False
    return True
