"""`sidekicks-agent --check`: describes each persona, with what is missing or unused."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from sidekicks_bridge.config.problems import ConfigError, ConfigProblem
from sidekicks_bridge.persona import prerequisites
from sidekicks_bridge.persona.endpoints import endpoints
from sidekicks_bridge.persona.options import PersonaOptions
from sidekicks_bridge.persona.parts.registry import PersonaRegistry
from sidekicks_bridge.persona.readers import FoundPersonas
from sidekicks_bridge.persona.readers.common import ignored_keys_note
from sidekicks_bridge.persona.setup import PersonaSetup, set_up


def check(
    found: FoundPersonas, options: PersonaOptions, environ: Mapping[str, str]
) -> tuple[list[str], list[ConfigProblem]]:
    """Return the report's lines, and the problems of the files that could not be read."""
    lines: list[str] = []
    problems = [*found.problems]
    if found.is_collection:
        options = replace(options, set=())
    for persona in found.personas:
        try:
            setup = set_up(persona, options, environ)
        except ConfigError as error:
            problems += error.problems
        else:
            lines += describe(setup)
            problems += file_problems(setup)
    if found.is_collection:
        lines += _describe_parts(found.registry)
    return lines, list(dict.fromkeys(problems))


def describe(setup: PersonaSetup) -> Iterator[str]:
    """Yield the lines that `--check` and `/about` show for one persona."""
    persona = setup.persona
    yield f"{persona.kind} {persona.id}: {persona.heading}"
    facts = {"": persona.description, **{f"{label}: ": value for label, value in persona.about.items()}}
    yield from (f"  {label}{value}" for label, value in facts.items() if value)
    yield f"  Model: {', then '.join(map(str, endpoints(persona.roles[0], setup)))}"
    if len(persona.roles) > 1:
        yield f"  Roles: {', '.join(role.name for role in persona.roles)}"
    for label, notes in (("missing", _missing(setup)), ("unused", _unused(setup))):
        yield from (f"  {label}: {note}".replace("\n", "\n    ") for note in dict.fromkeys(notes))


def file_problems(setup: PersonaSetup) -> list[ConfigProblem]:
    """Return the problems of the broken provider, part and Forge files that this persona uses."""
    persona = setup.persona
    parts = setup.persona.parts
    providers = {endpoint.provider for role in persona.roles for endpoint in endpoints(role, setup)} - {""}
    return [
        *parts.providers.problems(providers),
        *parts.integrations.problems(persona.integrations),
        *parts.skills.problems(persona.skills),
        *parts.plugins.problems(persona.plugins),
        *setup.forge.problems,
    ]


def _missing(setup: PersonaSetup) -> Iterator[str]:
    persona = setup.persona
    forge = setup.forge
    yield from persona.missing
    yield from (endpoint.problem for role in persona.roles for endpoint in endpoints(role, setup) if endpoint.problem)
    first = endpoints(persona.roles[0], setup)[0]
    yield from prerequisites.unmet_needs(setup, first)
    if unknown := [need for need in persona.needs if getattr(first.model, f"supports_{need}") is None]:
        yield f"word of whether the model has what the persona needs: {', '.join(unknown)}"
    if tools := dict.fromkeys(tool for role in persona.roles for tool in setup.missing_tools(role)):
        yield "tools: " + ", ".join(tools).replace("web_search", "web_search (give --search-url)")
    yield from prerequisites.unmet_requirements(setup, optional=False)
    yield from prerequisites.unmet_requirements(setup, optional=True)
    yield from prerequisites.withheld_keys(setup)
    yield from prerequisites.absent_parts(setup)
    yield from prerequisites.unusable_integrations(setup)
    yield from prerequisites.unusable_scripts(setup)
    templates = dict.fromkeys(name for text in _prompts(setup) for name in forge.missing_templates(text))
    if forge.path and templates:
        yield f"templates: {', '.join(templates)}"


def _unused(setup: PersonaSetup) -> Iterator[str]:
    yield from setup.persona.unused
    workflow = setup.forge.workflow
    name = setup.forge.path and setup.forge.path.name
    if workflow.updates is not None:
        yield f"{name}: updates: it concerns Forge's own binary"
    if workflow.compact and not workflow.compact.eviction_window:
        yield f"{name}: compact: an eviction_window of 0 means no compaction"
    if workflow.templates and not setup.forge.templates:
        yield f"{name}: templates: the pattern matches no file"
    yield from (f"{name}: {note}" for note in ignored_keys_note(workflow.unknown_keys()))


def _prompts(setup: PersonaSetup) -> list[str]:
    commands = [command.prompt for command in setup.forge.commands.values()]
    return [*(role.prompt for role in setup.persona.roles), setup.forge.workflow.custom_rules, *commands]


def _describe_parts(parts: PersonaRegistry) -> Iterator[str]:
    for kind, unknown in {
        "providers": {part.provider.id: part.unknown_keys() for part in parts.providers.all()},
        "integrations": {part.id: part.unknown_keys() for part in parts.integrations.all()},
        "skills": {part.name: list(part.unknown) for part in parts.skills.all()},
        "plugins": {part.manifest.name: part.manifest.unknown_keys() for part in parts.plugins.all()},
    }.items():
        if unknown:
            yield f"{kind}: {', '.join(unknown)}"
            yield from (
                f"  unused: {name}: {note}" for name, keys in unknown.items() for note in ignored_keys_note(keys)
            )
