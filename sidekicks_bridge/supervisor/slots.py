"""Decides which turn runs, and which process starts or stops. Pure: the caller brings the time and acts on the plan."""

from collections import Counter
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from math import inf

from sidekicks_bridge.supervisor.keys import ProcessKey


class WaitReason(Enum):
    """Why a turn cannot run yet."""

    SLOT = auto()
    """`maxRunningAgents` is reached, or its own process is being replaced."""
    BUSY = auto()
    """The agent has reached `maxConcurrentTurns` or `maxProcesses`."""
    CHECKOUT = auto()
    BACKOFF = auto()


@dataclass(frozen=True, slots=True)
class QueuePosition:
    """What a turn waits for, and how many are ahead of it."""

    reason: WaitReason
    place: int
    """Among the turns that wait for the same thing, from 1."""


@dataclass(frozen=True, slots=True)
class AgentCapacity:
    """One agent's limits."""

    turns: int
    processes: int


@dataclass(eq=False, slots=True)
class SlotRequest:
    """A turn's claim on a process and a checkout."""

    key: ProcessKey
    checkout: Hashable | None
    paused: int = 0
    """Its questions that wait for a person. With any, it keeps process and checkout, but is not working."""


@dataclass(slots=True)
class SlotPlan:
    """What the supervisor should do now."""

    start: list[ProcessKey] = field(default_factory=list)
    stop: list[ProcessKey] = field(default_factory=list)
    granted: list[SlotRequest] = field(default_factory=list)
    waiting: dict[SlotRequest, QueuePosition] = field(default_factory=dict)
    again_at: float = inf


@dataclass(slots=True)
class _Slot:
    """A process, from before its spawn until after its `afterStop`."""

    opened: float
    idle_since: float
    requests: set[SlotRequest] = field(default_factory=set)
    jobs: int = 0
    """Its sessions that have background work. It then has no idle stop, and is the last idle one to make way."""
    retiring: bool = False
    stopping: bool = False

    @property
    def takes_turns(self) -> bool:
        return not (self.retiring or self.stopping)


@dataclass(slots=True)
class _Evictions:
    """For each agent or process that needs a slot, the one that must make way for it, if any is left."""

    agents: dict[str, str | None] = field(default_factory=dict)
    processes: dict[ProcessKey, ProcessKey | None] = field(default_factory=dict)

    def evicts_agent(self, agent: str) -> bool:
        return any(evicted == agent != newcomer for newcomer, evicted in self.agents.items())


