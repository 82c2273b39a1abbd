"""Shows the platform's status line while a turn is under way, and falls back to a line in the reply."""

from contextlib import suppress

import anyio

from sidekicks_bridge.chat.outgoing import Author
from sidekicks_bridge.chat.port import ChatAdapter, ChatError
from sidekicks_bridge.turns.events import TurnPhase
from sidekicks_bridge.turns.reply_writer import ReplyWriter
from sidekicks_bridge.turns.turn import Turn

_DELAY = 0.3
"""A call at once would compete with the first words, which often need no announcing."""
_CALL_TIMEOUT = 2.0
_TRUSTED_FOR = 8.0
"""A platform may take the status and not show it. Nor has it a Stop button, which the line in the reply has."""


async def show_status(adapter: ChatAdapter, turn: Turn, reply: ReplyWriter, text: str) -> None:
    """Keep the status up until cancelled, except while the agent waits for an answer."""
    await anyio.sleep(_DELAY)
    trusted_until = anyio.current_time() + _TRUSTED_FOR
    try:
        while True:
            is_taken = await _set(adapter, turn, reply.author, "" if turn.phase is TurnPhase.ASKING else text)
            if not is_taken or anyio.current_time() > trusted_until:
                reply.show_working()
            await anyio.sleep(1)
    finally:
        with anyio.CancelScope(shield=True):
            await _set(adapter, turn, reply.author, "")


async def _set(adapter: ChatAdapter, turn: Turn, author: Author, text: str) -> bool:
    with anyio.move_on_after(_CALL_TIMEOUT), suppress(ChatError):
        return await adapter.status(turn.row.thread, author, text)
    return False
