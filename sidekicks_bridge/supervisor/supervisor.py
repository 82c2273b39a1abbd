"""Carries out the slot plan: starts and stops agents, and lends them to turns."""

from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from uuid import uuid4

import anyio
import structlog
from anyio.abc import TaskGroup

from sidekicks_bridge.agents.client import AgentClient
from sidekicks_bridge.agents.launch import AgentLaunch
from sidekicks_bridge.chat.markdown import code_block
from sidekicks_bridge.chat.retry import backoff
from sidekicks_bridge.config.resolved import Config
from sidekicks_bridge.language import Phrase, UserFacingError
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.runtimes.environment import offered
from sidekicks_bridge.runtimes.runtime import Runtime, RuntimeUnreachable
from sidekicks_bridge.store.processes import ProcessStore
from sidekicks_bridge.supervisor.checkout import checkout_of
from sidekicks_bridge.supervisor.orphans import OrphanReaper
from sidekicks_bridge.supervisor.process import AgentProcess
from sidekicks_bridge.supervisor.slots import QueuePosition, SlotRequest, SlotScheduler

_MAX_BACKOFF = 60.0

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class AgentLease:
    """A turn's hold on a running agent."""

    client: AgentClient
    process: AgentProcess
    ticket: SlotRequest


@dataclass(slots=True)
class _Waiter:
    tell: Callable[[QueuePosition | None], None]
    told: QueuePosition | None = None
    process: AgentProcess | None = None
    session: str | None = None
    granted: anyio.Event = field(default_factory=anyio.Event)


