"""Reads the state of the running bridge when asked, and changes nothing."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import UTC, date, datetime, timedelta
from functools import cache
from importlib.metadata import version
from itertools import chain
from typing import Protocol

import anyio
from anyio.abc import TaskGroup

from sidekicks_bridge.approvals.pending import PendingApprovals
from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.relay.post import PostDraft
from sidekicks_bridge.relay.relay import Relay
from sidekicks_bridge.rooms.connection import PlatformConnection
from sidekicks_bridge.routing.commands import Verb
from sidekicks_bridge.status.memory import MemorySampler
from sidekicks_bridge.status.snapshot import (
    AgentState,
    AgentStatus,
    ApprovalStatus,
    BridgeState,
    DailyUsage,
    StatusSnapshot,
    TurnCounts,
    TurnStatus,
)
from sidekicks_bridge.store.history import EndedTurn, TurnHistory
from sidekicks_bridge.store.turns import TurnRow
from sidekicks_bridge.supervisor.supervisor import Supervisor
from sidekicks_bridge.turns.events import TurnPhase
from sidekicks_bridge.turns.queue import TurnQueue
from sidekicks_bridge.turns.turn import Turn

_DAYS, _RECENT, _LISTED = 30, 15, 50
_TURN_STATES = {
    TurnPhase.QUEUED: "thread",
    TurnPhase.SUSPENDED: "thread",
    TurnPhase.PREPARING: "preparing",
    TurnPhase.ASKING: "asking",
}

_version = cache(version)


class ObservedPlatform(Protocol):
    """What the status reads of one platform."""

    @property
    def connection(self) -> PlatformConnection: ...
    @property
    def turns(self) -> TurnQueue: ...
    @property
    def approvals(self) -> PendingApprovals: ...
    @property
    def relay(self) -> Relay: ...


class ObservedBridge(Protocol):
    """What the status reads of the whole bridge."""

    started: bool
    draining: bool

    @property
    def platforms(self) -> Mapping[str, ObservedPlatform]:
        """Those that have signed in, and not stopped."""


class StatusCollector:
    """Builds the snapshots that the status page, `status` and the metrics show."""

    def __init__(
        self,
        bridge: ObservedBridge,
        config: LiveConfig,
        supervisor: Supervisor,
        history: TurnHistory,
        mask: Masker,
        tasks: TaskGroup,
    ) -> None:
        self.config = config
        self._bridge = bridge
        self._supervisor = supervisor
        self._history = history
        self._mask = mask
        self._memory = MemorySampler(tasks)
        self._started = time.time()
        self._past: dict[date, DailyUsage] = {}

    def platforms(self) -> dict[str, bool]:
        """Return whether each configured platform is connected."""
        served = self._bridge.platforms
        configured = self.config.current.platforms
        return {name: name in served and served[name].connection.adapter.connected for name in configured}

    def phase(self) -> BridgeState:
        if self._bridge.draining:
            return "stopping"
        if not self._bridge.started:
            return "starting"
        return "ready" if all(self.platforms().values()) else "disconnected"

    async def agents(self, patience: float) -> list[AgentStatus]:
        """`patience` is how long to wait for their memory. One that a reload removed is listed until it has ended."""
        processes = {name: self._supervisor.processes_of(name) for name in self._supervisor.launches}
        await self._memory.refresh(list(chain.from_iterable(processes.values())), patience)
        names = dict.fromkeys([*self.config.current.agents, *filter(processes.get, processes)])
        running = Counter(turn.row.agent for turn in self.open_turns() if not turn.is_before_agent)
        return [self._agent(name, running[name]) for name in names]

    def undelivered(self) -> dict[str, list[PostDraft]]:
        """Return each platform's posts that are held up."""
        return {name: platform.relay.undelivered() for name, platform in self._bridge.platforms.items()}

    def open_turns(self) -> Iterator[Turn]:
        return (turn for platform in self._bridge.platforms.values() for turn in platform.turns)

    def approvals(self) -> list[ApprovalStatus]:
        requests = [request for platform in self._bridge.platforms.values() for request in platform.approvals]
        turns = {turn.row.id: turn for turn in self.open_turns()}
        return [
            ApprovalStatus(
                self._open(turns[request.turn.id]) if request.turn.id in turns else self._asking_after(request.turn),
                "question" if request.card.verb is Verb.ANSWER else "permission",
                request.expires,
            )
            for request in sorted(requests, key=lambda request: request.expires)
            if request.turn.id in turns
        ]

    async def usage(self) -> list[DailyUsage]:
        """A day that is over no longer changes, so it is added up once, and other work goes on in between."""
        today = datetime.now(UTC).date()
        past = {}
        for day in (today - timedelta(ago) for ago in range(_DAYS - 1, 0, -1)):
            if not (known := self._past.get(day)):
                known = self._day(day)
                await anyio.lowlevel.checkpoint()
            past[day] = known
        self._past = past
        return [*past.values(), self._day(today)]

    async def snapshot(self, patience: float) -> StatusSnapshot:
        usage, agents = await self.usage(), await self.agents(patience)
        turns, approvals = sorted(self.open_turns(), key=lambda turn: turn.row.id), self.approvals()
        running, waiting = ([turn for turn in turns if turn.row.state == state] for state in ("running", "queued"))
        recent = self._history.latest_turns(_RECENT)
        undelivered = {draft.turn for drafts in self.undelivered().values() for draft in drafts if draft.agent}
        return StatusSnapshot(
            at=time.time(),
            started=self._started,
            version=_version("sidekicks-bridge"),
            state=self.phase(),
            platforms=self.platforms(),
            slots=self.config.current.sidekicks.limits.max_running_agents,
            counts=TurnCounts(len(running), len(waiting), len(approvals)),
            agents=agents,
            running=[self._open(turn) for turn in running[:_LISTED]],
            waiting=[self._open(turn) for turn in waiting[:_LISTED]],
            approvals=approvals[:_LISTED],
            recent=[self._ended(row, undelivered) for row in recent],
            usage=usage,
        )

    def _day(self, day: date) -> DailyUsage:
        return DailyUsage(day.isoformat(), *self._history.usage_on(day))

    def _agent(self, name: str, turns: int) -> AgentStatus:
        launch, processes = self._supervisor.launches[name], self._supervisor.processes_of(name)
        agent, known = launch.agent, launch.known
        product = (known.title, known.badge, known.colour) if known else ("", "", "")
        sessions = sum(len(process.client.sessions) for process in processes if process.client)
        memory = sum(self._memory.of(process) or 0 for process in processes) or None
        state = self._agent_state(name)
        return AgentStatus(name, agent.title, agent.icon, *product, agent.place.kind, state, turns, sessions, memory)

    def _agent_state(self, name: str) -> AgentState:
        processes, busy = self._supervisor.processes_of(name), self._supervisor.busy(name)
        if not processes:
            return "stopped"
        if busy is None:
            return "stopping"
        if not any(process.client for process in processes):
            return "starting"
        return "busy" if busy else "idle"

    def _open(self, turn: Turn) -> TurnStatus:
        state = _TURN_STATES.get(turn.phase, "running")
        if turn.phase is TurnPhase.WAITING and turn.position:
            state = turn.position.reason.name.lower()
        return self._turn(turn.row, state, time.time() - turn.age, turn.age)

    def _asking_after(self, row: TurnRow) -> TurnStatus:
        """Describe a turn that has ended, and for whose work a request is open."""
        return self._turn(row, "asking", row.at, time.time() - row.at)

    def _ended(self, row: EndedTurn, undelivered: set[int | None]) -> TurnStatus:
        # A turn that is run again keeps the time of the first asking.
        seconds = None if row.author else max(0, row.changed - row.at)
        return self._turn(row, "undelivered" if row.id in undelivered else row.state, row.changed, seconds)

    def _turn(self, row: TurnRow | EndedTurn, state: str, at: float, seconds: float | None) -> TurnStatus:
        thread, platform = row.thread, self._bridge.platforms.get(row.thread.platform)
        channel = platform.connection.bindings.known_channel(thread.room) if platform else None
        link = platform.connection.adapter.link(thread) if platform else None
        person = self._mask(row.requester_name)
        return TurnStatus(row.id, row.agent, person, thread.platform, channel, row.direct, link, state, at, seconds)
