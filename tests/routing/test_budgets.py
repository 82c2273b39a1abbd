from datetime import UTC, date, datetime

import pytest

from sidekicks_bridge.config.budget import BudgetSettings
from sidekicks_bridge.routing.budgets import budget_statuses
from sidekicks_bridge.store.usage import UsageTotal


def standings(*budgets, agent="coder", now="2027-01-31T12:00Z", turns=0, costs=None, asked=None):
    def total(since, **subject):
        if asked is not None:
            asked.append((since, subject))
        return UsageTotal(turns, costs or {})

    models = [BudgetSettings.model_validate({"per": "day", **budget}) for budget in budgets]
    return budget_statuses(models, "ana", "dev", agent, datetime.fromisoformat(now).timestamp(), total)


def test_each_cap_that_applies_has_a_standing_and_is_spent_at_its_limit():
    found = standings(
        {"person": "*", "turns": 3, "cost": 2},
        {"person": "ana", "turns": 9},
        {"person": "bo", "turns": 1},
        {"channel": "ops", "turns": 1},
        turns=3,
        costs={"USD": 1.5},
    )
    assert [(cap.name, cap.used, cap.limit, cap.currency, cap.spent) for cap in found] == [
        ("ana", 3, 3, "", True),
        ("ana", 1.5, 2, "USD", False),
        ("ana", 3, 9, "", False),
    ]


def test_a_budget_counts_only_its_own_subject_and_period():
    asked = []
    standings({"channel": "*", "turns": 1, "per": "month"}, {"agent": "coder", "turns": 1}, asked=asked)
    assert asked == [(date(2027, 1, 1), {"channel": "dev"}), (date(2027, 1, 31), {"agent": "coder"})]


def test_without_an_agent_its_budgets_are_left_out():
    assert standings({"agent": "*", "turns": 1}, agent=None) == []


@pytest.mark.parametrize(
    ("per", "now", "resets"),
    [
        ("day", "2027-01-31T23:30-05:00", (2027, 2, 2)),
        ("month", "2027-01-31T23:59Z", (2027, 2, 1)),
        ("month", "2028-02-01T00:00Z", (2028, 3, 1)),
        ("month", "2027-12-15T00:00Z", (2028, 1, 1)),
    ],
)
def test_a_budget_resets_at_midnight_in_utc(per, now, resets):
    [cap] = standings({"agent": "*", "turns": 1, "per": per}, now=now)
    assert cap.resets_at == datetime(*resets, tzinfo=UTC)


def test_another_currency_counts_at_face_value_unless_it_has_its_own_cap():
    dollars, euros = {"agent": "*", "cost": 10}, {"agent": "coder", "cost": 10, "currency": "EUR"}
    costs = {"USD": 1, "EUR": 2, "": 4}
    assert [cap.used for cap in standings(dollars, costs=costs)] == [7]
    assert [cap.used for cap in standings(dollars, euros, costs=costs)] == [5, 6]