class Supervisor:
    def __init__(self, config: Config, records: ProcessStore, mask: Masker, tasks: TaskGroup) -> None:
        self._slots = SlotScheduler(1, 0, {})
        self.launches: dict[str, AgentLaunch] = {}
        self._ledger = OrphanReaper(records, mask)
        self._mask = mask
        self._tasks = tasks
        self._processes: dict[str, AgentProcess] = {}
        self._waiters: dict[SlotRequest, _Waiter] = {}
        self._failures: Counter[str] = Counter()
        self._timer = anyio.CancelScope()
        self.configure(config)

    def configure(self, config: Config) -> None:
        """An agent that would now be started differently, or not at all, finishes its turns and stops."""
        self._offered = offered(config)
        for name, agent in config.agents.items():
            launch, old = AgentLaunch(agent, config), self.launches.get(name)
            for secret in launch.secrets():
                self._mask.add(secret)
            if old and old.starts_like(launch):
                old.agent = agent
            else:
                self.launches[name] = launch
                if old and name not in self._processes:
                    self._tasks.start_soon(old.runtime.do, old.runtime.close)
        for name, process in self._processes.items():
            if name not in config.agents or process.launch is not self.launches[name]:
                self._slots.retire(name)
        limits = config.sidekicks.limits
        max_turns = {name: launch.agent.settings.max_concurrent_turns for name, launch in self.launches.items()}
        self._slots.set_limits(limits.max_running_agents, limits.stop_idle_agents_after, max_turns)
        self._apply()

    async def end_leftovers(self) -> None:
        await self._ledger.end_leftovers(self.launches, self._offered)

    async def run(self) -> None:
        """Keep time for idle stops and back-off."""
        while True:
            with anyio.CancelScope() as self._timer:
                self._apply()
                await anyio.sleep_forever()

    @asynccontextmanager
    async def lease(
        self, agent: str, cwd: Path, tell: Callable[[QueuePosition | None], None]
    ) -> AsyncIterator[AgentLease]:
        """Wait in line for the agent. `tell` hears each new place, and None when the wait is over."""
        launch = self.launches[agent]
        launch.refuse_if_unsafe()
        ticket = self._slots.request(agent, await checkout_of(launch.agent, launch.runtime, cwd))
        waiter = self._waiters[ticket] = _Waiter(tell)
        try:
            self._apply()
            await waiter.granted.wait()
            assert waiter.process
            try:
                yield AgentLease(await waiter.process.ready(), waiter.process, ticket)
            except ConnectionError as error:
                raise await waiter.process.why_gone() from error
            self._failures[agent] = 0
        finally:
            del self._waiters[ticket]
            self._slots.release(ticket, anyio.current_time())
            self._apply()
            if waiter.process and not self._tasks.cancel_scope.cancel_called:
                self._after_turn(waiter.process, waiter.session)

    @contextmanager
    def paused(self, lease: AgentLease) -> Iterator[None]:
        """Let another turn work while this one waits for a person. It goes on afterwards without queueing."""
        lease.ticket.paused += 1
        self._apply()
        try:
            yield
        finally:
            lease.ticket.paused -= 1

    def retire(self, lease: AgentLease) -> None:
        """Give the agent no new turn, and stop it once those that it has are over."""
        if self._processes.get(lease.ticket.agent) is lease.process:
            self._slots.retire(lease.ticket.agent)

    def hold(self, lease: AgentLease, session: str) -> None:
        """The turn works in this session, so it is not one to close."""
        self._waiters[lease.ticket].session = session
        self._trim(lease.process)

    def close_session(self, agent: str, session: str) -> None:
        if (process := self._processes.get(agent)) and process.client and process.client.let_go(session):
            self._tasks.start_soon(process.client.close_session, session)

    async def set_up(self, agent: str, cwd: Path) -> None:
        """Run the agent's `setup` in a new worktree."""
        if failure := await self._ledger.set_up(self.launches[agent], cwd):
            raise UserFacingError(Phrase.WORKSPACE, detail=code_block(failure))

    def runtime(self, agent: str) -> Runtime:
        return self.launches[agent].runtime

    def process_of(self, agent: str) -> AgentProcess | None:
        """From its spawn until its `afterStop` has ended."""
        return self._processes.get(agent)

    def busy(self, agent: str) -> bool | None:
        """None if the agent is not running."""
        return self._slots.busy(agent)

    def _after_turn(self, process: AgentProcess, session: str | None) -> None:
        if process.client and session:
            process.client.used(session)
            self._trim(process)
        if limit := process.launch.agent.settings.max_memory:
            self._tasks.start_soon(self._weigh, process, limit)

    def _trim(self, process: AgentProcess) -> None:
        """Close the longest-idle sessions past `maxSessions`."""
        client = process.client
        agent, sessions = process.launch.agent, client.sessions if client and client.can_free_sessions else {}
        if (excess := len(sessions) - agent.settings.max_sessions) > 0 and self._processes.get(agent.name) is process:
            held = {waiter.session for waiter in self._waiters.values() if waiter.process is process}
            for session in [session for session in sessions if session not in held][:excess]:
                self.close_session(agent.name, session)

    async def _weigh(self, process: AgentProcess, limit: int) -> None:
        agent = process.launch.agent.name
        with suppress(RuntimeUnreachable):
            if (size := await process.memory()) > limit and self._processes.get(agent) is process:
                log.info("an agent has grown past maxMemory, and restarts", agent=agent, megabytes=size // 2**20)
                self._slots.retire(agent)
                self._apply()

    def _apply(self) -> None:
        if self._tasks.cancel_scope.cancel_called:
            return
        plan = self._slots.plan(anyio.current_time())
        self._timer.deadline = plan.again_at
        for agent in plan.stop:
            self._processes[agent].stop()
        for agent in plan.start:
            self._start(agent)
        for ticket in plan.granted:
            self._waiters[ticket].process = self._processes[ticket.agent]
            self._waiters[ticket].granted.set()
        for ticket in (*plan.granted, *plan.waiting):
            waiter = self._waiters[ticket]
            if (wait := plan.waiting.get(ticket)) != waiter.told:
                waiter.told = wait
                waiter.tell(wait)

    def _start(self, agent: str) -> None:
        def on_failure() -> None:
            if self._processes.get(agent) is process:
                self._slots.stopping(agent)

        launch = self.launches[agent]
        process = self._processes[agent] = AgentProcess(
            launch, launch.runtime, uuid4().hex, self._mask, on_failure, launch.agent.inner_workspace
        )
        self._tasks.start_soon(self._live, agent, process)

    async def _live(self, agent: str, process: AgentProcess) -> None:
        structlog.contextvars.clear_contextvars()  # It outlives the turn that started it.
        self._ledger.begin(process.marker, agent, process.launch.agent.place)
        try:
            await self._ledger.end_stranded(process.runtime)
            await process.live()
        finally:
            self._ledger.ended(process.marker, process.launch.agent.place, stranded=process.left_behind)
        self._failures[agent] += process.failure is not None
        repeats = self._failures[agent] - 1 if process.failure else 0
        pause = backoff(repeats - 1, first=1.0, longest=_MAX_BACKOFF) if repeats > 0 else 0
        del self._processes[agent]
        self._slots.ended(agent, anyio.current_time() + pause)
        self._apply()
