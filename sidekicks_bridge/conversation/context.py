"""Gathers what an agent has not yet seen of a thread."""

from collections.abc import Collection

import structlog

from sidekicks_bridge.chat.events import Message
from sidekicks_bridge.chat.port import ChatError
from sidekicks_bridge.conversation.chat import Chat
from sidekicks_bridge.conversation.prompts import MAX_ENTRIES, Context
from sidekicks_bridge.routing.commands import read_command
from sidekicks_bridge.store.store import Store
from sidekicks_bridge.store.transcript import Entry
from sidekicks_bridge.store.turns import TurnRow

log = structlog.get_logger()


async def gather(
    turn: TurnRow, seen: int | None, prompts: Collection[int], chat: Chat, store: Store
) -> tuple[Context, int]:
    """The context, and the last entry that it covers.

    `seen` is None for a new session, which is given the thread's history, the agent's own replies included.
    `prompts` are the entries that reach the agent as turns of their own.
    """
    after = store.threads.state(turn.thread).floor if seen is None else seen
    stored = store.transcript.since(turn.thread, after, MAX_ENTRIES + 1)
    covered = stored[-1].id if stored else after
    first, entries, unread = None, stored, False
    if seen is None and turn.thread.root and not (first := store.transcript.first(turn.thread)):
        try:
            first, earlier = await _from_before_the_bridge(turn, stored, chat)
            entries = stored if after else [*earlier, *stored]
        except ChatError as error:
            log.warning("a thread's history could not be read", reason=str(error))
            unread = True
    wanted = [
        entry
        for entry in entries[-MAX_ENTRIES:]
        if entry.allowed and entry != first and entry.id not in prompts and (seen is None or entry.agent != turn.agent)
    ]
    quoted = None if first and first.id in prompts else first
    return Context(quoted, wanted, incomplete=unread or len(entries) > MAX_ENTRIES), covered


async def _from_before_the_bridge(turn: TurnRow, stored: list[Entry], chat: Chat) -> tuple[Entry | None, list[Entry]]:
    known = {entry.message for entry in stored}
    first, earlier = None, []
    for message in await chat.adapter.history(turn.thread, MAX_ENTRIES + 1):
        if message.id == turn.thread.root:
            first = _entry(message)
        elif message.id in known:
            break
        elif not read_command(message.text) and await chat.admits(message.sender):
            earlier.append(_entry(message))
    return first, earlier


def _entry(message: Message) -> Entry:
    return Entry(0, message.id, message.sender, message.sender_name, None, True, message.text)
