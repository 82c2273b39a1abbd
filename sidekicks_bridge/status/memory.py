"""Measures agents' memory. That may take seconds, so it runs in the background, and only when someone asks."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from math import inf

import anyio
import structlog
from anyio.abc import TaskGroup

from sidekicks_bridge.language import UserFacingError
from sidekicks_bridge.supervisor.process import AgentProcess

_MIN_INTERVAL = 4.0
_MAX_AGE = 120.0
_TIMEOUT = 30.0

log = structlog.get_logger()


@dataclass(slots=True)
class _MemorySample:
    size: int | None = None
    at: float = -inf
    again_at: float = -inf
    done: anyio.Event = field(default_factory=anyio.Event)


class MemorySampler:
    """Keeps the latest measure of each agent process's memory."""

    def __init__(self, tasks: TaskGroup) -> None:
        self._tasks = tasks
        self._readings: dict[AgentProcess, _MemorySample] = {}

    async def refresh(self, processes: Collection[AgentProcess], patience: float) -> None:
        """Start measuring the processes that are due, and wait up to `patience` seconds for the results."""
        self._readings = {process: self._readings.get(process) or _MemorySample() for process in processes}
        for process, reading in self._readings.items():
            if anyio.current_time() >= reading.again_at:
                reading.again_at = inf
                reading.done = anyio.Event()
                self._tasks.start_soon(self._measure, process, reading)
        if not patience:
            return
        with anyio.move_on_after(patience):
            for reading in list(self._readings.values()):
                await reading.done.wait()

    def of(self, process: AgentProcess) -> int | None:
        """Return a process's memory in bytes, or None if there is no recent measure."""
        reading = self._readings.get(process)
        return reading.size if reading and anyio.current_time() < reading.at + _MAX_AGE else None

    async def _measure(self, process: AgentProcess, reading: _MemorySample) -> None:
        """Measure a process, and set when to do so again: the longer it takes, the later."""
        began = anyio.current_time()
        size = None
        try:
            with anyio.move_on_after(_TIMEOUT), suppress(UserFacingError, OSError):
                size = await process.memory() or None
        except Exception:  # Looking at the bridge must never end it.
            log.exception("an agent's memory could not be measured")
        reading.size = size
        reading.at = anyio.current_time()
        reading.again_at = reading.at + max(_MIN_INTERVAL if size else 1, 10 * (reading.at - began))
        reading.done.set()
