"""Follows a forge's rate limit, and says how fast polling may go. Pure: the caller gives the time."""

from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from math import inf, isfinite

_RESERVE = 0.4
"""The share of the limit that polling leaves for `!pr`, and for whatever else uses the account."""
_DEFAULT_WAIT, _LONGEST_WAIT = 60.0, 3600.0


class ForgeRateLimit:
    """Learns from each answer's headers. Times are in seconds on a steady clock."""

    def __init__(self, gap: float) -> None:
        """`gap` is the time that every call takes from polling, even one that the limit does not count."""
        self.blocked_until = -inf
        """No call may be made before this."""
        self.poll_after = -inf
        """Polling that waits for this spreads what is left of the limit over the time until it is reset."""
        self._gap = gap

    def record(self, now: float, status: int, headers: Mapping[str, str], message: str = "") -> bool:
        """Take in an answer, and return whether it is a refusal because of the limit."""
        limit, remaining = _limit_header(headers, "Limit"), _limit_header(headers, "Remaining")
        until_reset = _until_reset(headers)
        retry_after = _number(headers.get("Retry-After"))
        # GitHub also refuses with 403, and tells its secondary limits only by their message.
        says_limited = remaining == 0 or retry_after is not None or "rate limit" in message.lower()
        is_refusal = status == 429 or (status == 403 and says_limited)
        if is_refusal:
            wait = retry_after or (until_reset if remaining == 0 else None) or _DEFAULT_WAIT
            self.blocked_until = now + min(max(wait, 1.0), _LONGEST_WAIT)

        self.poll_after = max(self.poll_after, now) + self._gap
        if status != 304 and limit and remaining is not None and until_reset is not None:
            spare = max(1.0, remaining - limit * _RESERVE)
            self.poll_after = min(self.poll_after + until_reset / spare, now + until_reset + self._gap)
        self.poll_after = max(self.poll_after, self.blocked_until)
        return is_refusal


def _limit_header(headers: Mapping[str, str], name: str) -> float | None:
    return _number(headers.get(f"X-RateLimit-{name}") or headers.get(f"RateLimit-{name}"))


def _until_reset(headers: Mapping[str, str]) -> float | None:
    """Measure on the forge's own clock, since this machine's may be wrong."""
    reset = _limit_header(headers, "Reset")
    with suppress(ValueError):
        if reset is not None:
            left = reset - parsedate_to_datetime(headers.get("Date", "")).timestamp()
            return min(max(left, 0.0), _LONGEST_WAIT)
    return None


def _number(text: str | None) -> float | None:
    with suppress(ValueError):
        if text and isfinite(float(text)):
            return float(text)
    return None
