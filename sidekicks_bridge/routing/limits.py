"""Limits on how many turns may wait, and on how fast one person may ask."""

from collections import deque

from sidekicks_bridge.chat.events import UserId

WAITING_IN_THREAD = 10
WAITING_IN_ALL = 1000


class MessageRateCounter:
    """Counts each person's messages to agents by when they were sent, so that catching up is not taken for a flood."""

    def __init__(self) -> None:
        self._sent: dict[UserId, deque[float]] = {}

    def count(self, user: UserId, sent_at: float) -> int:
        """Record a message, and return how many the person sent in the minute up to it, itself included.

        `sent_at` is on a clock that is never set.
        """
        recent = self._sent.setdefault(user, deque())
        while recent and abs(sent_at - recent[0]) >= 60:
            recent.popleft()
        recent.append(sent_at)
        return len(recent)
