"""Keeps model providers' keys from commands and servers. A file cannot ask for one: only `--pass-env` hands it on."""

from collections.abc import Iterable

from sidekicks_bridge.persona.endpoints import endpoints
from sidekicks_bridge.persona.providers import KEY_VARIABLES, OWN_KEY
from sidekicks_bridge.persona.setup import PersonaSetup
from sidekicks_bridge.runtimes.environment import matching


def key_variables(setup: PersonaSetup) -> set[str]:
    """Return the variables that hold model providers' keys.

    A registry's provider counts only if it is in use: a code host's token may also be the key of its models.
    """
    used = (endpoint.key_variable for role in setup.persona.roles for endpoint in endpoints(role, setup))
    return {OWN_KEY, *KEY_VARIABLES.values(), *filter(None, used)}


def withheld_variables(setup: PersonaSetup, named: Iterable[str]) -> list[str]:
    """Return the named variables that are set, but hold a provider's key that the operator has not handed on."""
    present = [name for name in dict.fromkeys(named) if setup.environ.get(name)]
    if not present:
        return []
    kept = key_variables(setup).difference(matching(setup.environ, setup.options.pass_env))
    return [name for name in present if name in kept]
