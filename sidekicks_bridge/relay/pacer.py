"""Decides when calls may be made under one rate limit, the most important first. Pure: the caller gives the time."""

from enum import IntEnum
from math import inf

from sidekicks_bridge.chat.outgoing import Budget

_HEADROOM = 2
"""Calls that progress leaves unspent besides the reserve, so that a new reply can begin and end at once.
Firm budgets need none: there, new messages have a budget of their own."""
_LIMIT_TRUSTED_FOR = 24 * 3600.0
_PROBE_BELOW = 6.0


class Priority(IntEnum):
    """How urgent a call is. A lower value goes first."""

    APPROVAL = 0
    FINAL = 1
    FIRST_WORDS = 2
    PROGRESS = 3
    SPARE = 4
    """It can wait until the budget is ample, so that it never delays a run of requests."""

    @property
    def essential(self) -> bool:
        """Whether the call must be made, as against one that only shows a reply sooner."""
        return self <= Priority.FINAL


class Pacer:
    """A model of the server's token bucket.

    Unless the budget is firm, essential calls are tried whatever the model says. One that passes when the model is
    empty shows that the limit is higher: it is then taken as lifted, until refusals give the true rate.
    """

    def __init__(self, budget: Budget, now: float, rate: float | None = None) -> None:
        self.rate = rate or budget.per_second
        """Calls a second, as far as is known. Infinite when the limit seems lifted."""
        self._finite_rate = budget.per_second if self.rate == inf else self.rate
        self._burst = budget.burst
        self._firm = budget.firm
        self._headroom = 0 if budget.firm else _HEADROOM
        self._tokens = float(budget.burst)
        self._at = now
        self._in_flight = 0
        self._last_call = -inf
        self._blocked_until = -inf
        self._passed_since_block = 0

    def ready_at(self, priority: Priority, unfinished: int, now: float) -> float:
        """Return when a call may start. Optional ones leave a call in reserve for each of the `unfinished` posts."""
        if self.rate == inf or (priority.essential and not self._firm):
            return self._blocked_until
        tokens = self._refill(now) - self._in_flight
        if priority.essential:
            return max(self._blocked_until, now + (1 - tokens) / self.rate)
        # Replies that begin together are likely the start of a burst, and each early word delays its last reply.
        margin = self._headroom if priority is Priority.PROGRESS else max(0, unfinished - 2)
        if priority is Priority.SPARE:
            margin = self._burst // 2
        needed = min(1 + unfinished + margin, self._burst)  # Once the bucket is full, waiting only wastes the refill.
        at = max(self._blocked_until, now + (needed - tokens) / self.rate)
        if priority is Priority.PROGRESS:  # Spread what is spare, rather than spend it all and then freeze.
            at = max(at, self._last_call + 1 / (self.rate * max(1.0, tokens - needed + 1)))
        return at

    def wants_probe(self, now: float) -> bool:
        """Whether to spend the last few calls, with nothing else to send, on finding out if the limit is real."""
        unsure = not self._firm and self.rate != inf and now > self._blocked_until + _LIMIT_TRUSTED_FOR
        return unsure and not self._in_flight and self._refill(now) < _PROBE_BELOW

    def started(self, now: float) -> None:
        """Record that a call has begun. One of the next four methods records how it ended."""
        self._in_flight += 1
        self._last_call = now

    def unused(self) -> None:
        """Record that the call was not made after all."""
        self._in_flight -= 1

    def unsure(self, now: float) -> None:
        """Record a call of unknown outcome. It may have been counted, and proves nothing about the limit."""
        self._in_flight -= 1
        if self.rate != inf:
            self._tokens = self._refill(now) - self._firm

    def passed(self, now: float) -> None:
        """Record that the server accepted the call."""
        self._in_flight -= 1
        self._passed_since_block += 1
        if self.rate != inf:
            self._tokens = self._refill(now) - 1
            # Just after a refusal, calls that were already under way can pass without meaning anything.
            if self._tokens < -0.5 and now > self._blocked_until and not self._firm:
                self.rate = inf

    def refused(self, wait: float, now: float) -> None:
        """Record that the call was rate limited: the server's bucket has its next token in `wait` seconds."""
        self._in_flight -= 1
        rate = self._finite_rate
        if now > self._blocked_until > -inf:
            # Between two moments with exactly one token, it earned at least what passed.
            rate = max(rate, self._passed_since_block / (now + wait - self._blocked_until))
        if not self._firm:
            self.rate = self._finite_rate = min(rate, 1 / wait) if wait > 0 else rate
        self._tokens = 1 - wait * self.rate
        self._at = now
        self._blocked_until = max(self._blocked_until, now + wait)
        self._passed_since_block = 0

    def _refill(self, now: float) -> float:
        self._tokens = min(self._burst, self._tokens + (now - self._at) * self.rate)
        self._at = now
        return self._tokens
