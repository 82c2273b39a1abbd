"""Listens to a session while no prompt runs in it."""

from collections.abc import Callable

import anyio

from sidekicks_bridge.agents.session import AgentSession, SessionListener
from sidekicks_bridge.agents.updates import CostReport, Json, MediaChunk, PermissionRequest, TextChunk, ToolCall, Update
from sidekicks_bridge.turns.budgets import CostMeter
from sidekicks_bridge.turns.events import AgentUpdated
from sidekicks_bridge.turns.reply_writer import LATE_TEXT
from sidekicks_bridge.turns.turn import Turn

_MAX_KEPT = 20_000
"""How many updates wait for a turn to take them."""


class SessionWatcher:
    """Gives late text and cost to the turn before. Work that the agent begins by itself waits for a turn of its own."""

    def __init__(self, turn: Turn, session: AgentSession, meter: CostMeter, begin_turn: Callable[[], bool]) -> None:
        """`begin_turn` asks for that turn, and returns False if there will be none."""
        self._turn = turn
        self._meter = meter
        self._begin_turn = begin_turn
        self._late_until = anyio.current_time() + (0 if session.jobs else LATE_TEXT)
        self._kept: list[Update] | None = None
        """None until the agent has begun to work."""
        self._is_refused = turn.stop_request is not None
        self._successor: SessionListener | None = None
        self._settled = anyio.Event()

    @property
    def has_work(self) -> bool:
        return self._kept is not None and not self._settled.is_set()

    def hand_over(self, successor: SessionListener) -> bool:
        """Pass on all that waits. Return whether the agent had begun to work."""
        has_work = self.has_work
        self._successor = successor
        self._settled.set()
        for update in self._kept or ():
            successor.update(update)
        self._kept = None
        return has_work

    def refuse(self) -> None:
        """Cancel the requests that wait, and all later ones."""
        for update in self._kept or ():
            if isinstance(update, CostReport):
                self._meter.report(update)
        self._kept, self._is_refused = None, True
        self._settled.set()

    def update(self, update: Update | None) -> None:
        if update is None:
            return
        if self._kept is None and self._is_new_work(update):
            self._begin()
        if self._kept is not None:
            if len(self._kept) < _MAX_KEPT:
                self._kept.append(update)
        elif isinstance(update, CostReport):
            self._meter.report(update)
        elif isinstance(update, TextChunk | MediaChunk):
            self._turn.emit(AgentUpdated(update))

    async def permit(self, request: PermissionRequest) -> str | None:
        successor = await self._until_taken_over()
        return await successor.permit(request) if successor else None

    async def elicit(self, request: Json) -> Json:
        successor = await self._until_taken_over()
        return await successor.elicit(request) if successor else {"action": "cancel"}

    def _is_new_work(self, update: Update) -> bool:
        if isinstance(update, ToolCall):
            return update.title is not None and update.status not in ("completed", "failed")
        return isinstance(update, TextChunk | MediaChunk) and anyio.current_time() >= self._late_until

    def _begin(self) -> None:
        if self._kept is None and not (self._is_refused or self._settled.is_set()):
            self._is_refused = not self._begin_turn()
            self._kept = None if self._is_refused else []

    async def _until_taken_over(self) -> SessionListener | None:
        self._begin()
        if not self._is_refused:
            await self._settled.wait()
        return self._successor
