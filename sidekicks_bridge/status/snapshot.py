"""The facts that the page and `sidekicks-bridge status` show. Times are seconds since 1970, and sizes are bytes."""

from dataclasses import dataclass
from typing import Literal

BridgeState = Literal["starting", "ready", "disconnected", "stopping"]
AgentState = Literal["stopped", "starting", "idle", "busy", "stopping"]


@dataclass(frozen=True, slots=True)
class AgentStatus:
    name: str
    title: str
    icon: str
    product: str
    """This, `badge` and `colour` are the catalog's, and empty for an agent that it does not know."""
    badge: str
    colour: str
    runtime: str
    state: AgentState
    turns: int
    sessions: int
    memory: int | None
    """None until it has been measured."""


@dataclass(frozen=True, slots=True)
class TurnStatus:
    id: int
    agent: str
    person: str
    platform: str
    channel: str | None
    """None in a direct message, or a room that is no longer bound."""
    direct: bool
    link: str | None
    state: str
    """As it ended, or else `running`, `asking`, or what it waits for."""
    at: float
    """When it ended, or else when it was accepted."""
    seconds: float | None
    """From when it was asked for. None for one that was run again, and has ended."""


@dataclass(frozen=True, slots=True)
class ApprovalStatus:
    turn: TurnStatus
    kind: Literal["permission", "question"]
    expires: float


@dataclass(frozen=True, slots=True)
class DailyUsage:
    day: str
    turns: dict[str, int]
    """By agent."""
    costs: dict[str, float]
    """By currency."""


@dataclass(frozen=True, slots=True)
class TurnCounts:
    running: int
    waiting: int
    approvals: int


@dataclass(frozen=True, slots=True)
class StatusSnapshot:
    at: float
    started: float
    version: str
    state: BridgeState
    platforms: dict[str, bool]
    """Whether each is connected."""
    slots: int
    """`maxRunningAgents`."""
    counts: TurnCounts
    """In full. The lists hold only the oldest."""
    agents: list[AgentStatus]
    running: list[TurnStatus]
    waiting: list[TurnStatus]
    approvals: list[ApprovalStatus]
    recent: list[TurnStatus]
    usage: list[DailyUsage]
    """The last days in UTC, ending with today."""
