"""Decides which turn runs, and which agent starts or stops. Pure: the caller brings the time and does the deeds."""

from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from math import inf


class WaitReason(Enum):
    SLOT = auto()
    BUSY = auto()
    CHECKOUT = auto()
    BACKOFF = auto()


@dataclass(frozen=True, slots=True)
class QueuePosition:
    reason: WaitReason
    place: int
    """Among the turns that wait for the same thing, from 1."""


@dataclass(eq=False, slots=True)
class SlotRequest:
    """A turn's claim on an agent."""

    agent: str
    checkout: Hashable | None
    paused: int = 0
    """Its questions that wait for a person. With any, it keeps its agent and checkout but is not counted as working."""


@dataclass(slots=True)
class SlotPlan:
    start: list[str] = field(default_factory=list)
    stop: list[str] = field(default_factory=list)
    granted: list[SlotRequest] = field(default_factory=list)
    waiting: dict[SlotRequest, QueuePosition] = field(default_factory=dict)
    again_at: float = inf


@dataclass(slots=True)
class _Slot:
    """A process, from before its spawn until after its `afterStop`."""

    opened: float
    idle_since: float
    tickets: set[SlotRequest] = field(default_factory=set)
    retiring: bool = False
    stopping: bool = False


class SlotScheduler:
    """First come, first served. An agent that must make way takes no newer turn, so none can starve the others."""

    def __init__(self, max_running: int, idle_after: float, max_turns: Mapping[str, int]) -> None:
        self.set_limits(max_running, idle_after, max_turns)
        self._slots: dict[str, _Slot] = {}
        self._line: dict[SlotRequest, None] = {}
        self._granted: set[SlotRequest] = set()
        self._not_before: dict[str, float] = {}

    def set_limits(self, max_running: int, idle_after: float, max_turns: Mapping[str, int]) -> None:
        self._max_running = max_running
        self._idle_after = idle_after or inf
        self._max_turns = max_turns

    def request(self, agent: str, checkout: Hashable | None) -> SlotRequest:
        ticket = SlotRequest(agent, checkout)
        self._line[ticket] = None
        return ticket

    def release(self, ticket: SlotRequest, now: float) -> None:
        self._line.pop(ticket, None)
        self._granted.discard(ticket)
        if (slot := self._slots.get(ticket.agent)) and ticket in slot.tickets:
            slot.tickets.remove(ticket)
            slot.idle_since = now

    def retire(self, agent: str) -> None:
        """Stop the process once the turns that it has are over."""
        self._slots[agent].retiring = True

    def stopping(self, agent: str) -> None:
        """The process is ending by itself."""
        self._slots[agent].stopping = True

    def ended(self, agent: str, not_before: float) -> None:
        del self._slots[agent]
        self._not_before[agent] = not_before

    def busy(self, agent: str) -> bool | None:
        """None if the agent is not running."""
        slot = self._slots.get(agent)
        return None if slot is None or slot.stopping else bool(slot.tickets)

    def plan(self, now: float) -> SlotPlan:
        plan = SlotPlan()
        while True:  # A grant can make an agent busy that was to make way, so choose again after any.
            before = len(plan.granted)
            making_way = self._walk_line(now, plan)
            if len(plan.granted) == before:
                break
        for agent, slot in self._slots.items():
            if slot.tickets or slot.stopping:
                continue
            if agent in making_way or slot.retiring or now >= slot.idle_since + self._idle_after:
                slot.stopping = True
                plan.stop.append(agent)
            else:
                plan.again_at = min(plan.again_at, slot.idle_since + self._idle_after)
        return plan

    def _walk_line(self, now: float, plan: SlotPlan) -> set[str]:
        taken = {ticket.checkout for ticket in self._granted}
        claims: dict[str, str | None] = {}
        places: Counter[Hashable] = Counter()
        plan.waiting.clear()
        for ticket in list(self._line):
            blocked = ticket.checkout is not None and ticket.checkout in taken
            reason = WaitReason.CHECKOUT if blocked else self._admit(ticket, now, claims, plan)
            if reason is not WaitReason.BACKOFF:
                taken.add(ticket.checkout)  # Also while it waits, so that newer turns do not take it in turns for ever.
            if reason:
                line = (reason, {WaitReason.SLOT: None, WaitReason.CHECKOUT: ticket.checkout}.get(reason, ticket.agent))
                places[line] += 1
                plan.waiting[ticket] = QueuePosition(reason, places[line])
        return {agent for agent in claims.values() if agent}

    def _admit(
        self, ticket: SlotRequest, now: float, claims: dict[str, str | None], plan: SlotPlan
    ) -> WaitReason | None:
        """Grant the ticket, or say why not. `claims` gives each agent that needs a slot the one that makes way."""
        agent = ticket.agent
        if agent not in self._slots:
            if now < self._not_before.get(agent, -inf):
                plan.again_at = min(plan.again_at, self._not_before[agent])
                return WaitReason.BACKOFF
            if len(self._slots) < self._max_running:
                self._slots[agent] = _Slot(opened=now, idle_since=now)
                plan.start.append(agent)
        slot = self._slots.get(agent)
        if slot is None or slot.stopping or slot.retiring:
            if agent not in claims:
                claims[agent] = self._to_make_way(agent, set(claims.values()))
            return WaitReason.SLOT
        # A process that starts takes as many of its waiting turns as it can run at once, which saves restarts.
        if agent in claims.values() and agent not in plan.start:
            return WaitReason.SLOT
        if sum(not other.paused for other in slot.tickets) >= self._max_turns[agent]:
            return WaitReason.BUSY
        del self._line[ticket]
        slot.tickets.add(ticket)
        self._granted.add(ticket)
        plan.granted.append(ticket)
        return None

    def _to_make_way(self, newcomer: str, claimed: set[str | None]) -> str | None:
        """Its own old process; else one that is stopping; else the longest idle; else the longest running."""

        def rank(agent: str) -> tuple[bool, bool, bool, float]:
            slot = self._slots[agent]
            busy = bool(slot.tickets)
            return agent != newcomer, not slot.stopping, busy, slot.opened if busy else slot.idle_since

        return min((agent for agent in self._slots if agent not in claimed), key=rank, default=None)
