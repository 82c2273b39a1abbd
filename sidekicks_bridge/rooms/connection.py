"""One platform as the bridge holds it: the adapter's host, with its rooms and its relay."""

from dataclasses import dataclass, field
from functools import partial
from pkgutil import resolve_name

from sidekicks_bridge.chat.events import RoomId, UserId
from sidekicks_bridge.chat.port import ChatAdapter
from sidekicks_bridge.chat.retry import with_retries
from sidekicks_bridge.config.platforms import PlatformSettings
from sidekicks_bridge.conversation.services import Services
from sidekicks_bridge.relay.relay import Relay
from sidekicks_bridge.rooms.bindings import RoomBindings
from sidekicks_bridge.rooms.host import StoredHost
from sidekicks_bridge.routing.access import Role, may_use, role_of


@dataclass(frozen=True, slots=True)
class UserAccess:
    """What one person may do in one room."""

    role: Role
    agents: dict[str, str] = field(default_factory=dict)
    """Those that they can address, each with the channel through which they do."""
    closed: tuple[str, ...] = ()
    """Those that are invited, but not open to them."""


class PlatformConnection(StoredHost):
    def __init__(self, name: str, services: Services) -> None:
        super().__init__(name, services.config.state_dir, services.store, services.mask)
        self._services = services
        self.adapter: ChatAdapter = resolve_name(services.config.platforms[name][0].adapter)(self.settings, self)
        self.rooms = RoomBindings(self.adapter, self)
        self.relay = Relay(name, self.adapter, self._store, services.mask, services.say, self.folder)

    @property
    def settings(self) -> PlatformSettings:
        return self._services.config.platforms[self.name][1]

    def configure(self) -> None:
        self.rooms.configure(self.settings.rooms, self._services.config.channels)

    async def admits(self, user: UserId) -> bool:
        return (await self.access(user)).role >= Role.USER

    async def is_heard_by(self, user: UserId, agent: str) -> bool:
        """Whether what one of the platform's `users` says may be quoted to an agent that has `users` of its own."""
        defined = self._services.config.agents.get(agent)
        if defined is None or defined.settings.users is None:
            return True
        groups = await with_retries(partial(self.adapter.groups, user))
        return may_use(user, groups, role_of(user, groups, self.settings), defined.settings)

    async def access(self, user: UserId, room: RoomId | None = None, *, direct: bool = False) -> UserAccess:
        """The one access check, for every way in.

        A bound room reaches its channel's agents; a direct message, those of the rooms that the sender is in.
        """
        groups = await with_retries(partial(self.adapter.groups, user))
        role = role_of(user, groups, self.settings)
        if not role or room is None:
            return UserAccess(role)
        channel = await self.rooms.channel(room)
        channels = [channel] if channel else await self.rooms.channels_of(user) if direct else []
        invited: dict[str, str] = {}
        for channel in channels:
            invited |= {agent: channel for agent in self._services.channels.agents(channel) if agent not in invited}
        defined = self._services.config.agents
        closed = tuple(agent for agent in invited if not may_use(user, groups, role, defined[agent].settings))
        return UserAccess(role, {agent: channel for agent, channel in invited.items() if agent not in closed}, closed)
