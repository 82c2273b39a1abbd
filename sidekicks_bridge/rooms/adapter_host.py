"""What the bridge keeps for an adapter: its inbox, its state and its folder."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import anyio

from sidekicks_bridge.chat.events import Event, MessageId, RoomId, Thread, UserId
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.rooms.restore import RestoreHandler
from sidekicks_bridge.store.inbox import BATCH, InboxEvent
from sidekicks_bridge.store.space import wait_for_room, write_when_there_is_room
from sidekicks_bridge.store.store import Store


class StoredAdapterHost:
    """The port's `Host`, on the bridge's store. Building it detects a restored state."""

    def __init__(self, name: str, state_dir: Path, store: Store, mask: Masker) -> None:
        self.name = name
        self.folder = state_dir / name
        for folder in (state_dir, self.folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        wait_for_room(self.folder)
        self.restores = RestoreHandler(name, self.folder, store)
        self.restores.check_seal(state_dir / f"{name}.seal")
        self._store = store
        self._mask = mask
        self._last_state: dict[str, str] = {}
        self._last_returned = 0
        self._arrived = anyio.Event()
        self._arrived.set()  # The last run may have left some.

    def receive(self, events: Sequence[Event], state: Mapping[str, str] | None = None) -> None:
        state = dict(state or {})
        if not events and state == self._last_state:  # As after each long poll of an idle bridge.
            return
        with self._store.transaction(durable=bool(events)):
            for event in events:
                self._store.inbox.add(self.name, event)
            for key, value in state.items():
                self.remember(key, value)
        self._last_state = state
        if events:
            self._arrived.set()

    async def new_events(self) -> list[InboxEvent]:
        """Wait for events that are not handled yet, and that this has not returned before."""
        while True:
            if not self._arrived.is_set():
                await self._arrived.wait()
            events = self._store.inbox.pending(self.name, after=self._last_returned)
            if len(events) < BATCH:
                self._arrived = anyio.Event()
            if events:
                self._last_returned = events[-1].number
                return events

    def recall(self, key: str) -> str | None:
        return self._store.values.get(self.name, key)

    def remember(self, key: str, value: str) -> None:
        self._last_state.pop(key, None)
        self._store.values.set(self.name, key, value)

    def threads(self, room: RoomId) -> list[MessageId]:
        return self._store.threads.roots(self.name, room)

    def stamp(self) -> str:
        return self.restores.stamps.current()

    def check_stamps(self, stamps: Iterable[str]) -> None:
        self.restores.check_stamps(stamps)

    def open_threads(self) -> list[Thread]:
        return self.restores.open_threads()

    def write_when_there_is_room(self, write: Callable[[], None]) -> None:
        write_when_there_is_room(self.folder, write)

    def hide(self, secret: str) -> None:
        self._mask.add(secret)

    async def admits(self, user: UserId) -> bool:
        """Admit nobody: this class alone serves only commands such as `reset-identity`."""
        return False
