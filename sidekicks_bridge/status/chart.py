"""Lays out the usage chart: a bar a day, stacked by agent. Pure. Lengths are percentages, so it fits any width."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count

from sidekicks_bridge.status.snapshot import Day

_SERIES = 6
"""As many as the page has colours. Past that, the least used agents share the last."""


@dataclass(frozen=True, slots=True)
class Series:
    agents: list[str]
    turns: int


@dataclass(frozen=True, slots=True)
class Part:
    series: int
    top: float
    height: float


@dataclass(frozen=True, slots=True)
class Bar:
    day: Day
    left: float
    width: float
    parts: list[Part]


@dataclass(frozen=True, slots=True)
class Chart:
    series: list[Series]
    bars: list[Bar]
    ceiling: int
    """The top of the scale: round, and even, so that the middle line is a whole number too."""


def totals(days: Iterable[Day]) -> tuple[Counter[str], dict[str, float]]:
    """Turns by agent, and cost by currency."""
    turns: Counter[str] = Counter()
    costs: defaultdict[str, float] = defaultdict(float)
    for day in days:
        turns.update(day.turns)
        for currency, cost in day.costs.items():
            costs[currency] += cost
    return turns, costs


def lay_out(days: Sequence[Day]) -> Chart:
    turns, _ = totals(days)
    ranked = sorted(turns, key=lambda agent: (-turns[agent], agent))
    groups = [group for group in (*([agent] for agent in ranked[: _SERIES - 1]), ranked[_SERIES - 1 :]) if group]
    series = [Series(group, sum(turns[agent] for agent in group)) for group in groups]
    most = max(sum(day.turns.values()) for day in days)
    ceiling = next(top for power in count() for step in (2, 4, 6, 8, 10, 12, 16) if (top := step * 10**power) >= most)
    width = 100 / len(days)
    bars = [Bar(day, index * width, width, list(_stack(day, series, ceiling))) for index, day in enumerate(days)]
    return Chart(series, bars, ceiling)


def _stack(day: Day, series: Sequence[Series], ceiling: int) -> Iterator[Part]:
    below = 0
    for index, one in enumerate(series):
        if turns := sum(day.turns.get(agent, 0) for agent in one.agents):
            below += turns
            yield Part(index, 100 - 100 * below / ceiling, 100 * turns / ceiling)
