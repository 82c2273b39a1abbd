"""`sidekicks-bridge usage`."""

import time
from collections import defaultdict
from collections.abc import Collection
from datetime import date
from typing import Literal

from sidekicks_bridge.cli.options import ConfigOption, fail
from sidekicks_bridge.cli.report_helpers import JsonOption, print_json, print_table, reporting
from sidekicks_bridge.config.budget import Scope
from sidekicks_bridge.routing.budgets import period_start
from sidekicks_bridge.store.usage import UsageStore, UsageTotal


def usage(
    *,
    by: Scope = "agent",
    period: Literal["day", "month", "all"] | None = None,
    since: date | None = None,
    until: date | None = None,
    person: str | None = None,
    channel: str | None = None,
    agent: str | None = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Show turns and reported cost, the most turns first. Days are those of UTC.

    Args:
        by: What each row stands for.
        period: Today, this month or all time. Default: this month.
        since: The first day, such as 2027-01-31, in place of a period.
        until: The last day, in place of a period.
        person: Only this user's id.
        channel: Only this channel.
        agent: Only this agent.
    """
    first, last = _days(period, since, until)
    with reporting(config) as db:
        totals = UsageStore(db).totals(by, first, last, person=person, channel=channel, agent=agent)
    ranked = sorted(totals.items(), key=lambda item: (-item[1].turns, item[0]))
    if as_json:
        print_json({by: name, "turns": total.turns, "costs": total.costs} for name, total in ranked)
    elif ranked:
        print(f"Usage {_describe_days(first, last)}")
        rows = [*ranked, ("Total", _sum(totals.values()))]
        cells = ((name or "-", str(total.turns), _costs(total)) for name, total in rows)
        print_table([by.upper(), "TURNS", "COST"], cells, right={"TURNS"})
    else:
        print(f"No usage {_describe_days(first, last)}.")


def _days(period: Literal["day", "month", "all"] | None, since: date | None, until: date | None) -> tuple[date, date]:
    if period and (since or until):
        fail("Give either --period, or --since and --until.", 2)
    if since and until and until < since:
        fail("--until is before --since. Swap them.", 2)
    if since or until or period == "all":
        return since or date.min, until or date.max
    return period_start(period or "month", time.time()), date.max


def _describe_days(first: date, last: date) -> str:
    ends = [f"{word} {day}" for word, day in (("from", first), ("until", last)) if date.min < day < date.max]
    return f"{' '.join(ends)} (UTC)" if ends else "in all time"


def _sum(totals: Collection[UsageTotal]) -> UsageTotal:
    costs: defaultdict[str, float] = defaultdict(float)
    for total in totals:
        for currency, cost in total.costs.items():
            costs[currency] += cost
    return UsageTotal(sum(total.turns for total in totals), costs)


def _costs(total: UsageTotal) -> str:
    """Format costs. Currencies are never added to each other, and a cost under a cent is not shown as zero."""
    amounts = (f"{cost:.{2 if cost >= 0.01 else 4}f} {currency}" for currency, cost in sorted(total.costs.items()))
    return " + ".join(amount.strip() for amount in amounts) or "-"
