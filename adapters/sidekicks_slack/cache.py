"""Caches Slack's answers briefly, so that lost access soon ends."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

import anyio
import structlog
from cachetools import LRUCache

from sidekicks_bridge.chat.port import ChatError, RateLimited, Refused
from sidekicks_slack.api import Json

FRESH_SECONDS = 60.0
STALE_SECONDS = 3600.0
"""An expired answer is used up to this age while Slack rate-limits its refresh."""
_MAX_ANSWERS = 5000

log = structlog.get_logger()


@dataclass(slots=True)
class _RunningLookup:
    finished: anyio.Event = field(default_factory=anyio.Event)
    answer: Json | None = None
    error: ChatError | None = None


class LookupCache:
    """Answers by key. Concurrent lookups of one key share one call."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._answers: LRUCache[str, tuple[float, Json]] = LRUCache(_MAX_ANSWERS)
        self._running: dict[str, _RunningLookup] = {}

    def peek(self, key: str) -> Json:
        """Return the last answer, however old, or an empty one."""
        return self._answers.get(key, (0.0, {}))[1]

    async def get(self, key: str, fetch: Callable[[], Awaitable[Json]], fresh_for: float = FRESH_SECONDS) -> Json:
        """Return the answer, fetching it if it has expired. A refusal is an empty answer; an outage raises."""
        if self._age(key) < fresh_for:
            return self.peek(key)
        try:
            return await self._fetch_once(key, fetch)
        except RateLimited:
            if self._age(key) < STALE_SECONDS:
                return self.peek(key)
            raise

    def _age(self, key: str) -> float:
        if key not in self._answers:
            return float("inf")
        return self._clock() - self._answers[key][0]

    async def _fetch_once(self, key: str, fetch: Callable[[], Awaitable[Json]]) -> Json:
        while running := self._running.get(key):  # Again, if the caller that made the call was cancelled.
            await running.finished.wait()
            if running.error:
                raise running.error
            if running.answer is not None:
                return running.answer
        running = self._running[key] = _RunningLookup()
        try:
            running.answer = await fetch()
        except Refused as error:
            log.warning("Slack would not say", about=key, reason=str(error))
            running.answer = {}
        except ChatError as error:
            running.error = error
            raise
        finally:
            del self._running[key]
            running.finished.set()
        self._answers[key] = (self._clock(), running.answer)
        return running.answer
