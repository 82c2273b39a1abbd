"""Listens to a session while no prompt runs in it."""

from collections.abc import Callable

import anyio

from sidekicks_bridge.agents.session import AgentSession, SessionListener
from sidekicks_bridge.agents.updates import CostReport, Json, MediaChunk, PermissionRequest, TextChunk, ToolCall, Update
from sidekicks_bridge.turns.budgets import CostMeter
from sidekicks_bridge.turns.events import AgentUpdated
from sidekicks_bridge.turns.reply_writer import LATE_TEXT
from sidekicks_bridge.turns.tool_calls import ToolCallTracker
from sidekicks_bridge.turns.turn import Turn

_MAX_KEPT = 20_000
"""How many updates wait for a turn to take them."""


class SessionWatcher:
    """Gives late text and cost to the turn before. Work that the agent begins by itself waits for a turn of its own."""

    def __init__(
        self,
        turn: Turn,
        session: AgentSession,
        meter: CostMeter,
        calls: ToolCallTracker,
        begin_turn: Callable[[], bool],
        on_hand_over: Callable[[], None],
    ) -> None:
        """`begin_turn` asks for that turn, and returns False if there will be none."""
        self._turn = turn
        self._meter = meter
        self._calls = calls
        self._begin_turn = begin_turn
        self._on_hand_over = on_hand_over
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
        self._on_hand_over()
        self._successor = successor
        self._settled.set()
        for update in self._kept or ():
            successor.update(update)
        self._kept = None
        return has_work

    def refuse(self) -> None:
        """Cancel the requests that wait, and all later ones. What the agent has done is put on record."""
        kept, self._kept, self._is_refused = self._kept, None, True
        self._settled.set()
        for update in kept or ():
            self._give_to_earlier_turn(update)
        for ended in self._calls.end_all():
            self._turn.emit(ended)

    def update(self, update: Update | None) -> None:
        if update is None:
            return
        if self._kept is None and self._is_new_work(update):
            self._begin()
        if self._kept is not None and len(self._kept) < _MAX_KEPT:
            self._kept.append(update)
        else:
            self._give_to_earlier_turn(update)

    async def permit(self, request: PermissionRequest) -> str | None:
        successor = await self._until_taken_over()
        return await successor.permit(request) if successor else None

    async def elicit(self, request: Json) -> Json:
        successor = await self._until_taken_over()
        return await successor.elicit(request) if successor else {"action": "cancel"}

    def _give_to_earlier_turn(self, update: Update) -> None:
        match update:
            case CostReport():
                self._meter.report(update)
            case TextChunk() | MediaChunk():
                self._turn.emit(AgentUpdated(update))
            case ToolCall() if self._calls.is_current(update) and (ended := self._calls.update(update)):
                self._turn.emit(ended)

    def _is_new_work(self, update: Update) -> bool:
        if isinstance(update, ToolCall):
            has_begun = update.title is not None and update.status not in ("completed", "failed")
            return has_begun or bool(update.is_job_result and update.exit_code)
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
