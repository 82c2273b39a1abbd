"""The facts that the page and `sidekicks-bridge status` show. Times are seconds since 1970, and sizes are bytes."""

from dataclasses import dataclass
from typing import Literal

BridgeState = Literal["starting", "ready", "disconnected", "stopping"]
AgentState = Literal["stopped", "starting", "idle", "busy", "stopping"]


@dataclass(frozen=True, slots=True)
class AgentStatus:
    """One agent, and what it is doing."""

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
    """One turn, open or ended, without its text."""

    id: int
    agent: str
    person: str
    platform: str
    channel: str | None
    """None in a direct message, or a room that is no longer bound."""
    direct: bool
    link: str | None
    state: str
    """How it ended. For an open turn: `running`, `asking`, or what it waits for."""
    at: float
    """When it ended, or else when it was accepted."""
    seconds: float | None
    """How long it has taken since it was asked for. None for a retried turn that has ended."""


@dataclass(frozen=True, slots=True)
class ApprovalStatus:
    """A request or a question that waits for an answer."""

    turn: TurnStatus
    kind: Literal["permission", "question"]
    expires: float


@dataclass(frozen=True, slots=True)
class DailyUsage:
    """The turns and the cost of one day."""

    day: str
    turns: dict[str, int]
    """By agent."""
    costs: dict[str, float]
    """By currency."""


@dataclass(frozen=True, slots=True)
class TurnCounts:
    """How many turns run and wait, and how many requests are open."""

    running: int
    waiting: int
    approvals: int


@dataclass(frozen=True, slots=True)
class StatusSnapshot:
    """All that is shown of the bridge at one moment."""

    at: float
    started: float
    version: str
    state: BridgeState
    platforms: dict[str, bool]
    """Whether each is connected."""
    slots: int
    """`maxRunningAgents`."""
    counts: TurnCounts
    """The full counts. The lists below hold only the oldest turns."""
    agents: list[AgentStatus]
    running: list[TurnStatus]
    waiting: list[TurnStatus]
    approvals: list[ApprovalStatus]
    recent: list[TurnStatus]
    usage: list[DailyUsage]
    """The last days in UTC, ending with today."""
