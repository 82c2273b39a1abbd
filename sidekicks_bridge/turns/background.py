"""Work that goes on after a turn: jobs that still run, and what the agent does by itself when they end."""

from collections.abc import AsyncIterator, Collection, Iterator
from dataclasses import dataclass, field
from math import inf

import anyio
from anyio.abc import TaskGroup

from sidekicks_bridge.agents.session import AgentSession
from sidekicks_bridge.chat.events import Thread
from sidekicks_bridge.chat.markdown import plain
from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.errors import first_of
from sidekicks_bridge.language import Translator, duration
from sidekicks_bridge.relay.relay import Relay
from sidekicks_bridge.sessions.keys import SessionKey
from sidekicks_bridge.store.turns import BACKGROUND, TurnRow
from sidekicks_bridge.supervisor.supervisor import AgentLease, Supervisor
from sidekicks_bridge.turns.budgets import CostMeter
from sidekicks_bridge.turns.phrases import WorkPhrase
from sidekicks_bridge.turns.session_watcher import SessionWatcher
from sidekicks_bridge.turns.tool_calls import ToolCallTracker
from sidekicks_bridge.turns.turn import Turn

_TIME_TO_GO_ON = 60.0
"""How long an agent stays awake after its last job, for its model to take up the result."""


@dataclass(eq=False, slots=True)
class _Work:
    """A session that has jobs, or has begun to work by itself."""

    turn: Turn
    """The one before."""
    lease: AgentLease
    session: AgentSession
    deadline: float
    watching: anyio.CancelScope = field(default_factory=anyio.CancelScope)


class BackgroundWork:
    """Keeps an agent running for its jobs, up to `maxBackgroundTime`, and tells the thread if they are ended."""

    def __init__(
        self, config: LiveConfig, supervisor: Supervisor, relay: Relay, say: Translator, tasks: TaskGroup
    ) -> None:
        self._config = config
        self._supervisor = supervisor
        self._relay = relay
        self._say = say
        self._tasks = tasks
        self._work: dict[SessionKey, _Work] = {}
        self._ask_for_turn, self._turns_wanted = anyio.create_memory_object_stream[TurnRow](inf)

    def __iter__(self) -> Iterator[TurnRow]:
        """Yield the turns whose work goes on."""
        return (work.turn.row for work in self._work.values())

    def turns_wanted(self) -> AsyncIterator[TurnRow]:
        """Yield each turn whose agent has gone on by itself, and needs a turn for that."""
        return self._turns_wanted

    def has_begun(self, key: SessionKey) -> bool:
        """Return whether the agent is at work by itself, with no turn to show it."""
        work = self._work.get(key)
        listener = work and work.session.listener
        return isinstance(listener, SessionWatcher) and listener.has_work

    def take_over(self, turn: Turn) -> float:
        """Leave the session's work to this turn. Return the deadline for what follows: only a prompt sets a new one."""
        work = self._forget(turn.key)
        if work and turn.row.origin == BACKGROUND:
            return work.deadline
        return inf

    def watcher(
        self,
        turn: Turn,
        lease: AgentLease,
        session: AgentSession,
        meter: CostMeter,
        deadline: float,
        calls: ToolCallTracker,
    ) -> SessionWatcher:
        """Return the session's listener for the time after one of the turn's prompts."""
        work = _Work(turn, lease, session, min(deadline, anyio.current_time() + self._limit(lease)))

        def begin_turn() -> bool:
            if anyio.current_time() > work.deadline:
                self._end(work, WorkPhrase.JOBS_PAST_LIMIT)
                return False
            if self._work.get(turn.key) is not work:
                self._keep(work)
            self._ask_for_turn.send_nowait(turn.row)
            return True

        self._forget(turn.key)
        if session.jobs:
            self._keep(work)

        def on_hand_over() -> None:
            self._forget(turn.key)

        return SessionWatcher(turn, session, meter, calls, begin_turn, on_hand_over)

    def turn_ended(self, turn: Turn) -> None:
        """End the work of a turn that was stopped, and work for which a turn was refused."""
        work = self._work.get(turn.key)
        if work is None:
            return
        was_refused = turn.row.origin == BACKGROUND and work.turn is not turn and self.has_begun(turn.key)
        if was_refused or (turn.stop_request and work.turn is turn):
            self._end(work, WorkPhrase.JOBS_STOPPED)

    def stop(self, thread: Thread, agents: Collection[str]) -> list[str]:
        """End these agents' work in the thread, and return those that had any."""
        found = [work for key, work in self._work.items() if key.thread == thread and key.agent in agents]
        for work in found:
            self._end(work, WorkPhrase.JOBS_STOPPED)
        return [work.turn.key.agent for work in found]

    def end_all(self) -> None:
        for work in list(self._work.values()):
            self._end(work, WorkPhrase.JOBS_ENDED)

    def _limit(self, lease: AgentLease) -> float:
        return self._config.settings_of(lease.process.launch.agent).max_background_time

    def _keep(self, work: _Work) -> None:
        self._forget(work.turn.key)
        self._work[work.turn.key] = work
        self._tasks.start_soon(self._watch, work)

    def _forget(self, key: SessionKey) -> _Work | None:
        work = self._work.pop(key, None)
        if work:
            work.watching.cancel()
        return work

    async def _watch(self, work: _Work) -> None:
        process, key = work.lease.process, work.turn.key
        with work.watching, self._supervisor.keeping_awake(work.lease.key, process):
            with anyio.CancelScope(deadline=work.deadline) as time_limit:
                await first_of(work.session.jobs.until_over, process.until_gone)
            if work.session.jobs:
                self._end(work, WorkPhrase.JOBS_PAST_LIMIT if time_limit.cancelled_caught else WorkPhrase.JOBS_ENDED)
                return
            await anyio.sleep(_TIME_TO_GO_ON)
            if self.has_begun(key):
                await anyio.sleep_forever()
            self._forget(key)

    def _end(self, work: _Work, phrase: WorkPhrase) -> None:
        """Close the session, which ends its jobs. It is reopened by the thread's next turn."""
        lease, row = work.lease, work.turn.row
        if self._work.get(work.turn.key) is work:
            self._forget(work.turn.key)
        if isinstance(listener := work.session.listener, SessionWatcher):
            listener.refuse()
        if lease.client.sessions.get(work.session.id) is work.session:
            if lease.client.can_free_sessions:
                self._supervisor.close_session(row.agent, lease.key.room, work.session.id)
            else:
                lease.retire()
        agent, limit = plain(lease.process.launch.agent.title), duration(self._limit(lease))
        self._relay.say(row.thread, self._say(phrase, agent=agent, time=limit), turn=row.id)
