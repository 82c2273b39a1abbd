"""Lets one task at a time work on a thread's pull requests, and gives it the thread's checkout."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

import anyio

from sidekicks_bridge.chat.events import Thread
from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.config.resolved import AgentConfig
from sidekicks_bridge.language import Phrase, UserFacingError
from sidekicks_bridge.pull_requests.ended_turns import TurnEndings
from sidekicks_bridge.store.turns import TurnRow
from sidekicks_bridge.turns.queue import TurnQueue
from sidekicks_bridge.turns.thread_git import ThreadGit
from sidekicks_bridge.turns.workplaces import ThreadWorkplaces


@dataclass
class _ThreadLock:
    lock: anyio.Lock = field(default_factory=anyio.Lock)
    superseded: anyio.Event = field(default_factory=anyio.Event)


class PullRequestLocks:
    """A thread's rows in `PullRequestStore` are changed only inside `exclusive`."""

    def __init__(
        self, config: LiveConfig, turns: TurnQueue, endings: TurnEndings, workplaces: ThreadWorkplaces
    ) -> None:
        self._config = config
        self._turns = turns
        self._endings = endings
        self._workplaces = workplaces
        self._locks: WeakValueDictionary[Thread, _ThreadLock] = WeakValueDictionary()

    @asynccontextmanager
    async def exclusive(self, thread: Thread) -> AsyncIterator[anyio.Event]:
        """Yield an event that is set when a later task wants the thread. A card is then withdrawn for it."""
        shared = self._locks.setdefault(thread, _ThreadLock())
        shared.superseded.set()
        superseded = shared.superseded = anyio.Event()
        async with shared.lock:
            yield superseded

    def is_locked(self, thread: Thread) -> bool:
        return thread in self._locks and self._locks[thread].lock.locked()

    def is_idle(self, thread: Thread) -> bool:
        return not self._turns.open_in(thread)

    async def until_idle(self, thread: Thread) -> None:
        while not self.is_idle(thread):
            await self._endings.wait()

    def find_agent(self, turn: TurnRow) -> AgentConfig | None:
        """Return None if a reload has removed the turn's agent."""
        return self._config.current.agents.get(turn.agent)

    async def work_of(self, turn: TurnRow, channel: str) -> ThreadGit:
        if self.find_agent(turn) is None:
            raise UserFacingError(Phrase.NO_LONGER_ALLOWED)
        workplace = await self._workplaces.find(turn.thread, turn.agent, channel, direct=turn.direct)
        return await self._workplaces.work(turn.thread, workplace)
