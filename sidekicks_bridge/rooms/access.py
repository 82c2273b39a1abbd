"""The one access check: who may use the bridge, and which agents they reach in a room."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial

from sidekicks_bridge.chat.events import RoomId, UserId
from sidekicks_bridge.chat.port import ChatAdapter
from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.rooms.bindings import RoomBindings
from sidekicks_bridge.rooms.channels import ChannelAgents
from sidekicks_bridge.rooms.lookups import look_up
from sidekicks_bridge.routing.access import Role, may_use, role_of


@dataclass(frozen=True, slots=True)
class UserAccess:
    """What one person may do in one room."""

    role: Role
    agents: dict[str, str] = field(default_factory=dict)
    """The agents that they can address, each with the channel through which they do."""
    closed: tuple[str, ...] = ()
    """The agents that are invited, but not open to them."""
    revision: int = 0
    """The value of `AccessControl.revision` when the lookup began."""


class AccessControl:
    """Looks up people's rights on one platform. It asks the platform only when the configuration cannot tell."""

    def __init__(
        self, platform: str, config: LiveConfig, adapter: ChatAdapter, bindings: RoomBindings, channels: ChannelAgents
    ) -> None:
        self.revision = 0
        """Grows with each change that may have taken someone's access away."""
        self._platform = platform
        self._config = config
        self._adapter = adapter
        self._bindings = bindings
        self._channels = channels

    def invalidate(self) -> None:
        """Mark every `UserAccess` that was looked up so far as out of date."""
        self.revision += 1

    def known_role(self, user: UserId) -> Role | None:
        """Return the person's role, or None if only a call to the platform can tell."""
        settings = self._config.platform(self._platform)
        role = role_of(user, frozenset(), settings)
        if role is Role.STRANGER and self._depends_on_groups(user, settings.users):
            return None
        return role

    async def role(self, user: UserId) -> Role:
        known = self.known_role(user)
        if known is not None:
            return known
        return role_of(user, await self._groups(user), self._config.platform(self._platform))

    async def may_use(self, user: UserId, role: Role, agent: str) -> bool:
        """Return whether the agent's own `users` admits a person with this role."""
        defined = self._config.current.agents.get(agent)
        if defined is None:
            return False
        needs_groups = role is Role.USER and self._depends_on_groups(user, defined.settings.users or ())
        groups = await self._groups(user) if needs_groups else frozenset()
        return may_use(user, groups, role, defined.settings)

    async def in_room(self, user: UserId, room: RoomId, *, direct: bool = False) -> UserAccess:
        return await self.in_channel(user, await self._bindings.channel(room), direct=direct, room=room)

    async def in_channel(
        self, user: UserId, channel: str | None, *, direct: bool = False, room: RoomId | None = None
    ) -> UserAccess:
        """A bound room reaches its channel's agents; a direct message, those of the rooms that the sender is in.

        If `room` is a group's direct message, only the rooms count that everyone in the group may read.
        """
        revision = self.revision
        role = await self.role(user)
        if role is Role.STRANGER:
            return UserAccess(role, revision=revision)
        invited: dict[str, str] = {}
        for name in await self._channels_reached(user, channel, room, direct=direct):
            for agent in self._channels.agents(name):
                invited.setdefault(agent, name)
        closed = tuple([agent for agent in invited if not await self.may_use(user, role, agent)])
        defined = self._config.current.agents  # A reload may have come during the lookups.
        agents = {agent: name for agent, name in invited.items() if agent not in closed and agent in defined}
        return UserAccess(role, agents, closed, revision)

    async def _channels_reached(
        self, user: UserId, channel: str | None, room: RoomId | None, *, direct: bool
    ) -> list[str]:
        if channel:
            return [channel]
        return await self._bindings.channels_of(user, room) if direct else []

    def _depends_on_groups(self, user: UserId, listed: Collection[str]) -> bool:
        if user in listed or not listed:
            return False
        possible = self._adapter.possible_groups(user)
        return possible is None or not possible.isdisjoint(listed)

    async def _groups(self, user: UserId) -> frozenset[str]:
        return await look_up(self._adapter, partial(self._adapter.groups, user))
