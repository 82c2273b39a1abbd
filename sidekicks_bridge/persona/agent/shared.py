"""What all sessions of one process have in common."""

from collections.abc import Iterable
from functools import cached_property

from sidekicks_bridge.masking import Masker, secrets_in
from sidekicks_bridge.persona.agent.clients import Clients
from sidekicks_bridge.persona.agent.state import State
from sidekicks_bridge.persona.definition import Role
from sidekicks_bridge.persona.keys import key_variables, withheld
from sidekicks_bridge.persona.parts.registry import AGENT_FOLDERS
from sidekicks_bridge.persona.readers import find
from sidekicks_bridge.persona.setup import Setup
from sidekicks_bridge.runtimes.environment import BASE, matching
from sidekicks_bridge.runtimes.process_tree import MARKER


class Shared:
    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.state = State(setup)
        self.clients = Clients(setup)
        self.told: set[tuple[str, str]] = set()
        """Each scope hears of a gap once."""
        required = [item for integration in setup.integrations.values() for item in integration.required_env]
        secret = [*(item.name for item in required if item.is_secret), *key_variables(setup)]
        # A short value is a placeholder, and masking it would garble what tools give.
        marked = [value for name in secret if len(value := setup.environ.get(name, "")) >= 8]
        self.mask = Masker([*secrets_in(setup.environ), *marked])

    def environment(self, named: Iterable[str]) -> dict[str, str]:
        """A child gets the base and what a file named for it, which can be neither a pattern nor a provider's key."""
        names = set(filter(str.isidentifier, named))
        return matching(self.setup.environ, [*BASE, MARKER, *sorted(names.difference(withheld(self.setup, names)))])

    @cached_property
    def script_environment(self) -> dict[str, str]:
        return self.environment(()) | matching(self.setup.environ, self.setup.options.pass_env)

    @cached_property
    def neighbours(self) -> list[Role]:
        """The other agents of its registry."""
        persona = self.setup.persona
        folders = [persona.registry / name for name in reversed(AGENT_FOLDERS)] if persona.registry else []
        found = [other for folder in folders for other in find(folder).personas]
        return [other.roles[0] for other in found if other.id != persona.id]
