"""Handles a restored state. Work that it shows as open may have been done since the backup, so none of it runs."""

import time
from dataclasses import dataclass, field
from pathlib import Path

import structlog
from pydantic import TypeAdapter

from sidekicks_bridge.chat.events import RoomId, Thread
from sidekicks_bridge.language import Phrase, Translator
from sidekicks_bridge.relay.draft_store import DraftStore
from sidekicks_bridge.relay.relay import Relay
from sidekicks_bridge.store.backup import unpack_files
from sidekicks_bridge.store.store import Store

_KEY = "restored"
_UNREADABLE_FOR = 120.0
"""An adapter waits up to a minute for a key before it calls a message unreadable."""

log = structlog.get_logger()


@dataclass(slots=True)
class _RestoreRecord:
    untold: list[Thread] = field(default_factory=list)
    until: float | None = 0
    """What was sent before this may have been dealt with. None until the platform is served again."""


def _recall(platform: str, store: Store) -> _RestoreRecord:
    kept = store.values.get(platform, _KEY)
    return TypeAdapter(_RestoreRecord).validate_json(kept) if kept else _RestoreRecord()


def _remember(platform: str, store: Store, record: _RestoreRecord) -> None:
    store.values.set(platform, _KEY, TypeAdapter(_RestoreRecord).dump_json(record).decode())


def set_work_aside(platform: str, folder: Path, store: Store) -> None:
    """Drop open turns, undelivered posts and missed schedules.

    An adapter with files gets a folder `restored` in its own, with the backup's files, and removes it when done.
    """
    log.warning("the state is restored, or has lost its folder: no turn runs again by itself", platform=platform)
    with store.transaction():
        turns = [turn for turn in store.turns.unfinished() if turn.thread.platform == platform]
        drafts = DraftStore(platform, store).load()
        threads = [*(turn.thread for turn in turns), *(draft.thread for draft in drafts if draft.agent)]
        _remember(platform, store, _RestoreRecord([*_recall(platform, store).untold, *threads], None))
        for turn in turns:
            store.turns.set_state(turn, "cancelled")
        store.posts.remove_all(platform)
        store.values.take(platform, "schedule ")
        unpack_files(store.values, platform, folder)


class RestoreNotices:
    """Tells each affected thread, once, that the state was restored."""

    def __init__(self, platform: str, store: Store, relay: Relay, say: Translator) -> None:
        self._platform = platform
        self._relay = relay
        self._say = say
        self._told: set[tuple[Thread, Phrase]] = set()
        record = _recall(platform, store)
        if record.until is None:
            time.sleep(1)  # Slack gives a message's age only to the second, and the last bridge may just have stopped.
            record.until = time.time()
            with store.transaction():
                for thread in record.untold:
                    self.offer_retry(thread)
                _remember(platform, store, _RestoreRecord([], record.until))
        self._until = record.until

    def covers(self, sent_at: float) -> bool:
        """Return whether a message from that time may have been handled before the restore."""
        return sent_at < self._until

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
