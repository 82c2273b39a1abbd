"""Builds the parts that talk to one platform."""

from pkgutil import resolve_name

from sidekicks_bridge.chat.events import UserId
from sidekicks_bridge.chat.port import AgentProfile, ChatAdapter
from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.rooms.access import AccessControl
from sidekicks_bridge.rooms.adapter_host import StoredAdapterHost
from sidekicks_bridge.rooms.bindings import RoomBindings
from sidekicks_bridge.rooms.channels import ChannelAgents
from sidekicks_bridge.routing.access import Role
from sidekicks_bridge.store.store import Store


class PlatformConnection(StoredAdapterHost):
    """One platform's adapter, with its room bindings and access control. It is also that adapter's `Host`."""

    def __init__(self, name: str, config: LiveConfig, store: Store, channels: ChannelAgents, mask: Masker) -> None:
        super().__init__(name, config.current.state_dir, store, mask)
        platform, settings = config.current.platforms[name]
        self._config = config
        self._channels = channels
        self.adapter: ChatAdapter = resolve_name(platform.adapter)(settings, self)
        self.bindings = RoomBindings(self.adapter, self, self._place_agents)
        self.access = AccessControl(name, config, self.adapter, self.bindings, channels)
        self._expect_agents()

    def configure(self) -> None:
        """Bind the rooms that the current configuration lists."""
        self._expect_agents()
        self.bindings.configure(self._config.platform(self.name).rooms, self._config.current.channels)

    def follow_access(self) -> None:
        """Follow a change in who may use the bridge, or in the agents that a room reaches."""
        self.access.invalidate()
        self._place_agents()

    async def admits(self, user: UserId) -> bool:
        return await self.access.role(user) >= Role.USER

    def _expect_agents(self) -> None:
        agents = self._config.current.agents.values()
        self.adapter.expect_agents([AgentProfile(agent.name, agent.title, agent.icon) for agent in agents])

    def _place_agents(self) -> None:
        if (bound := self.bindings.all()) is not None:
            self.adapter.place_agents({room: self._channels.agents(channel) for room, channel in bound.items()})
