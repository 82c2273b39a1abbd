"""Handles a restored state. Work that it shows as open may have been done since the backup, so none of it runs."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

import structlog
from pydantic import TypeAdapter

from sidekicks_bridge.chat.events import Message, RoomId, Thread
from sidekicks_bridge.language import Phrase, Translator
from sidekicks_bridge.relay.draft_store import DraftStore
from sidekicks_bridge.relay.relay import Relay
from sidekicks_bridge.store.backup import unpack_files
from sidekicks_bridge.store.store import Store
from sidekicks_bridge.store.turns import TurnRow

_KEY = "restored"
_UNREADABLE_FOR = 120.0
"""An adapter waits up to a minute for a key before it calls a message unreadable."""

log = structlog.get_logger()


@dataclass(slots=True)
class _RestoreRecord:
    untold: list[Thread] = field(default_factory=list)
    until: float | None = 0
    """What was sent before this may have been dealt with. None until the platform is served again."""


class RestoreHandler:
    """Notices that a platform's state is an older copy, by its seal or markers on posts, and drops open work."""

    def __init__(self, platform: str, folder: Path, store: Store) -> None:
        self._platform = platform
        self._folder = folder
        self._store = store
        self._started = time.time()
        self._is_serving = False
        self.stamps = store.stamps_of(platform)
        kept = store.values.get(platform, _KEY)
        self._record = TypeAdapter(_RestoreRecord).validate_json(kept) if kept else _RestoreRecord()

    @property
    def until(self) -> float:
        """Messages that were sent before this time may have been handled before a restore."""
        return self._record.until or 0

    def check_seal(self, seal: Path) -> None:
        """Handle a database and a state folder that are of different moments."""
        if self._store.seals.is_broken(self._platform, seal):
            with self._store.transaction():
                self._set_work_aside()
                self.stamps.accept_up_to()
        self._store.seals.set(self._platform, seal)

    def check_stamps(self, stamps: Iterable[str]) -> None:
        """Handle a state that is older than messages of its own on the chat server."""
        unknown = self.stamps.highest_unknown(stamps)
        if unknown is None:
            return
        with self._store.transaction():
            if self._is_serving:  # The threads of the stored work showed nothing, so only missed messages are in doubt.
                log.warning("the state is restored: no missed message runs by itself", platform=self._platform)
                self._remember(_RestoreRecord([], max(self.until, self._started)))
            else:
                self._set_work_aside()
            self.stamps.accept_up_to(unknown)

    def open_threads(self) -> list[Thread]:
        """Return the threads of open turns, undelivered posts and unhandled messages, each once."""
        threads = [turn.thread for turn in self._open_turns()]
        threads += [draft.thread for draft in DraftStore(self._platform, self._store).load()]
        for received in self._store.inbox.pending(self._platform):
            event = received.event
            if isinstance(event, Message):
                own_thread = None if event.direct and not event.group else event.id
                threads.append(Thread(self._platform, event.room, event.root or own_thread))
        return list(dict.fromkeys(threads))

    def start_serving(self, tell: Callable[[Thread], None]) -> None:
        """Note that work goes on from here. After a restore, call `tell` for each thread whose work was dropped."""
        self._is_serving = True
        if self._record.until is None:
            time.sleep(1)  # Slack gives a message's age only to the second, and the last bridge may just have stopped.
            with self._store.transaction():
                for thread in self._record.untold:
                    tell(thread)
                self._remember(_RestoreRecord([], time.time()))

    def _set_work_aside(self) -> None:
        """Drop open turns, undelivered posts and missed schedules.

        An adapter with files gets a folder `restored` in its own, with the backup's files, and removes it when done.
        """
        platform = self._platform
        log.warning("the state is restored, or has lost its folder: no turn runs again by itself", platform=platform)
        turns = self._open_turns()
        drafts = DraftStore(platform, self._store).load()
        threads = [*(turn.thread for turn in turns), *(draft.thread for draft in drafts if draft.agent)]
        self._remember(_RestoreRecord([*self._record.untold, *threads], None))
        for turn in turns:
            self._store.turns.set_state(turn, "cancelled")
        self._store.posts.remove_all(platform)
        self._store.values.take(platform, "schedule ")
        unpack_files(self._store.values, platform, self._folder)

    def _open_turns(self) -> list[TurnRow]:
        return [turn for turn in self._store.turns.unfinished() if turn.thread.platform == self._platform]

    def _remember(self, record: _RestoreRecord) -> None:
        self._record = record
        self._store.values.set(self._platform, _KEY, TypeAdapter(_RestoreRecord).dump_json(record).decode())


class RestoreNotices:
    """Tells each affected thread, once, that the state was restored."""

    def __init__(self, platform: str, restores: RestoreHandler, relay: Relay, say: Translator) -> None:
        self._platform = platform
        self._restores = restores
        self._relay = relay
        self._say = say
        self._told: set[tuple[Thread, Phrase]] = set()
        restores.start_serving(self.offer_retry)

    def covers(self, sent_at: float) -> bool:
        """Return whether a message from that time may have been handled before the restore."""
        return sent_at < self._restores.until

    def offer_retry(self, thread: Thread) -> None:
        self._tell(thread, Phrase.RESTORED)

    def explains_unreadable(self, room: RoomId, at: float) -> bool:
        """Return True if the restore may be why a message is unreadable. The room then gets one notice for all."""
        if explains := self.covers(at - _UNREADABLE_FOR):
            self._tell(Thread(self._platform, room, None), Phrase.RESTORED_UNREADABLE)
        return explains

    def _tell(self, thread: Thread, phrase: Phrase) -> None:
        if (thread, phrase) not in self._told:
            self._told.add((thread, phrase))
            self._relay.say(thread, self._say(phrase))
