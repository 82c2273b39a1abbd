"""Carries out the slot plan: starts and stops agents' processes, and lends them to turns."""

from collections import Counter
from collections.abc import AsyncIterator, Callable, Hashable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol
from uuid import uuid4

import anyio
import structlog
from anyio.abc import TaskGroup

from sidekicks_bridge.agents.client import AgentClient
from sidekicks_bridge.agents.errors import NeedsRestart
from sidekicks_bridge.agents.launch import AgentLaunch
from sidekicks_bridge.chat.markdown import code_block
from sidekicks_bridge.chat.retry import backoff
from sidekicks_bridge.config.resolved import Config
from sidekicks_bridge.language import Phrase, UserFacingError
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.runtimes.environment import offered
from sidekicks_bridge.runtimes.runtime import Runtime, RuntimeUnreachable
from sidekicks_bridge.store.processes import ProcessStore
from sidekicks_bridge.supervisor.hooks import SETUP_LIMIT, Hook, HookResult, after_stop
from sidekicks_bridge.supervisor.keys import ProcessKey
from sidekicks_bridge.supervisor.orphans import OrphanReaper
from sidekicks_bridge.supervisor.process import AgentProcess
from sidekicks_bridge.supervisor.slots import AgentCapacity, QueuePosition, SlotRequest, SlotScheduler

_MAX_BACKOFF = 60.0

log = structlog.get_logger()


class ProcessSource(Protocol):
    """Says which process a turn needs, and how to start it."""

    @property
    def key(self) -> ProcessKey: ...

    @property
    def start_folder(self) -> Path: ...

    async def open_runtime(self, launch: AgentLaunch) -> Runtime:
        """Prepare for a start of the process, and return the runtime to start it in."""


@dataclass(slots=True)
class _Borrower:
    """A turn that waits for a process, or has one."""

    source: ProcessSource
    on_position: Callable[[QueuePosition | None], None]
    position: QueuePosition | None = None
    process: AgentProcess | None = None
    session: str | None = None
    granted: anyio.Event = field(default_factory=anyio.Event)


