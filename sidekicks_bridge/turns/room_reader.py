"""Reads a room's messages and notes as one turn may see them."""

import time
from dataclasses import dataclass, replace

import anyio

from sidekicks_bridge.chat.events import Message, Thread, UserId
from sidekicks_bridge.chat.port import ChatAdapter, ChatError
from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.rooms.access import AccessControl
from sidekicks_bridge.routing.access import Role
from sidekicks_bridge.store.notes import RoomNote
from sidekicks_bridge.store.store import Store
from sidekicks_bridge.store.transcript import TranscriptEntry
from sidekicks_bridge.store.turns import TurnRow
from sidekicks_bridge.turns.prompt import masked

_BATCH = 100
_MAX_BATCHES = 20
_NAMES_TIMEOUT = 3.0


@dataclass(frozen=True, slots=True)
class MessagePage:
    """Some of a room's messages, newest first."""

    entries: list[TranscriptEntry]
    has_more: bool = False
    last_read: int | None = None
    """Where the next page begins."""


class RoomReader:
    """Gives only what is in the turn's own room, is its requester's to read, and comes from its agent's users."""

    def __init__(
        self, config: LiveConfig, store: Store, adapter: ChatAdapter, access: AccessControl, mask: Masker
    ) -> None:
        self._config = config
        self._store = store
        self._adapter = adapter
        self._access = access
        self._mask = mask

    async def notes(self, turn: TurnRow) -> list[RoomNote]:
        return [note for note in self._store.notes.all(turn.thread) if await self._is_heard(note.author, turn)]

    async def search(self, turn: TurnRow, words: list[str], limit: int, before: int | None = None) -> MessagePage:
        """Return the latest messages that have all the words. The turn's own request is left out."""
        found: list[TranscriptEntry] = []
        for _ in range(_MAX_BATCHES):
            ids = await self._store.search.newest(turn.thread.room, words, _BATCH, before)
            found += await self._visible(turn, self._store.transcript.by_ids([id_ for id_ in ids if id_ != turn.entry]))
            if len(found) > limit:
                return MessagePage(await self._readable(found[:limit]), True, found[limit - 1].id)
            if len(ids) < _BATCH:
                return MessagePage(await self._readable(found))
            before = ids[-1]
        return MessagePage(await self._readable(found), True, before)

    async def thread(
        self, turn: TurnRow, thread: Thread, limit: int, before: int | None, linked: TranscriptEntry | None
    ) -> MessagePage:
        """Return a thread's latest messages. `linked` is one of them, from the platform, which may not be stored."""
        stored = self._store.transcript.latest_in(thread, limit, before)
        is_missing = linked is not None and all(entry.message != linked.message for entry in stored)
        entries = await self._visible(turn, stored)
        if linked and is_missing and before is None:
            entries += await self._visible(turn, [linked])
        return MessagePage(await self._readable(entries), len(stored) == limit, stored[-1].id if stored else None)

    async def _visible(self, turn: TurnRow, entries: list[TranscriptEntry]) -> list[TranscriptEntry]:
        room, expired = turn.thread.room, time.time() - self._config.current.bridge.retention
        readable = [
            entry
            for entry in entries
            if entry.thread
            and (entry.thread.platform, entry.thread.room) == (turn.thread.platform, room)
            and (entry.text or entry.files)
            and entry.at >= expired
            and self._adapter.may_read(room, turn.requester, entry.at)
        ]
        senders = {entry.sender for entry in readable if entry.sender}
        barred = {sender for sender in senders if not await self._is_heard(sender, turn)}
        return [entry for entry in readable if entry.sender not in barred]

    async def _is_heard(self, person: UserId, turn: TurnRow) -> bool:
        role = await self._access.role(person)
        return role >= Role.USER and await self._access.may_use(person, role, turn.agent)

    async def _readable(self, entries: list[TranscriptEntry]) -> list[TranscriptEntry]:
        """Give raw entries their names, and mask secrets. Links are not followed, as they may lead to other rooms."""
        senders = {entry.sender: replace(_as_message(entry), text="") for entry in entries if entry.raw}
        with anyio.move_on_after(_NAMES_TIMEOUT):
            for message in senders.values():
                try:
                    await self._adapter.complete(message)
                except ChatError:
                    break
        return [masked(self._previewed(entry) if entry.raw else entry, self._mask) for entry in entries]

    def _previewed(self, entry: TranscriptEntry) -> TranscriptEntry:
        message = self._adapter.preview(_as_message(entry))
        assert isinstance(message, Message)
        return replace(entry, name=message.sender_name, text=message.text)


def _as_message(entry: TranscriptEntry) -> Message:
    assert entry.thread and entry.message and entry.sender
    return Message(entry.thread.room, entry.message, entry.sender, entry.name, entry.text)
