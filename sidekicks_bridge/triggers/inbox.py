"""Takes in the events of all triggers: stores each once, and decides whether it is within its trigger's limits."""

import json
import time
from collections import defaultdict
from dataclasses import asdict, dataclass, replace
from math import inf
from typing import Literal

import anyio

from sidekicks_bridge.config.triggers import ResolvedTrigger
from sidekicks_bridge.store.store import Store
from sidekicks_bridge.store.triggers import TriggerEvent

Intake = Literal["accepted", "repeated", "over limit"]

_DAY = 86_400.0
_CLOCK_SLACK = 60.0
"""An event that lies further ahead than this, since the clock stepped back, does not count against the limits."""


@dataclass(frozen=True, slots=True)
class Overflow:
    """A time in which a trigger is at its limit."""

    first: int
    """The id of the first event that was over the limit."""
    until: float


class TriggerInbox:
    """Shared by all platforms, so that a webhook is stored also while its platform is away.

    An event that is over a limit never starts a turn, not even later. That is what ends a loop.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._news: defaultdict[str, anyio.Event] = defaultdict(anyio.Event)

    def receive(self, trigger: ResolvedTrigger, event: TriggerEvent, repeats_within: float = inf) -> Intake:
        """Commit the event, unless the same delivery came within that many seconds."""
        now = time.time()
        if self._store.triggers.has_seen(event, max(0, now - repeats_within)):
            return "repeated"
        free_at = self._free_at(trigger, now)
        with self._store.transaction(durable=free_at <= now):
            if free_at <= now:
                self._store.triggers.add(event)
            else:
                number = self._store.triggers.add(replace(event, state="over limit", text=None))
                self._note_overflow(trigger, Overflow(number, free_at))
        self._news.pop(trigger.platform, anyio.Event()).set()
        return "accepted" if free_at <= now else "over limit"

    def news(self, platform: str) -> anyio.Event:
        """Return an event that is set when the platform next receives something."""
        return self._news[platform]

    def overflow_of(self, trigger: ResolvedTrigger) -> Overflow | None:
        """Return the trigger's overflow, until `forget_overflow` says that its room has been told."""
        stored = self._store.values.get(trigger.platform, overflow_key(trigger))
        return Overflow(**json.loads(stored)) if stored else None

    def forget_overflow(self, trigger: ResolvedTrigger) -> None:
        self._store.values.remove(trigger.platform, overflow_key(trigger))

    def _note_overflow(self, trigger: ResolvedTrigger, overflow: Overflow) -> None:
        """An overflow that has not been told to its end yet is prolonged."""
        earlier = self.overflow_of(trigger)
        overflow = replace(overflow, first=earlier.first) if earlier else overflow
        if overflow != earlier:
            self._store.values.set(trigger.platform, overflow_key(trigger), json.dumps(asdict(overflow)))

    def _free_at(self, trigger: ResolvedTrigger, now: float) -> float:
        """Return the time from which the trigger may start another turn."""
        settings = trigger.settings
        limits = ((settings.max_turns, settings.per), (settings.max_turns_per_day, _DAY))
        latest = self._store.triggers.admitted(trigger.key, now - max(settings.per, _DAY), now + _CLOCK_SLACK)
        return max((latest[count - 1] + period for count, period in limits if len(latest) >= count), default=0)


def overflow_key(trigger: ResolvedTrigger) -> str:
    """Return the name under which the trigger's overflow, and the post that counts it, are stored."""
    return f"trigger overflow {trigger.key}"