@dataclass(frozen=True, slots=True)
class AgentLease:
    """A turn's hold on a running process."""

    client: AgentClient
    process: AgentProcess
    request: SlotRequest
    is_new: bool
    """The process had not finished starting when the turn got it."""
    _supervisor: "Supervisor"

    @property
    def key(self) -> ProcessKey:
        return self.request.key

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Let another turn work while this one waits for a person. It goes on afterwards without queueing."""
        self.request.paused += 1
        self._supervisor.apply_plan()
        try:
            yield
        finally:
            self.request.paused -= 1

    async def retire_if_hung(self) -> bool:
        """Return True if the process has stopped answering. The turn should then ask for a new lease."""
        if self.is_new or not await self.client.is_hung():
            return False
        log.warning("an agent no longer answers, and is replaced", agent=self.key.agent)
        self.retire()
        return True

    def retire(self) -> None:
        """Give the process no new turn, and stop it once those that it has are over."""
        self._supervisor.retire(self.key, self.process)


class Supervisor:
    """Owns all agents' processes, within `maxRunningAgents` and each agent's own limits."""

    def __init__(self, config: Config, records: ProcessStore, mask: Masker, tasks: TaskGroup) -> None:
        self.launches: dict[str, AgentLaunch] = {}
        """By agent. One that a reload has removed stays, for the turns that it still has."""
        self._slots = SlotScheduler(1, 0, {})
        self._orphans = OrphanReaper(records, mask)
        self._mask = mask
        self._tasks = tasks
        self._processes: dict[ProcessKey, AgentProcess] = {}
        self._alive: Counter[str] = Counter()
        """How many of each agent's processes have not ended."""
        self._owed_after_stop: set[str] = set()
        self._borrowers: dict[SlotRequest, _Borrower] = {}
        self._failures: Counter[ProcessKey] = Counter()
        self._timer = anyio.CancelScope()
        self.configure(config)

    def configure(self, config: Config) -> None:
        """A process that would now be started differently, or not at all, finishes its turns and stops."""
        self._offered = offered(config)
        for name, agent in config.agents.items():
            launch, old = AgentLaunch(agent, config), self.launches.get(name)
            for secret in launch.secrets():
                self._mask.add(secret)
            if old and old.starts_like(launch):
                old.agent = agent
                continue
            self.launches[name] = launch
            if old and not self.processes_of(name):
                self._tasks.start_soon(old.runtime.do, old.runtime.close)
        for key, process in self._processes.items():
            if key.agent not in config.agents or process.launch is not self.launches[key.agent]:
                self._slots.retire(key)
        capacities = {
            name: AgentCapacity(launch.agent.settings.max_concurrent_turns, launch.agent.settings.max_processes)
            for name, launch in self.launches.items()
        }
        limits = config.sidekicks.limits
        self._slots.set_limits(limits.max_running_agents, limits.stop_idle_agents_after, capacities)
        self.apply_plan()

    async def end_leftovers(self) -> None:
        await self._orphans.end_leftovers(self.launches, self._offered)

    async def run(self) -> None:
        """Keep time for idle stops and back-off."""
        while True:
            with anyio.CancelScope() as self._timer:
                self.apply_plan()
                await anyio.sleep_forever()

    @asynccontextmanager
    async def lease(
        self, source: ProcessSource, checkout: Hashable | None, on_position: Callable[[QueuePosition | None], None]
    ) -> AsyncIterator[AgentLease]:
        """Wait for the process and the checkout. `on_position` gets each new position, and None after the wait."""
        self.launches[source.key.agent].refuse_if_unsafe()
        request = self._slots.request(source.key, checkout)
        borrower = self._borrowers[request] = _Borrower(source, on_position)
        try:
            self.apply_plan()
            await borrower.granted.wait()
            assert borrower.process
            is_new = borrower.process.client is None
            try:
                yield AgentLease(await borrower.process.ready(), borrower.process, request, is_new, self)
            except NeedsRestart:
                self.retire(source.key, borrower.process)
                raise
            except ConnectionError as error:
                raise await borrower.process.why_gone() from error
            del self._failures[source.key]
        finally:
            del self._borrowers[request]
            self._slots.release(request, anyio.current_time())
            self.apply_plan()
            if borrower.process and not self._tasks.cancel_scope.cancel_called:
                self._after_turn(source.key, borrower.process, borrower.session)

    def retire(self, key: ProcessKey, process: AgentProcess | None = None) -> None:
        """Stop the process with this key once its turns are over, unless it is another than `process`."""
        if key in self._processes and process in (None, self._processes[key]):
            self._slots.retire(key)
            self.apply_plan()

    @contextmanager
    def keeping_awake(self, key: ProcessKey, process: AgentProcess) -> Iterator[None]:
        """Spare the process its idle stop. It still makes way for a turn that needs its slot."""

        def count(change: int) -> None:
            if self._processes.get(key) is process:
                self._slots.count_jobs(key, change, anyio.current_time())
                self.apply_plan()

        count(1)
        try:
            yield
        finally:
            count(-1)

    def hold(self, lease: AgentLease, session: str) -> None:
        """Note the session that the turn works in, so that it is not closed."""
        self._borrowers[lease.request].session = session
        self._close_excess_sessions(lease.request.key, lease.process)

    def close_session(self, agent: str, room: str, session: str) -> None:
        for key, process in self._processes.items():
            if (key.agent, key.room) == (agent, room):
                self._close_session(process, session)

    async def release_session(self, agent: str, room: str, session: str) -> None:
        """Close a session, and wait for that. An idle process is stopped, since Codex keeps a closed one locked."""
        for key, process in list(self._processes.items()):
            if (key.agent, key.room) != (agent, room):
                continue
            if process.client and process.client.let_go(session):
                await process.client.close_session(session)
            if all(borrower.process is not process for borrower in self._borrowers.values()):
                self.retire(key, process)
                await process.ended()

    async def set_up(self, launch: AgentLaunch, runtime: Runtime, cwd: Path) -> None:
        """Run the agent's `setup` in a new worktree."""
        result = await self.run_hook(launch, runtime, Hook(launch.agent.setup, cwd, SETUP_LIMIT))
        if result.failure:
            raise UserFacingError(Phrase.WORKSPACE, detail=code_block(f"{result.failure}\n{result.last_lines}"))

    async def run_hook(self, launch: AgentLaunch, runtime: Runtime, hook: Hook) -> HookResult:
        """Run one of the operator's commands as the agent would run it."""
        return await self._orphans.run_hook(launch, runtime, hook)

    def processes_of(self, agent: str) -> list[AgentProcess]:
        """Return the agent's processes, each from its spawn until any `afterStop` has ended."""
        return [process for key, process in self._processes.items() if key.agent == agent]

    def running_keys(self) -> list[ProcessKey]:
        return list(self._processes)

    def busy(self, agent: str) -> bool | None:
        """Return whether the agent has a turn, or None if it is not running."""
        return self._slots.busy(agent)

    def apply_plan(self) -> None:
        """Start, stop and lend processes as the scheduler now decides."""
        if self._tasks.cancel_scope.cancel_called:
            return
        plan = self._slots.plan(anyio.current_time())
        self._timer.deadline = plan.again_at
        for key in plan.stop:
            self._processes[key].stop()
        for request in plan.granted:
            borrower = self._borrowers[request]
            borrower.process = self._processes.get(request.key) or self._start(borrower.source)
            borrower.granted.set()
        for request in (*plan.granted, *plan.waiting):
            borrower, position = self._borrowers[request], plan.waiting.get(request)
            if position != borrower.position:
                borrower.position = position
                borrower.on_position(position)

    def _after_turn(self, key: ProcessKey, process: AgentProcess, session: str | None) -> None:
        if process.client and session:
            process.client.used(session)
            self._close_excess_sessions(key, process)
        if limit := process.launch.agent.settings.max_memory:
            self._tasks.start_soon(self._enforce_memory_limit, key, process, limit)

    def _close_excess_sessions(self, key: ProcessKey, process: AgentProcess) -> None:
        """Close the longest-idle sessions past `maxSessions`."""
        client = process.client
        if not (client and client.can_free_sessions and self._processes.get(key) is process):
            return
        excess = len(client.sessions) - process.launch.agent.settings.max_sessions
        if excess > 0:
            held = {borrower.session for borrower in self._borrowers.values() if borrower.process is process}
            for session in [session for session in client.sessions if session not in held][:excess]:
                self._close_session(process, session)

    def _close_session(self, process: AgentProcess, session: str) -> None:
        if process.client and process.client.let_go(session):
            self._tasks.start_soon(process.client.close_session, session)

    async def _enforce_memory_limit(self, key: ProcessKey, process: AgentProcess, limit: int) -> None:
        with suppress(RuntimeUnreachable):
            size = await process.memory()
            if size > limit and self._processes.get(key) is process:
                log.info("an agent has grown past maxMemory, and restarts", agent=key.agent, megabytes=size // 2**20)
                self.retire(key)

    def _start(self, source: ProcessSource) -> AgentProcess:
        key, launch = source.key, self.launches[source.key.agent]

        def on_failure() -> None:
            if self._processes.get(key) is process:
                self._slots.stopping(key)

        process = AgentProcess(launch, source.open_runtime, uuid4().hex, self._mask, on_failure, source.start_folder)
        self._processes[key] = process
        self._alive[key.agent] += 1
        self._tasks.start_soon(self._supervise, key, process)
        return process

    async def _supervise(self, key: ProcessKey, process: AgentProcess) -> None:
        structlog.contextvars.clear_contextvars()  # It outlives the turn that started it.
        place = process.launch.agent.place
        self._orphans.begin(process.marker, key.agent, place)
        try:
            await self._orphans.end_stranded(process.launch.runtime)
            await process.live()
        finally:
            with anyio.CancelScope(shield=True):
                await self._after_exit(key.agent, process)
            self._orphans.ended(process.marker, place, stranded=process.left_behind)
        self._failures[key] += process.failure is not None
        repeats = self._failures[key] - 1 if process.failure else 0
        pause = backoff(repeats - 1, first=1.0, longest=_MAX_BACKOFF) if repeats > 0 else 0
        del self._processes[key]
        self._slots.ended(key, anyio.current_time() + pause)
        self.apply_plan()

    async def _after_exit(self, agent: str, process: AgentProcess) -> None:
        """Run `afterStop`, and leave the agent's place, once its last process has ended."""
        self._alive[agent] -= 1
        if process.was_spawned:
            self._owed_after_stop.add(agent)
        if self._alive[agent]:
            return
        self._slots.closing(agent)
        if agent in self._owed_after_stop:
            self._owed_after_stop.remove(agent)
            await after_stop(process.launch, process.marker, self._mask)
        await process.launch.runtime.do(process.launch.runtime.close)
