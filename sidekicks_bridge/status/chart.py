"""Lays out the usage chart: a bar a day, stacked by agent. Pure. Lengths are percentages, so it fits any width."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count

from sidekicks_bridge.status.snapshot import DailyUsage

_SERIES = 6
"""As many as the page has colours. Past that, the least used agents share the last."""


@dataclass(frozen=True, slots=True)
class ChartSeries:
    """The agents that share one colour, and their turns in all."""

    agents: list[str]
    turns: int


@dataclass(frozen=True, slots=True)
class BarSegment:
    """The part of a bar that belongs to one series."""

    series: int
    top: float
    height: float


@dataclass(frozen=True, slots=True)
class ChartBar:
    """One day's bar."""

    day: DailyUsage
    left: float
    width: float
    parts: list[BarSegment]


@dataclass(frozen=True, slots=True)
class UsageChart:
    """The whole chart, ready to draw."""

    series: list[ChartSeries]
    bars: list[ChartBar]
    ceiling: int
    """The top of the scale: round, and even, so that the middle line is a whole number too."""


def totals(days: Iterable[DailyUsage]) -> tuple[Counter[str], dict[str, float]]:
    """Return the turns by agent and the cost by currency of some days."""
    turns: Counter[str] = Counter()
    costs: defaultdict[str, float] = defaultdict(float)
    for day in days:
        turns.update(day.turns)
        for currency, cost in day.costs.items():
            costs[currency] += cost
    return turns, costs


def lay_out(days: Sequence[DailyUsage]) -> UsageChart:
    turns, _ = totals(days)
    ranked = sorted(turns, key=lambda agent: (-turns[agent], agent))
    groups = [[agent] for agent in ranked[: _SERIES - 1]]
    if others := ranked[_SERIES - 1 :]:
        groups.append(others)
    series = [ChartSeries(group, sum(turns[agent] for agent in group)) for group in groups]
    most = max(sum(day.turns.values()) for day in days)
    round_numbers = (step * 10**power for power in count() for step in (2, 4, 6, 8, 10, 12, 16))
    ceiling = next(number for number in round_numbers if number >= most)
    width = 100 / len(days)
    bars = [ChartBar(day, index * width, width, list(_stack(day, series, ceiling))) for index, day in enumerate(days)]
    return UsageChart(series, bars, ceiling)


def _stack(day: DailyUsage, series: Sequence[ChartSeries], ceiling: int) -> Iterator[BarSegment]:
    below = 0
    for index, one in enumerate(series):
        if turns := sum(day.turns.get(agent, 0) for agent in one.agents):
            below += turns
            yield BarSegment(index, 100 - 100 * below / ceiling, 100 * turns / ceiling)
