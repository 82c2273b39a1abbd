"""How much of each budget is used."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Protocol

from sidekicks_bridge.config.budget import EACH, BudgetSettings, Period, Scope


class UsageAmounts(Protocol):
    """Turns, and cost by currency."""

    @property
    def turns(self) -> int: ...

    @property
    def costs(self) -> Mapping[str, float]: ...


class UsageQuery(Protocol):
    """Returns the usage of one person, channel or agent since a day."""

    def __call__(
        self, since_day: date, /, *, person: str | None = None, channel: str | None = None, agent: str | None = None
    ) -> UsageAmounts: ...


@dataclass(frozen=True, slots=True)
class BudgetStatus:
    """One limit of a budget, and how much of it is used."""

    scope: Scope
    name: str
    """The person, channel or agent; never `*`."""
    per: Period
    used: float
    limit: float
    currency: str
    """Empty for a cap on turns."""
    resets_at: datetime

    @property
    def spent(self) -> bool:
        return self.used >= self.limit


def period_start(per: Period, now: float) -> date:
    """Return the first day of the current day or month, in UTC."""
    today = datetime.fromtimestamp(now, UTC).date()
    return today if per == "day" else today.replace(day=1)


def budget_statuses(
    budgets: Iterable[BudgetSettings], person: str, channel: str, agent: str | None, now: float, total: UsageQuery
) -> list[BudgetStatus]:
    """Return the status of each limit that applies. A budget for a name does not replace one for `*`.

    The bridge knows no exchange rates. Cost in another currency counts at face value, unless the same subject has a
    cap in that currency for the same period.
    """
    subjects: dict[Scope, str | None] = {"person": person, "channel": channel, "agent": agent}
    groups: dict[tuple[Scope, str, Period], list[BudgetSettings]] = {}
    for budget in budgets:
        name = subjects[budget.scope]
        if name is not None and budget.name in (EACH, name):
            groups.setdefault((budget.scope, name, budget.per), []).append(budget)
    statuses: list[BudgetStatus] = []
    for (scope, name, per), group in groups.items():
        start = period_start(per, now)
        used = total(start, **{str(scope): name})
        statuses += (BudgetStatus(scope, name, per, *cap, _end(per, start)) for cap in _caps(group, used))
    return statuses


def _caps(budgets: list[BudgetSettings], used: UsageAmounts) -> Iterable[tuple[float, float, str]]:
    """Yield the amount used, the limit and the currency for each limit of one subject and period."""
    capped = {budget.currency for budget in budgets if budget.cost is not None}
    foreign = sum(cost for currency, cost in used.costs.items() if currency not in capped)
    for budget in budgets:
        if budget.turns is not None:
            yield used.turns, budget.turns, ""
        if budget.cost is not None:
            yield used.costs.get(budget.currency, 0) + foreign, budget.cost, budget.currency


def _end(per: Period, start: date) -> datetime:
    following = start + timedelta(days=1) if per == "day" else (start + timedelta(days=31)).replace(day=1)
    return datetime.combine(following, time(), UTC)
