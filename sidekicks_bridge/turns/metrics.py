"""Turns a turn's events into log lines and metrics."""

import asyncio
import time

import structlog

from sidekicks_bridge import metrics
from sidekicks_bridge.store.turns import TurnRow
from sidekicks_bridge.turns.events import PhaseChanged, TurnEnded, TurnEvent, TurnOutcome

log = structlog.get_logger()


class TurnMetrics:
    """Times one turn. It writes after the event, so that it delays no prompt and reports only what is committed."""

    def __init__(self, row: TurnRow) -> None:
        self._row = row
        self._accepted_at = time.monotonic()
        self._prompted_at: float | None = None
        self._has_shown_text = False

    def handle(self, event: TurnEvent) -> None:
        match event:
            case PhaseChanged(sends_prompt=True):
                self._prompted_at = time.monotonic()
                asyncio.get_running_loop().call_soon(self._write_start, self._prompted_at - self._accepted_at)
            case TurnEnded(outcome):
                asyncio.get_running_loop().call_soon(self._write_end, outcome, time.monotonic())

    def text_shown(self) -> None:
        """Note that the chat has taken some of the reply's text."""
        if not self._has_shown_text:
            self._has_shown_text = True
            metrics.FIRST_WORDS.labels(self._row.agent).observe(time.monotonic() - self._accepted_at)

    def _write_start(self, waited: float) -> None:
        row, thread = self._row, self._row.thread
        metrics.QUEUE_WAIT.labels(row.agent).observe(waited)
        where = {"platform": thread.platform, "room": thread.room, "thread": thread.root or ""}
        log.info(
            "turn started", turn=row.id, agent=row.agent, requester=row.requester, waited=round(waited, 3), **where
        )

    def _write_end(self, outcome: TurnOutcome, ended_at: float) -> None:
        row = self._row
        metrics.TURNS.labels(row.thread.platform, row.agent, outcome.state).inc()
        details: dict[str, object] = {}
        if outcome.cause:
            details = {"cause": outcome.cause.name.lower(), "detail": outcome.note}
        if self._prompted_at is not None:
            took = ended_at - self._prompted_at
            metrics.TURN_DURATION.labels(row.agent).observe(took)
            details["took"] = round(took, 3)
        log.info("turn ended", turn=row.id, agent=row.agent, state=outcome.state, **details)
