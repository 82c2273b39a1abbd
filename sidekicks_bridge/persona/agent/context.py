"""What all sessions of one process have in common."""

from collections.abc import Iterable
from functools import cached_property

from sidekicks_bridge.masking import Masker, secrets_in
from sidekicks_bridge.persona.agent.model_clients import ModelClients
from sidekicks_bridge.persona.agent.store import PersonaStore
from sidekicks_bridge.persona.definition import PersonaRole
from sidekicks_bridge.persona.keys import key_variables, withheld_variables
from sidekicks_bridge.persona.parts.registry import AGENT_FOLDERS
from sidekicks_bridge.persona.readers import find
from sidekicks_bridge.persona.setup import PersonaSetup
from sidekicks_bridge.runtimes.environment import BASE, matching
from sidekicks_bridge.runtimes.process_tree import MARKER


class PersonaContext:
    """The setup, store, model clients and secret mask that all sessions of one process use."""

    def __init__(self, setup: PersonaSetup) -> None:
        self.setup = setup
        self.store = PersonaStore(setup)
        self.clients = ModelClients(setup)
        self.warned: set[tuple[str, str]] = set()
        """The warnings that were shown, each with its scope, so that none is repeated."""
        required = [item for integration in setup.integrations.values() for item in integration.required_env]
        secret = [*(item.name for item in required if item.is_secret), *key_variables(setup)]
        # A short value is a placeholder, and masking it would garble what tools give.
        marked = [setup.environ[name] for name in secret if len(setup.environ.get(name, "")) >= 8]
        self.mask = Masker([*secrets_in(setup.environ), *marked])

    def environment(self, named: Iterable[str]) -> dict[str, str]:
        """Return a child's environment: the base, and what a file names, except patterns and providers' keys."""
        names = set(filter(str.isidentifier, named))
        allowed = names.difference(withheld_variables(self.setup, names))
        return matching(self.setup.environ, [*BASE, MARKER, *sorted(allowed)])

    @cached_property
    def script_environment(self) -> dict[str, str]:
        return self.environment(()) | matching(self.setup.environ, self.setup.options.pass_env)

    @cached_property
    def extension_environment(self) -> dict[str, str]:
        """The environment of skills and plugins. Python is kept from writing its cache into their folders."""
        return self.script_environment | {"PYTHONDONTWRITEBYTECODE": "1"}

    @cached_property
    def other_agents(self) -> list[PersonaRole]:
        """The other agents of its registry."""
        persona = self.setup.persona
        folders = [persona.registry / name for name in reversed(AGENT_FOLDERS)] if persona.registry else []
        found = [other for folder in folders for other in find(folder).personas]
        return [other.roles[0] for other in found if other.id != persona.id]
