"""Counts turns and cost, and holds them against the budgets."""

import time
from dataclasses import dataclass
from math import inf

from sidekicks_bridge import metrics
from sidekicks_bridge.agents.session import AgentSession
from sidekicks_bridge.agents.updates import CostReport
from sidekicks_bridge.chat.markdown import code, plain
from sidekicks_bridge.conversation.services import Services
from sidekicks_bridge.language import Phrase, Translator, UserFacingError
from sidekicks_bridge.routing.budgets import BudgetStatus, budget_statuses
from sidekicks_bridge.store.turns import TurnRow

PERIODS = {"day": Phrase.TODAY, "month": Phrase.THIS_MONTH}


@dataclass(slots=True)
class CostMeter:
    """Charges one turn. ACP reports a session's total, so the turn's cost is what that grows by."""

    services: Services
    turn: TurnRow
    channel: str
    session: AgentSession
    total: float
    version: str
    """The agent's."""

    def count_turn(self) -> None:
        self.services.store.usage.add(time.time(), self.turn.requester, self.channel, self.turn.agent, turns=1)

    def is_spent(self) -> bool:
        return _spent(self.turn, self.channel, self.services) is not None

    def report(self, cost: CostReport) -> None:
        spent = cost.total if self._counts_from_zero(cost) else cost.total - self.total
        self.total, self.session.has_reported_cost = cost.total, True
        store, turn = self.services.store, self.turn
        with store.transaction(durable=False):
            store.threads.set_cost(turn.agent, self.session.id, cost.total)
            if spent:
                store.usage.add(
                    time.time(), turn.requester, self.channel, turn.agent, cost=spent, currency=cost.currency
                )
        if 0 < spent < inf:
            metrics.count_cost(turn.agent, spent, cost.currency)

    def _counts_from_zero(self, cost: CostReport) -> bool:
        """Some agents do in a reopened session. That shows only when the total falls, so it is remembered."""
        facts, key, fell = self.services.store.values, f"counts from 0 {self.turn.agent}", cost.total < self.total
        if self.session.has_reported_cost or not self.total:
            return fell
        if fell:
            facts.set("", key, self.version)
        return facts.get("", key) == self.version


def _spent(turn: TurnRow, channel: str, services: Services) -> BudgetStatus | None:
    """Of the budgets that are used up, the last to reset."""
    caps = budget_statuses(
        services.config.bridge.budgets, turn.requester, channel, turn.agent, time.time(), services.store.usage.total
    )
    return max((cap for cap in caps if cap.spent), key=lambda cap: cap.resets_at, default=None)


def refuse_if_spent(turn: TurnRow, channel: str, services: Services) -> None:
    say = services.say
    if cap := _spent(turn, channel, services):
        raise UserFacingError(
            Phrase.OVER_BUDGET,
            who=holder(cap, turn.requester_name),
            period=say(PERIODS[cap.per]),
            limit=amount(cap.limit, cap.currency, say),
            reset=f"{cap.resets_at:%Y-%m-%d %H:%M}",
        )


def holder(cap: BudgetStatus, person: str) -> str:
    return {"person": plain(person), "channel": code(f"#{cap.name}"), "agent": code(f"@{cap.name}")}[cap.scope]


def amount(value: float, currency: str, say: Translator) -> str:
    return f"{value:.2f} {currency}" if currency else say(Phrase.TURN_COUNT, count=int(value))
