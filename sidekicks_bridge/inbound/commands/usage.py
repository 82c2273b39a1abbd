"""The `!usage` command."""

import time
from collections.abc import Iterator

from sidekicks_bridge.chat.markdown import code
from sidekicks_bridge.inbound.commands.context import CommandContext, CommandHandler
from sidekicks_bridge.inbound.sender_context import SenderContext
from sidekicks_bridge.language import Phrase, Translator
from sidekicks_bridge.routing.budgets import period_start
from sidekicks_bridge.routing.commands import Verb
from sidekicks_bridge.store.usage import UsageStore
from sidekicks_bridge.turns.budgets import PERIODS, BudgetChecker, format_amount, format_holder


class UsageCommand:
    """Reports what the sender and the channel have spent, and the budgets that apply to the sender."""

    def __init__(self, usage: UsageStore, budgets: BudgetChecker, say: Translator) -> None:
        self._usage = usage
        self._budgets = budgets
        self._say = say
        self.handlers: dict[Verb, CommandHandler] = {Verb.USAGE: self._report}

    def _report(self, context: CommandContext) -> str:
        source = context.source
        lines = list(self._spent(self._say(Phrase.YOU), person=source.sender))
        if source.channel:
            lines += self._spent(code(f"#{source.channel}"), channel=source.channel)
        lines += self._budget_lines(source)
        return "\n".join(dict.fromkeys(lines))

    def _spent(self, who: str, person: str | None = None, channel: str | None = None) -> Iterator[str]:
        say = self._say
        for period in ("day", "month"):
            used = self._usage.total(period_start(period, time.time()), person=person, channel=channel)
            costs = (format_amount(cost, currency, say) for currency, cost in used.costs.items())
            amounts = ", ".join([format_amount(used.turns, "", say), *costs])
            yield say(Phrase.SPENT, who=who, period=say(PERIODS[period]), amount=amounts)

    def _budget_lines(self, source: SenderContext) -> Iterator[str]:
        for agent, channel in source.access.agents.items():
            for budget in self._budgets.statuses(source.sender, channel, agent):
                yield self._say(
                    Phrase.BUDGET,
                    who=format_holder(budget, source.sender_name),
                    period=self._say(PERIODS[budget.per]),
                    used=f"{budget.used:.2f}" if budget.currency else int(budget.used),
                    limit=format_amount(budget.limit, budget.currency, self._say),
                )
