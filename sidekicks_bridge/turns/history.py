"""Reads what an agent has not yet seen of a thread."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import anyio
import structlog

from sidekicks_bridge.chat.events import Message, Thread
from sidekicks_bridge.chat.port import ChatAdapter, ChatError
from sidekicks_bridge.chat.retry import with_retries
from sidekicks_bridge.rooms.access import AccessControl
from sidekicks_bridge.routing.access import Role
from sidekicks_bridge.routing.commands import read_command
from sidekicks_bridge.store.store import Store
from sidekicks_bridge.store.transcript import TranscriptEntry
from sidekicks_bridge.store.turns import TurnRow
from sidekicks_bridge.turns.prompt import MAX_ENTRIES, ThreadContext

_TIMEOUT = 30.0
"""For each step that asks the platform. Past it, the prompt says that some messages are left out."""
_JUST_BEFORE = 300.0
"""For how many seconds a post in the room can be part of its author's next request."""
_MAX_LEAD_UP = 10
_ENTRIES_SEARCHED = 200

log = structlog.get_logger()


class HistoryReader:
    """Builds a turn's `ThreadContext` from the transcript, and from the platform where that is not enough."""

    def __init__(self, store: Store, adapter: ChatAdapter, access: AccessControl) -> None:
        self._store = store
        self._adapter = adapter
        self._access = access

    async def context_for(self, turn: TurnRow, seen: int | None) -> ThreadContext:
        """`seen` is the last entry that the session was given. A new session gets the agent's own replies too."""
        transcript, thread = self._store.transcript, turn.thread
        is_new_session = seen is None
        after = self._store.threads.state(thread).floor if seen is None else seen
        stored = transcript.since(thread, after, MAX_ENTRIES + 1)
        edits = {} if is_new_session else transcript.edited_since(thread, after, MAX_ENTRIES)
        entries = await self._completed(thread, stored)
        incomplete = len(stored) > MAX_ENTRIES or any(entry.raw for entry in entries)
        own = next((entry for entry in entries if entry.id == turn.entry), None) or transcript.get(thread, turn.entry)
        first = None
        lead_up: list[TranscriptEntry] = []
        if is_new_session and thread.root:
            first, earlier = await self._beginning(thread, stored)
            entries = entries if after else [*(earlier or ()), *entries]
            incomplete = incomplete or earlier is None or len(entries) > MAX_ENTRIES
            if first and not after:
                lead_up = await self._lead_up(turn, first)
        shown_apart = (first, None if turn.handed_by else own)
        candidates = [entry for entry in entries[-MAX_ENTRIES:] if entry not in shown_apart and not entry.raw]
        replied_to = await self._replied_to(own, thread) if own else None
        return ThreadContext(
            first=None if first == own else first,
            entries=await self._quotable(turn, candidates, is_new_session=is_new_session),
            incomplete=incomplete,
            own=own,
            replied_to=replied_to,
            covers=max(after, *edits, *(entry.id for entry in stored[-1:]), 0),
            edited=await self._seen_before_edit(turn, list(edits.values()), after),
            lead_up=[entry for entry in lead_up if not replied_to or entry.message != replied_to.message],
        )

    async def _seen_before_edit(self, turn: TurnRow, edited: list[TranscriptEntry], seen: int) -> list[TranscriptEntry]:
        """Return those of the edited entries that the session was given: as context, as a turn or by steering."""
        if not edited:
            return []
        floor = self._store.threads.state(turn.thread).floor
        prompts = self._store.turns.prompted(turn, [entry.id for entry in edited], ended_too=True)
        given = [
            entry
            for entry in edited
            if (entry.id > floor or entry.message == turn.thread.root) and (entry.id <= seen or entry.id in prompts)
        ]
        completed = [entry for entry in await self._completed(turn.thread, given) if not entry.raw]
        return await self._quotable(turn, completed, is_new_session=True)

    async def _lead_up(self, turn: TurnRow, first: TranscriptEntry) -> list[TranscriptEntry]:
        """Return what the person who began the thread posted in the room just before, since their last request.

        Once someone else has posted in between, only files count: words were then part of another conversation.
        """
        room = turn.thread.room
        if not (first.id and first.message) or first.unaddressed or self._store.posts.origin(room, first.message):
            return []
        posted: list[TranscriptEntry] = []
        is_interrupted = False
        for entry in self._store.transcript.in_room_before(room, first, _JUST_BEFORE, _ENTRIES_SEARCHED):
            is_outside_threads = entry.thread is not None and entry.thread.root == entry.message
            if entry.sender != first.sender:
                is_interrupted |= is_outside_threads
            elif not entry.unaddressed or len(posted) == _MAX_LEAD_UP:
                break
            elif is_outside_threads and (entry.files or not is_interrupted):
                posted.insert(0, entry)
        completed = [entry for entry in await self._completed(turn.thread, posted) if not entry.raw]
        return await self._quotable(turn, completed, is_new_session=True)

    async def _quotable(
        self, turn: TurnRow, entries: list[TranscriptEntry], *, is_new_session: bool
    ) -> list[TranscriptEntry]:
        """Leave out what strangers said, what the session has said itself, and what reaches it as a turn."""
        entries = [entry for entry in entries if entry.allowed and (is_new_session or entry.agent != turn.agent)]
        if not entries:
            return []
        prompts = self._store.turns.prompted(turn, [entry.id for entry in entries], ended_too=not is_new_session)
        barred = set()
        for sender in {entry.sender for entry in entries if entry.sender}:
            role = self._access.known_role(sender) or Role.USER
            if not await self._access.may_use(sender, role, turn.agent):
                barred.add(sender)
        return [entry for entry in entries if entry.id not in prompts and entry.sender not in barred]

    async def _completed(self, thread: Thread, entries: list[TranscriptEntry]) -> list[TranscriptEntry]:
        """Look up the senders and names that were skipped when chatter was stored. What fails stays raw."""
        done: dict[int, TranscriptEntry] = {}
        if raw := [entry for entry in entries if entry.raw]:
            with suppress(ChatError), anyio.move_on_after(_TIMEOUT):
                for entry in reversed(raw):
                    done[entry.id] = await with_retries(partial(self._complete, thread, entry))
        return [done.get(entry.id, entry) for entry in entries]

    async def _complete(self, thread: Thread, entry: TranscriptEntry) -> TranscriptEntry:
        assert entry.message and entry.sender
        allowed = await self._access.role(entry.sender) >= Role.USER
        if not allowed and entry.message != (entry.thread or thread).root:
            self._store.transcript.remove(entry)
            return replace(entry, allowed=False, raw=False)
        raw = Message(thread.room, entry.message, entry.sender, entry.name, entry.text, files=entry.files)
        message = await self._adapter.complete(raw)
        assert isinstance(message, Message)
        completed = replace(
            entry, name=message.sender_name, text=message.text, files=message.files, allowed=allowed, raw=False
        )
        self._store.transcript.complete(entry, completed)
        return completed

    async def _beginning(
        self, thread: Thread, stored: list[TranscriptEntry]
    ) -> tuple[TranscriptEntry | None, list[TranscriptEntry] | None]:
        """Return the thread's first message, and those from before the bridge saw it, or None if they are unknown."""
        if first := self._store.transcript.first(thread):
            (first,) = await self._completed(thread, [first])
            return (None, None) if first.raw else (first, [])
        with suppress(ChatError), anyio.move_on_after(_TIMEOUT):
            return await with_retries(partial(self._fetch_beginning, thread, stored))
        log.warning("a thread's history could not be read")
        return None, None

    async def _fetch_beginning(
        self, thread: Thread, stored: list[TranscriptEntry]
    ) -> tuple[TranscriptEntry | None, list[TranscriptEntry]]:
        known = {entry.message for entry in stored}
        first = None
        earlier = []
        for message in await self._adapter.history(thread, MAX_ENTRIES + 1):
            if message.id in known:
                break
            allowed = await self._access.role(message.sender) >= Role.USER
            if message.id == thread.root:
                first = _entry(message, allowed=allowed)
            elif allowed and not read_command(message.text):
                earlier.append(_entry(message, allowed=True))
        return first, earlier

    async def _replied_to(self, own: TranscriptEntry, thread: Thread) -> TranscriptEntry | None:
        """Someone who replies to a message, whoever wrote it, means the agent to see it."""
        if not own.reply_to or own.reply_to == thread.root or self._store.posts.origin(thread.room, own.reply_to):
            return None
        with suppress(ChatError):
            if message := await self._adapter.message(thread.room, own.reply_to):
                return _entry(message, allowed=True)
        return None


def _entry(message: Message, *, allowed: bool) -> TranscriptEntry:
    return TranscriptEntry(
        0, message.id, message.sender, message.sender_name, None, allowed, message.text, message.files
    )
