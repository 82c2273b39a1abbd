"""One platform as the bridge holds it: the adapter's host, with its rooms and its relay."""

from collections.abc import Mapping, Sequence
from functools import partial
from pkgutil import resolve_name

import anyio

from sidekicks_bridge.chat.events import Event, MessageId, RoomId, UserId
from sidekicks_bridge.chat.port import ChatAdapter
from sidekicks_bridge.chat.retry import persist
from sidekicks_bridge.config.resolved import Config
from sidekicks_bridge.conversation.rooms import Rooms
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.relay.relay import Relay
from sidekicks_bridge.routing.access import Role, role_of
from sidekicks_bridge.store.inbox import Received
from sidekicks_bridge.store.store import Store


class Chat:
    def __init__(self, name: str, config: Config, store: Store, mask: Masker) -> None:
        platform, self._settings = config.platforms[name]
        self.name = name
        self.folder = config.state_dir / name
        for folder in (config.state_dir, self.folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._store = store
        self._mask = mask
        self._arrived = anyio.Event()
        self.adapter: ChatAdapter = resolve_name(platform.adapter)(self._settings, self)
        self.rooms = Rooms(self.adapter, self, self._settings.rooms, config.channels)
        self.relay = Relay(name, self.adapter, store, mask)

    def receive(self, events: Sequence[Event], state: Mapping[str, str] | None = None) -> None:
        with self._store.transaction(durable=bool(events)):
            for event in events:
                self._store.inbox.add(self.name, event)
            for key, value in (state or {}).items():
                self.remember(key, value)
        if events:
            self._arrived.set()

    async def pending(self) -> list[Received]:
        """Wait for events that are not handled yet."""
        while not (events := self._store.inbox.pending(self.name)):
            self._arrived = anyio.Event()
            await self._arrived.wait()
        return events

    def recall(self, key: str) -> str | None:
        return self._store.facts.get(self.name, key)

    def remember(self, key: str, value: str) -> None:
        self._store.facts.set(self.name, key, value)

    def threads(self, room: RoomId) -> list[MessageId]:
        return self._store.threads.roots(self.name, room)

    def hide(self, secret: str) -> None:
        self._mask.add(secret)

    async def role(self, user: UserId) -> Role:
        """The one access check, for every way in."""
        return role_of(user, await persist(partial(self.adapter.groups, user)), self._settings)

    async def admits(self, user: UserId) -> bool:
        return await self.role(user) >= Role.USER
