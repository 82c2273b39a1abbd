"""Gathers what an agent has not yet seen of a thread."""

from contextlib import suppress

import anyio
import structlog

from sidekicks_bridge.chat.events import Message
from sidekicks_bridge.chat.port import ChatError
from sidekicks_bridge.chat.retry import with_retries
from sidekicks_bridge.rooms.connection import PlatformConnection
from sidekicks_bridge.routing.commands import read_command
from sidekicks_bridge.store.store import Store
from sidekicks_bridge.store.transcript import TranscriptEntry
from sidekicks_bridge.store.turns import TurnRow
from sidekicks_bridge.turns.prompt import MAX_ENTRIES, ThreadContext

_PATIENCE = 30.0

log = structlog.get_logger()


async def gather(turn: TurnRow, seen: int | None, chat: PlatformConnection, store: Store) -> ThreadContext:
    """`seen` is None for a new session, which is given the thread's history, the agent's own replies included."""
    after = store.threads.state(turn.thread).floor if seen is None else seen
    stored = store.transcript.since(turn.thread, after, MAX_ENTRIES + 1)
    own = next((entry for entry in stored if entry.id == turn.entry), None) or store.transcript.get(
        turn.thread, turn.entry
    )
    first, entries, unread = None, stored, False
    if seen is None and turn.thread.root and not (first := store.transcript.first(turn.thread)):
        unread = True
        with suppress(ChatError), anyio.move_on_after(_PATIENCE):
            first, earlier = await with_retries(lambda: _from_before_the_bridge(turn, stored, chat))
            entries, unread = stored if after else [*earlier, *stored], False
        if unread:
            log.warning("a thread's history could not be read")
    wanted = [
        entry
        for entry in entries[-MAX_ENTRIES:]
        if entry.allowed
        and entry not in (first, None if turn.handed_by else own)
        and (seen is None or entry.agent != turn.agent)
    ]
    if wanted:
        prompts = store.turns.prompted(turn, [entry.id for entry in wanted], ended_too=seen is not None)
        senders = {entry.sender for entry in wanted if entry.sender}
        barred = {sender for sender in senders if not await chat.is_heard_by(sender, turn.agent)}
        wanted = [entry for entry in wanted if entry.id not in prompts and entry.sender not in barred]
    return ThreadContext(
        first=None if first == own else first,
        entries=wanted,
        incomplete=unread or len(entries) > MAX_ENTRIES,
        own=own,
        replied_to=await _replied_to(own, turn, chat, store) if own else None,
        covers=stored[-1].id if stored else after,
    )


async def _replied_to(
    own: TranscriptEntry, turn: TurnRow, chat: PlatformConnection, store: Store
) -> TranscriptEntry | None:
    """Someone who replies to a message, whoever wrote it, means the agent to see it."""
    if not own.reply_to or own.reply_to == turn.thread.root or store.posts.origin(turn.thread.room, own.reply_to):
        return None
    with suppress(ChatError):
        if message := await chat.adapter.message(turn.thread.room, own.reply_to):
            return _entry(message, allowed=True)
    return None


async def _from_before_the_bridge(
    turn: TurnRow, stored: list[TranscriptEntry], chat: PlatformConnection
) -> tuple[TranscriptEntry | None, list[TranscriptEntry]]:
    known = {entry.message for entry in stored}
    first, earlier = None, []
    for message in await chat.adapter.history(turn.thread, MAX_ENTRIES + 1):
        if message.id in known:
            break
        allowed = await chat.admits(message.sender)
        if message.id == turn.thread.root:
            first = _entry(message, allowed=allowed)
        elif allowed and not read_command(message.text):
            earlier.append(_entry(message, allowed=True))
    return first, earlier


def _entry(message: Message, *, allowed: bool) -> TranscriptEntry:
    return TranscriptEntry(
        0, message.id, message.sender, message.sender_name, None, allowed, message.text, message.files
    )
