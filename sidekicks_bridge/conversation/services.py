"""What every part of a conversation works with."""

from collections.abc import Callable
from dataclasses import dataclass

from sidekicks_bridge.chat.events import Thread
from sidekicks_bridge.config.bridge import AgentSettings
from sidekicks_bridge.config.resolved import AgentConfig, Config
from sidekicks_bridge.language import Translator
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.rooms.channels import ChannelAgents
from sidekicks_bridge.sessions.capabilities import CapabilityCache
from sidekicks_bridge.store.store import Store
from sidekicks_bridge.supervisor.supervisor import Supervisor


@dataclass(slots=True)
class Services:
    config: Config
    """A reload replaces it, so read it when it is needed."""
    store: Store
    supervisor: Supervisor
    channels: ChannelAgents
    offers: CapabilityCache
    say: Translator
    mask: Masker
    reload: Callable[[], str | None]
    """Gives why not, if the configuration stays as it was."""

    def rules_for(self, agent: AgentConfig) -> AgentSettings:
        """As last reloaded. An agent that has since been removed keeps those that its turn began with."""
        return self.config.agents.get(agent.name, agent).settings

    def audit(self, person: str, action: str, thread: Thread | None, agent: str = "", detail: str = "") -> None:
        self.store.audit.add(person, action, agent=agent, thread=thread, detail=self.mask(detail)[:2000])
