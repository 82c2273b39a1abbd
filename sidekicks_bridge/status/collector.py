"""Looks at the running bridge when asked, and changes nothing."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import UTC, date, datetime, timedelta
from functools import cache
from importlib.metadata import version
from typing import Protocol

import anyio
from anyio.abc import TaskGroup

from sidekicks_bridge.conversation.services import Services
from sidekicks_bridge.rooms.connection import PlatformConnection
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
from sidekicks_bridge.turns.queue import TurnQueue
from sidekicks_bridge.turns.turn import Turn as OpenTurn

_DAYS, _RECENT, _LISTED = 30, 15, 50

_version = cache(version)


class Serving(Protocol):
    @property
    def chat(self) -> PlatformConnection: ...
    @property
    def turns(self) -> TurnQueue: ...


class Bridge(Protocol):
    services: Services
    started: bool
    draining: bool

    @property
    def serving(self) -> Mapping[str, Serving]:
        """The platforms that have signed in, and not stopped."""


class StatusCollector:
    def __init__(self, bridge: Bridge, history: TurnHistory, tasks: TaskGroup) -> None:
        self.services = bridge.services
        self._bridge = bridge
        self._history = history
        self._memory = MemorySampler(tasks)
        self._started = time.time()
        self._past: dict[date, DailyUsage] = {}

    def platforms(self) -> dict[str, bool]:
        serving = self._bridge.serving
        return {
            name: name in serving and serving[name].chat.adapter.connected for name in self.services.config.platforms
        }

    def phase(self) -> BridgeState:
        if self._bridge.draining:
            return "stopping"
        if not self._bridge.started:
            return "starting"
        return "ready" if all(self.platforms().values()) else "disconnected"

    async def agents(self, patience: float) -> list[AgentStatus]:
        """`patience` is how long to wait for their memory. One that a reload removed is listed until it has ended."""
        supervisor = self.services.supervisor
        await self._memory.refresh([p for name in supervisor.launches if (p := supervisor.process_of(name))], patience)
        names = dict.fromkeys([*self.services.config.agents, *filter(supervisor.process_of, supervisor.launches)])
        running = Counter(turn.row.agent for turn in self.open_turns() if turn.row.state == "running")
        return [self._agent(name, running[name]) for name in names]

    def open_turns(self) -> Iterator[OpenTurn]:
        return (turn for serving in self._bridge.serving.values() for turn in serving.turns)

    def approvals(self) -> list[ApprovalStatus]:
        pending = [request for serving in self._bridge.serving.values() for request in serving.turns.desk.pending()]
        turns = {turn.row.id: turn for turn in self.open_turns()}
        return [
            ApprovalStatus(
                self._open(turns[request.turn]), "question" if request.question else "permission", request.expires
            )
            for request in sorted(pending, key=lambda request: request.expires)
            if request.turn in turns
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
        return StatusSnapshot(
            at=time.time(),
            started=self._started,
            version=_version("sidekicks-bridge"),
            state=self.phase(),
            platforms=self.platforms(),
            slots=self.services.config.sidekicks.limits.max_running_agents,
            counts=TurnCounts(len(running), len(waiting), len(approvals)),
            agents=agents,
            running=[self._open(turn) for turn in running[:_LISTED]],
            waiting=[self._open(turn) for turn in waiting[:_LISTED]],
            approvals=approvals[:_LISTED],
            # A turn that is run again keeps the time of the first asking.
            recent=[self._turn(r, r.state, r.changed, None if r.author else max(0, r.changed - r.at)) for r in recent],
            usage=usage,
        )

    def _day(self, day: date) -> DailyUsage:
        return DailyUsage(day.isoformat(), *self._history.usage_on(day))

    def _agent(self, name: str, turns: int) -> AgentStatus:
        supervisor = self.services.supervisor
        launch, process, busy = supervisor.launches[name], supervisor.process_of(name), supervisor.busy(name)
        agent, known, client = launch.agent, launch.known, process and process.client
        state: AgentState = "stopped"
        if process:
            state = "stopping" if busy is None else "starting" if not client else "busy" if busy else "idle"
        product = (known.title, known.badge, known.colour) if known else ("", "", "")
        sessions, memory = len(client.sessions) if client else 0, self._memory.of(process) if process else None
        return AgentStatus(name, agent.title, agent.icon, *product, agent.place.kind, state, turns, sessions, memory)

    def _open(self, turn: OpenTurn) -> TurnStatus:
        if turn.row.state == "running":
            state = "asking" if turn.asking else "running"
        else:
            state = turn.wait.reason.name.lower() if turn.wait else "preparing" if turn.begun else "thread"
        return self._turn(turn.row, state, time.time() - turn.record.age, turn.record.age)

    def _turn(self, row: TurnRow | EndedTurn, state: str, at: float, seconds: float | None) -> TurnStatus:
        thread, serving = row.thread, self._bridge.serving.get(row.thread.platform)
        channel = serving.chat.rooms.known_channel(thread.room) if serving else None
        link = serving.chat.adapter.link(thread) if serving else None
        person = self.services.mask(row.requester_name)
        return TurnStatus(row.id, row.agent, person, thread.platform, channel, row.direct, link, state, at, seconds)
