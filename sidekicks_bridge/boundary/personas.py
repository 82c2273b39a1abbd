"""Finds the endpoints and keys of a persona's models, which its files and options decide."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from sidekicks_bridge.config.problems import ConfigError
from sidekicks_bridge.homes.endpoints import ConfiguredEndpoint
from sidekicks_bridge.homes.setting_values import AgentSettingsSet
from sidekicks_bridge.persona.endpoints import endpoints
from sidekicks_bridge.persona.key_proxy_routes import ROUTES
from sidekicks_bridge.persona.paths import expand_home, parse_arguments
from sidekicks_bridge.persona.readers import find
from sidekicks_bridge.persona.setup import set_up
from sidekicks_bridge.runtimes.environment import matching


def persona_endpoints(
    args: Sequence[str], cwd: Path, home: Path, settings: AgentSettingsSet
) -> Iterator[ConfiguredEndpoint]:
    """Yield those of `sidekicks-agent ARGS`, started in `cwd`. Yield none if it would not start."""
    parsed = parse_arguments(expand_home(args, home))
    if parsed is None:
        return
    path, options = parsed
    variables = settings.all_variables()
    personas = find(path, options.registry, cwd).personas
    if len(personas) != 1:
        return
    try:
        # A workflow does not choose the model, and its path may start from `cwd`.
        setup = set_up(personas[0], replace(options, forge=None), variables)
    except (ValueError, ConfigError):
        return
    handed_on = matching(variables, options.pass_env)
    used = (endpoint for role in setup.persona.roles for endpoint in endpoints(role, setup) if not endpoint.problem)
    for url, variable in dict.fromkeys((endpoint.url, endpoint.key_variable) for endpoint in used):
        keys = [] if variable in handed_on else settings.slots([variable])
        yield ConfiguredEndpoint(keys, default=url, default_location=(f"${ROUTES}:*", url))
    if options.search_url:
        yield ConfiguredEndpoint([], default=options.search_url)
