"""What the log and the metrics say of one turn."""

import asyncio
import time

import structlog

from sidekicks_bridge import metrics
from sidekicks_bridge.store.turns import TurnRow
from sidekicks_bridge.turns.prompt_run import TurnOutcome

log = structlog.get_logger()


class TurnMetrics:
    def __init__(self, row: TurnRow) -> None:
        self._row = row
        self._accepted = time.monotonic()
        self._prompted: float | None = None
        self._spoke = False

    @property
    def age(self) -> float:
        """Seconds since this run of the bridge took the turn on."""
        return time.monotonic() - self._accepted

    def prompted(self) -> None:
        """Written down once the prompt is on its way."""
        self._prompted = self.age
        asyncio.get_running_loop().call_soon(self._write_start, self._prompted)

    def spoke(self) -> None:
        if not self._spoke:
            self._spoke = True
            metrics.FIRST_WORDS.labels(self._row.agent).observe(self.age)

    def ended(self, ending: TurnOutcome) -> None:
        row = self._row
        facts: dict[str, object] = {"cause": ending.cause.name.lower(), "detail": ending.note} if ending.cause else {}
        metrics.TURNS.labels(row.thread.platform, row.agent, ending.state).inc()
        if self._prompted is not None:
            metrics.TURN_DURATION.labels(row.agent).observe(took := self.age - self._prompted)
            facts["took"] = round(took, 3)
        log.info("turn ended", turn=row.id, agent=row.agent, state=ending.state, **facts)

    def _write_start(self, waited: float) -> None:
        row, thread = self._row, self._row.thread
        metrics.QUEUE_WAIT.labels(row.agent).observe(waited)
        where = {"platform": thread.platform, "room": thread.room, "thread": thread.root or ""}
        log.info(
            "turn started", turn=row.id, agent=row.agent, requester=row.requester, waited=round(waited, 3), **where
        )
