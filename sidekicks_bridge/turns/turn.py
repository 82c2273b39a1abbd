"""A turn's state machine."""

import time
from collections.abc import Sequence

import anyio

from sidekicks_bridge.rooms.access import UserAccess
from sidekicks_bridge.sessions.keys import SessionKey
from sidekicks_bridge.store.turns import TurnRow, TurnState, TurnStore
from sidekicks_bridge.supervisor.slots import QueuePosition
from sidekicks_bridge.turns.events import (
    PhaseChanged,
    QueuedForAgent,
    TurnEnded,
    TurnEvent,
    TurnListener,
    TurnOutcome,
    TurnPhase,
)

_NEXT_PHASES = {
    TurnPhase.QUEUED: {TurnPhase.STEERING, TurnPhase.PREPARING, TurnPhase.SUSPENDED},
    TurnPhase.STEERING: {TurnPhase.QUEUED},
    TurnPhase.PREPARING: {TurnPhase.WAITING, TurnPhase.RUNNING, TurnPhase.SUSPENDED},
    TurnPhase.WAITING: {TurnPhase.PREPARING, TurnPhase.SUSPENDED},
    TurnPhase.RUNNING: {TurnPhase.PREPARING, TurnPhase.ASKING, TurnPhase.STOPPING, TurnPhase.CHECKING},
    TurnPhase.ASKING: {TurnPhase.RUNNING, TurnPhase.STOPPING, TurnPhase.CHECKING},
    TurnPhase.CHECKING: {TurnPhase.RUNNING, TurnPhase.STOPPING, TurnPhase.COLLECTING},
    TurnPhase.STOPPING: {TurnPhase.COLLECTING},
    TurnPhase.COLLECTING: set(),
    TurnPhase.SUSPENDED: set(),
    TurnPhase.ENDED: set(),
}
"""Besides these, `Turn.end` leads from any phase to ENDED. RUNNING goes back only if the agent refused the prompt
unread."""

_BEFORE_THE_AGENT = {TurnPhase.QUEUED, TurnPhase.PREPARING, TurnPhase.WAITING, TurnPhase.SUSPENDED}
"""Stored as queued: such a turn runs after a restart. Any other may have had effects, and does not."""


class Turn:
    """One prompt and its reply. It holds the phase, stores it and emits events; `TurnRunner` does the work."""

    def __init__(self, row: TurnRow, store: TurnStore, listeners: Sequence[TurnListener]) -> None:
        self.row = row
        self.key = SessionKey(row.thread, row.agent)
        self.access: UserAccess | None = None
        """The requester's, as last looked up."""
        self.position: QueuePosition | None = None
        """Its place in the supervisor's queue, while it is WAITING."""
        self.stop_request: TurnOutcome | None = None
        """The outcome that whoever first stopped it asked for."""
        self.terminal_note = ""
        """What the agent is told about a person's work on the thread in a terminal."""
        self.preparation = anyio.CancelScope()
        """Cancelled if the turn is suspended or ended before it has reached the agent."""
        self._phase = TurnPhase.QUEUED if row.state == "queued" else TurnPhase.RUNNING
        self._store = store
        self._listeners = listeners
        self._accepted_at = time.monotonic()

    @property
    def phase(self) -> TurnPhase:
        return self._phase

    @property
    def is_open(self) -> bool:
        return self._phase is not TurnPhase.ENDED

    @property
    def is_before_agent(self) -> bool:
        """Whether it is open, and the agent has seen nothing of it."""
        return self._phase in _BEFORE_THE_AGENT

    @property
    def age(self) -> float:
        """Seconds since this run of the bridge took the turn on."""
        return time.monotonic() - self._accepted_at

    def emit(self, event: TurnEvent) -> None:
        for listener in self._listeners:
            listener(event)

    def move_to(self, phase: TurnPhase) -> None:
        """Enter the phase, and store it if that changes whether a restart would run the turn."""
        before = self._phase
        if phase is before:
            return
        if phase not in _NEXT_PHASES[before]:
            raise RuntimeError(f"A turn cannot go from {before.name} to {phase.name}.")
        state: TurnState = "queued" if phase in _BEFORE_THE_AGENT else "running"
        if state != self.row.state:
            self._store.set_state(self.row, state)
        self._phase = phase
        if phase is TurnPhase.SUSPENDED:
            self.preparation.cancel()
        self.emit(PhaseChanged(before, phase))

    def set_position(self, position: QueuePosition | None) -> None:
        """Follow the supervisor's queue. None means that the wait is over."""
        if self._phase not in (TurnPhase.PREPARING, TurnPhase.WAITING):
            return  # It has just been stopped, and has yet to leave that queue.
        self.position = position
        self.move_to(TurnPhase.WAITING if position else TurnPhase.PREPARING)
        if position:
            self.emit(QueuedForAgent(position))

    def end(self, outcome: TurnOutcome) -> None:
        """Store the outcome. Call it inside a transaction, so that the reply's last lines are stored with it."""
        if self.is_before_agent:
            self.preparation.cancel()
        self._store.set_state(self.row, outcome.state)
        self._phase = TurnPhase.ENDED
        self.emit(TurnEnded(outcome))
