"""Shows "typing…" while a turn is under way."""

from contextlib import suppress

import anyio

from sidekicks_bridge.chat.port import ChatAdapter, ChatError
from sidekicks_bridge.turns.events import TurnPhase
from sidekicks_bridge.turns.turn import Turn

_DELAY = 0.3
"""A call at once would compete with the first words, which often need no announcing."""


async def show_typing(adapter: ChatAdapter, turn: Turn) -> None:
    """Keep the notice up until cancelled, except while the agent waits for an answer."""
    await anyio.sleep(_DELAY)
    try:
        while True:
            with suppress(ChatError):
                await adapter.typing(turn.row.thread, turn.phase is not TurnPhase.ASKING, turn.row.agent)
            await anyio.sleep(1)
    finally:
        with anyio.move_on_after(1, shield=True), suppress(ChatError):
            await adapter.typing(turn.row.thread, False, turn.row.agent)
