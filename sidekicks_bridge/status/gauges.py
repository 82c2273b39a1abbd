"""The answer to `/metrics`: what has been counted, and how things stand now."""

import asyncio
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import product
from typing import get_args

from prometheus_client import CollectorRegistry, Gauge, ProcessCollector, generate_latest

from sidekicks_bridge import metrics
from sidekicks_bridge.approvals.pending import OUTCOMES
from sidekicks_bridge.status.collector import StatusCollector
from sidekicks_bridge.status.snapshot import AgentStatus
from sidekicks_bridge.store.turns import OPEN, TurnState

_MEMORY_TIMEOUT = 0.5


async def exposition(collector: StatusCollector) -> bytes:
    agents, now = await collector.agents(_MEMORY_TIMEOUT), CollectorRegistry()
    _start_at_zero(list(collector.platforms()), [agent.name for agent in agents])
    ProcessCollector("sidekicks", registry=now)
    for name, about, label, values in _gauges(collector, agents):
        gauge = Gauge(name, about, [label] if label else [], "sidekicks", registry=now)
        for key, value in values.items():
            (gauge.labels(key) if label else gauge).set(value)
    return generate_latest(metrics.REGISTRY) + generate_latest(now)


def _gauges(
    collector: StatusCollector, agents: list[AgentStatus]
) -> Iterator[tuple[str, str, str, Mapping[str, float]]]:
    queued = [turn for turn in collector.open_turns() if turn.row.state == "queued"]
    waiting = Counter(turn.row.agent for turn in queued)
    asking = Counter(approval.turn.agent for approval in collector.approvals())
    memory = {a.name: a.memory or 0 for a in agents if a.memory or a.state == "stopped"}
    oldest = max((turn.age for turn in queued), default=0)
    yield "ready", "1 while /readyz answers 200.", "", {"": collector.phase() == "ready"}
    yield "tasks", "Concurrent tasks in the bridge. At rest it stays level.", "", {"": len(asyncio.all_tasks())}
    yield "platform_connected", "1 while the platform is connected.", "platform", collector.platforms()
    yield "queue_depth", "Turns that wait.", "agent", {a.name: waiting[a.name] for a in agents}
    yield "queue_oldest_seconds", "How long the oldest waiting turn has waited.", "", {"": oldest}
    yield "turns_running", "Turns that an agent works on.", "agent", {a.name: a.turns for a in agents}
    yield "approvals_open", "Requests that wait for a person.", "agent", {a.name: asking[a.name] for a in agents}
    undelivered = {name: len(drafts) for name, drafts in collector.undelivered().items()}
    yield "undelivered", "Posts that are set aside, or wait for the right to post.", "platform", undelivered
    yield "agent_slots", "maxRunningAgents.", "", {"": collector.config.current.sidekicks.limits.max_running_agents}
    yield "agent_running", "1 while the agent has a process.", "agent", {a.name: a.state != "stopped" for a in agents}
    yield "agent_sessions", "Sessions that the agent keeps open.", "agent", {a.name: a.sessions for a in agents}
    yield "agent_memory_bytes", "Resident memory of all the agent's processes.", "agent", memory


def _start_at_zero(platforms: list[str], agents: list[str]) -> None:
    """A series that first appears at 1 shows no increase, so an alert would miss the first failure."""
    endings = [state for state in get_args(TurnState) if state not in OPEN]
    for metric, labels in (
        (metrics.TURNS, (platforms, agents, endings)),
        (metrics.APPROVALS, (agents, list(OUTCOMES.values()))),
        (metrics.RATE_LIMITED, (platforms,)),
        (metrics.RELOADS, (["done", "refused"],)),
        (metrics.QUEUE_WAIT, (agents,)),
        (metrics.FIRST_WORDS, (agents,)),
        (metrics.TURN_DURATION, (agents,)),
    ):
        for values in product(*labels):
            metric.labels(*values)
