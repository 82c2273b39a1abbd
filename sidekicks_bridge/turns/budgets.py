"""Counts turns and cost, and enforces the budgets."""

import time
from math import inf

from sidekicks_bridge import metrics
from sidekicks_bridge.agents.session import AgentSession
from sidekicks_bridge.agents.updates import CostReport
from sidekicks_bridge.chat.markdown import code, plain
from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.language import Phrase, Translator, UserFacingError
from sidekicks_bridge.routing.budgets import BudgetStatus, budget_statuses
from sidekicks_bridge.store.store import Store
from sidekicks_bridge.store.turns import TurnRow
from sidekicks_bridge.store.usage import UsageStore

PERIODS = {"day": Phrase.TODAY, "month": Phrase.THIS_MONTH}


class BudgetChecker:
    """Compares what has been spent with the configured budgets."""

    def __init__(self, config: LiveConfig, usage: UsageStore, say: Translator) -> None:
        self._config = config
        self._usage = usage
        self._say = say

    def statuses(self, person: str, channel: str, agent: str) -> list[BudgetStatus]:
        budgets = self._config.current.bridge.budgets
        return budget_statuses(budgets, person, channel, agent, time.time(), self._usage.total)

    def spent_budget(self, turn: TurnRow, channel: str) -> BudgetStatus | None:
        """Return the used-up budget that resets last, if there is one."""
        spent = [status for status in self.statuses(turn.requester, channel, turn.agent) if status.spent]
        return max(spent, key=lambda status: status.resets_at, default=None)

    def refuse_if_spent(self, turn: TurnRow, channel: str) -> None:
        if budget := self.spent_budget(turn, channel):
            raise UserFacingError(
                Phrase.OVER_BUDGET,
                who=format_holder(budget, turn.requester_name),
                period=self._say(PERIODS[budget.per]),
                limit=format_amount(budget.limit, budget.currency, self._say),
                reset=f"{budget.resets_at:%Y-%m-%d %H:%M}",
            )


class CostMeter:
    """Charges one turn. ACP reports a session's total cost, so the turn's cost is what that total grows by."""

    def __init__(
        self, store: Store, turn: TurnRow, channel: str, session: AgentSession, total: float, agent_version: str
    ) -> None:
        self.channel = channel
        self._store = store
        self._turn = turn
        self._session = session
        self._total = total
        self._agent_version = agent_version

    def count_turn(self, count: int = 1) -> None:
        self._store.usage.add(time.time(), self._turn.requester, self.channel, self._turn.agent, turns=count)

    def report(self, cost: CostReport) -> None:
        spent = cost.total if self._counts_from_zero(cost) else cost.total - self._total
        self._total = cost.total
        self._session.has_reported_cost = True
        store, turn = self._store, self._turn
        with store.transaction(durable=False):
            store.threads.set_cost(turn.thread, turn.agent, self._session.id, cost.total)
            if spent:
                store.usage.add(
                    time.time(), turn.requester, self.channel, turn.agent, cost=spent, currency=cost.currency
                )
        if 0 < spent < inf:
            metrics.count_cost(turn.agent, spent, cost.currency)

    def _counts_from_zero(self, cost: CostReport) -> bool:
        """Some agents restart the total in a resumed session. Of an unknown one, a fall shows it and is remembered."""
        has_fallen = cost.total < self._total
        if self._session.has_reported_cost or not self._total:
            return has_fallen
        if self._session.quirks.restarts_cost:
            return True
        key = f"counts from 0 {self._turn.agent}"
        if has_fallen:
            self._store.values.set("", key, self._agent_version)
        return self._store.values.get("", key) == self._agent_version


def format_holder(budget: BudgetStatus, person: str) -> str:
    """Return the person, channel or agent whose budget it is, as Markdown."""
    names = {"person": plain(person), "channel": code(f"#{budget.name}"), "agent": code(f"@{budget.name}")}
    return names[budget.scope]


def format_amount(value: float, currency: str, say: Translator) -> str:
    """Return a sum of money or, without a currency, a number of turns."""
    return f"{value:.2f} {currency}" if currency else say(Phrase.TURN_COUNT, count=int(value))