class SlotScheduler:
    """First come, first served. An agent or process that must make way takes no newer turn, so none starves others."""

    def __init__(self, max_agents: int, idle_after: float, capacities: Mapping[str, AgentCapacity]) -> None:
        self.set_limits(max_agents, idle_after, capacities)
        self._slots: dict[str, dict[ProcessKey, _Slot]] = {}
        self._queue: dict[SlotRequest, None] = {}
        self._granted: set[SlotRequest] = set()
        self._not_before: dict[ProcessKey, float] = {}
        self._closing: set[str] = set()

    def set_limits(self, max_agents: int, idle_after: float, capacities: Mapping[str, AgentCapacity]) -> None:
        self._max_agents = max_agents
        self._idle_after = idle_after or inf
        self._capacities = capacities

    def request(self, key: ProcessKey, checkout: Hashable | None) -> SlotRequest:
        request = SlotRequest(key, checkout)
        self._queue[request] = None
        return request

    def release(self, request: SlotRequest, now: float) -> None:
        self._queue.pop(request, None)
        self._granted.discard(request)
        slot = self._slots.get(request.key.agent, {}).get(request.key)
        if slot and request in slot.requests:
            slot.requests.remove(request)
            slot.idle_since = now

    def count_jobs(self, key: ProcessKey, change: int, now: float) -> None:
        slot = self._slots[key.agent][key]
        slot.jobs += change
        slot.idle_since = now

    def retire(self, key: ProcessKey) -> None:
        """Stop the process once the turns that it has are over."""
        self._slots[key.agent][key].retiring = True

    def stopping(self, key: ProcessKey) -> None:
        """Note that the process is ending by itself."""
        self._slots[key.agent][key].stopping = True

    def closing(self, agent: str) -> None:
        """Start no process for the agent until its last one has `ended`: `afterStop` may stop its container."""
        self._closing.add(agent)

    def ended(self, key: ProcessKey, not_before: float) -> None:
        del self._slots[key.agent][key]
        if not self._slots[key.agent]:
            del self._slots[key.agent]
            self._closing.discard(key.agent)
        self._not_before[key] = not_before

    def busy(self, agent: str) -> bool | None:
        """Return whether the agent has a turn, or None if it is not running."""
        running = [slot for slot in self._slots.get(agent, {}).values() if not slot.stopping]
        return any(slot.requests for slot in running) if running else None

    def plan(self, now: float) -> SlotPlan:
        plan = SlotPlan()
        while True:  # A grant can make a process busy that was to make way, so choose again after any.
            granted_before = len(plan.granted)
            evictions = self._walk_queue(now, plan)
            if len(plan.granted) == granted_before:
                break
        for agent, slots in self._slots.items():
            for key, slot in slots.items():
                if slot.requests or slot.stopping:
                    continue
                must_make_way = evictions.evicts_agent(agent) or key in evictions.processes.values()
                idle_stop_at = inf if slot.jobs else slot.idle_since + self._idle_after
                if must_make_way or slot.retiring or now >= idle_stop_at:
                    slot.stopping = True
                    plan.stop.append(key)
                else:
                    plan.again_at = min(plan.again_at, idle_stop_at)
        return plan

    def _walk_queue(self, now: float, plan: SlotPlan) -> _Evictions:
        taken = {request.checkout for request in self._granted}
        evictions = _Evictions()
        places: Counter[Hashable] = Counter()
        plan.waiting.clear()
        for request in list(self._queue):
            is_blocked = request.checkout is not None and request.checkout in taken
            reason = WaitReason.CHECKOUT if is_blocked else self._admit(request, now, evictions, plan)
            if reason is not WaitReason.BACKOFF:
                taken.add(request.checkout)  # Also while it waits, so that newer turns do not keep taking it.
            if reason:
                awaited = {WaitReason.SLOT: None, WaitReason.CHECKOUT: request.checkout}.get(reason, request.key.agent)
                places[reason, awaited] += 1
                plan.waiting[request] = QueuePosition(reason, places[reason, awaited])
        return evictions

    def _admit(self, request: SlotRequest, now: float, evictions: _Evictions, plan: SlotPlan) -> WaitReason | None:
        """Grant the request, starting its process if need be, or return why it must wait."""
        key, agent = request.key, request.key.agent
        slots = self._slots.get(agent, {})
        slot = slots.get(key)
        if slot is None and now < self._not_before.get(key, -inf):
            plan.again_at = min(plan.again_at, self._not_before[key])
            return WaitReason.BACKOFF
        if self._lacks_agent_slot(key, evictions, plan):
            if agent not in evictions.agents and not any(other.takes_turns for other in slots.values()):
                evictions.agents[agent] = self._agent_to_evict(agent, evictions.agents.values())
            return WaitReason.SLOT
        capacity = self._capacities[agent]
        if slot is None and len(slots) >= capacity.processes:
            if key not in evictions.processes:
                evictions.processes[key] = self._process_to_evict(agent, evictions.processes.values())
            return WaitReason.BUSY
        # A process that starts takes as many of its waiting turns as it can run at once, which saves restarts.
        if key in evictions.processes.values() and key not in plan.start:
            return WaitReason.BUSY
        if sum(not other.paused for each in slots.values() for other in each.requests) >= capacity.turns:
            return WaitReason.BUSY
        if slot is None:
            slot = self._slots.setdefault(agent, {})[key] = _Slot(opened=now, idle_since=now)
            plan.start.append(key)
        del self._queue[request]
        slot.requests.add(request)
        self._granted.add(request)
        plan.granted.append(request)
        return None

    def _lacks_agent_slot(self, key: ProcessKey, evictions: _Evictions, plan: SlotPlan) -> bool:
        slots = self._slots.get(key.agent)
        if slots is None:
            return len(self._slots) >= self._max_agents
        if key.agent in self._closing or (key in slots and not slots[key].takes_turns):
            return True
        return evictions.evicts_agent(key.agent) and key not in plan.start

    def _agent_to_evict(self, newcomer: str, taken: Collection[str | None]) -> str | None:
        """Prefer the newcomer's own old processes."""
        candidates = [agent for agent in self._slots if agent not in taken]
        if newcomer in candidates:
            return newcomer
        return min(candidates, key=lambda agent: _eviction_order(self._slots[agent].values()), default=None)

    def _process_to_evict(self, agent: str, taken: Collection[ProcessKey | None]) -> ProcessKey | None:
        slots = self._slots[agent]
        candidates = (key for key in slots if key not in taken)
        return min(candidates, key=lambda key: _eviction_order([slots[key]]), default=None)


def _eviction_order(slots: Collection[_Slot]) -> tuple[bool, bool, bool, float]:
    """First what is stopping anyway, then what has been idle longest, then what has been running longest."""
    is_busy = any(slot.requests for slot in slots)
    since = min(slot.opened for slot in slots) if is_busy else max(slot.idle_since for slot in slots)
    return not all(slot.stopping for slot in slots), is_busy, any(slot.jobs for slot in slots), since
