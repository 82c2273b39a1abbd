"""One pacer for each of a platform's budgets, shared by all threads. What they learn is kept across restarts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import anyio

from sidekicks_bridge.chat.outgoing import Budget
from sidekicks_bridge.relay.pacer import Pacer, Priority
from sidekicks_bridge.store.key_values import KeyValueStore


@dataclass(frozen=True, slots=True)
class CallPacers:
    """The pacers that one call counts against."""

    pacers: dict[Budget, Pacer]
    remember: Callable[[Budget, float], None]

    def ready_at(self, priority: Priority, unfinished: int, now: float) -> float:
        return max((pacer.ready_at(priority, unfinished, now) for pacer in self.pacers.values()), default=now)

    def wants_probe(self) -> bool:
        return all(pacer.wants_probe(anyio.current_time()) for pacer in self.pacers.values())

    def started(self) -> None:
        self._update(Pacer.started)

    def unused(self) -> None:
        self._update(lambda pacer, _: pacer.unused())

    def unsure(self) -> None:
        self._update(Pacer.unsure)

    def passed(self) -> None:
        self._update(Pacer.passed)

    def refused(self, wait: float) -> None:
        self._update(lambda pacer, now: pacer.refused(wait, now))

    def _update(self, update: Callable[[Pacer, float], None]) -> None:
        for budget, pacer in self.pacers.items():
            rate = pacer.rate
            update(pacer, anyio.current_time())
            if pacer.rate != rate:
                self.remember(budget, pacer.rate)


class PacerRegistry:
    """Keeps a platform's pacers, and stores the rates that they learn."""

    def __init__(self, platform: str, values: KeyValueStore) -> None:
        self._platform = platform
        self._values = values
        self._pacers: dict[Budget, Pacer] = {}

    def of(self, budgets: Sequence[Budget]) -> CallPacers:
        """Return the pacers for a call's budgets, creating those that are new."""
        for budget in budgets:
            if budget not in self._pacers:
                learned = self._values.get(self._platform, _key(budget))
                self._pacers[budget] = Pacer(budget, anyio.current_time(), float(learned) if learned else None)
        return CallPacers({budget: self._pacers[budget] for budget in budgets}, self._remember)

    def _remember(self, budget: Budget, rate: float) -> None:
        self._values.set(self._platform, _key(budget), str(rate))


def _key(budget: Budget) -> str:
    """Return the key of a learned rate. It holds the configured rate, so that changing that starts afresh."""
    return f"rate {budget.name} {budget.per_second}"
