"""Providers' keys, which a file cannot ask for: only the operator hands one to a command or a server."""

from collections.abc import Iterable

from sidekicks_bridge.persona.endpoints import endpoints
from sidekicks_bridge.persona.providers import KEY_VARIABLES, OWN_KEY
from sidekicks_bridge.persona.setup import PersonaSetup
from sidekicks_bridge.runtimes.environment import matching


def key_variables(setup: PersonaSetup) -> set[str]:
    """Of a registry's providers, only those in use: a code host's token may also be the key of its models."""
    used = (endpoint.key_variable for role in setup.persona.roles for endpoint in endpoints(role, setup))
    return {OWN_KEY, *KEY_VARIABLES.values(), *filter(None, used)}


def withheld_variables(setup: PersonaSetup, named: Iterable[str]) -> list[str]:
    """Those of the variables that are set, and stay with the agent."""
    if not (present := [name for name in dict.fromkeys(named) if setup.environ.get(name)]):
        return []
    kept = key_variables(setup).difference(matching(setup.environ, setup.options.pass_env))
    return [name for name in present if name in kept]
