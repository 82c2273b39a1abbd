"""Turns and reported cost, added up by day in UTC."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime

from sqlalchemy import ColumnElement, func, select

from sidekicks_bridge.config.budget import Scope
from sidekicks_bridge.store.database import Database
from sidekicks_bridge.store.tables import usage
from sidekicks_bridge.store.upserts import upsert


@dataclass(frozen=True, slots=True)
class UsageTotal:
    """The turns and the cost of some period."""

    turns: int
    costs: Mapping[str, float]
    """By currency."""


_ADD = upsert(usage, "turns", "cost", add=True)
_SUMS = select(usage.c.currency, func.sum(usage.c.turns), func.sum(usage.c.cost))


class UsageStore:
    """Adds up usage by day, person, channel and agent."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def add(
        self, at: float, person: str, channel: str, agent: str, *, turns: int = 0, cost: float = 0, currency: str = ""
    ) -> None:
        """Count turns or cost. A cost that is negative or not finite is ignored, so that no total can shrink."""
        day = datetime.fromtimestamp(at, UTC).date().isoformat()
        key = {"day": day, "person": person, "channel": channel, "agent": agent}
        with self._db.transaction():
            if turns:
                self._db.run(_ADD, {**key, "currency": "", "turns": turns, "cost": 0})
            if 0 < cost < math.inf:
                self._db.run(_ADD, {**key, "currency": currency.strip().upper(), "turns": 0, "cost": cost})

    def total(
        self, since_day: date, *, person: str | None = None, channel: str | None = None, agent: str | None = None
    ) -> UsageTotal:
        """Return the usage from the start of that day on."""
        query = _SUMS.where(*_matching(since_day, person, channel, agent)).group_by(usage.c.currency)
        return _total(self._db.rows(query))

    def totals(
        self,
        by: Scope,
        since_day: date,
        last_day: date,
        *,
        person: str | None = None,
        channel: str | None = None,
        agent: str | None = None,
    ) -> dict[str, UsageTotal]:
        """Return the usage of each person, channel or agent. The first and the last day are included."""
        query = _SUMS.add_columns(usage.c[by]).group_by(usage.c[by], usage.c.currency)
        query = query.where(*_matching(since_day, person, channel, agent), usage.c.day <= last_day.isoformat())
        sums: dict[str, list[tuple[str, int, float]]] = {}
        for currency, turns, cost, name in self._db.rows(query):
            sums.setdefault(name, []).append((currency, turns, cost))
        return {name: _total(rows) for name, rows in sums.items()}


def _matching(since_day: date, person: str | None, channel: str | None, agent: str | None) -> list[ColumnElement[bool]]:
    wanted = {"person": person, "channel": channel, "agent": agent}
    equal = [usage.c[column] == value for column, value in wanted.items() if value is not None]
    return [usage.c.day >= since_day.isoformat(), *equal]


def _total(sums: list[tuple[str, int, float]]) -> UsageTotal:
    # Rounded, or ten costs of 0.1 would stay just under a cap of 1.
    costs = {currency: round(cost, 9) for currency, _, cost in sums if cost}
    return UsageTotal(sum(turns for _, turns, _ in sums), costs)
