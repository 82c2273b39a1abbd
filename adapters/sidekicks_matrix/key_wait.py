"""Decides which encrypted events are ready, and which wait for a key. Pure."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from sidekicks_bridge.chat.events import RoomId
from sidekicks_matrix.api import Json, compact
from sidekicks_matrix.crypto.room_keys import Decrypted, DecryptFailure
from sidekicks_matrix.inbound import redacted_by, relation_of

KEY_WAIT_SECONDS = 60.0
ORDER_WAIT_SECONDS = 5.0
"""How long an event without a key holds up the same person's later ones in that room."""
MOST_EVENTS, MOST_BYTES = 1000, 2_000_000


@dataclass(frozen=True, slots=True)
class ReceivedEvent:
    """An event from a sync, with its room and the time when it came."""

    room: RoomId
    event: Json
    """As the server gave it, so nothing decrypted is stored here."""
    at: float

    @property
    def author(self) -> tuple[RoomId, str]:
        return self.room, self.event["sender"]


DecryptAttempt = tuple[ReceivedEvent, Decrypted]


def split_ready(
    arrivals: Sequence[ReceivedEvent], open_: Callable[[ReceivedEvent], Decrypted], now: float
) -> tuple[list[DecryptAttempt], list[ReceivedEvent]]:
    """Return the events that are settled and those that still wait, both in order.

    An edit or a reply in a thread waits as long as the same person's message that it refers to. A message that is
    deleted while it waits is dropped.
    """
    deleted = {(arrival.room, redacted_by(arrival.event)) for arrival in arrivals}
    settled: list[DecryptAttempt] = []
    waiting: list[DecryptAttempt] = []
    ahead: dict[tuple[RoomId, str], dict[str, float]] = {}
    for arrival in arrivals:
        if arrival.event.get("type") != "m.room.encrypted":
            settled.append((arrival, arrival.event))
        elif (arrival.room, arrival.event["event_id"]) not in deleted:
            opened = open_(arrival)
            earlier = ahead.setdefault(arrival.author, {})
            late = opened is DecryptFailure.KEY_MISSING and now < arrival.at + KEY_WAIT_SECONDS
            if late:
                earlier[arrival.event["event_id"]] = arrival.at
            if late or _is_behind(arrival, earlier, now):
                waiting.append((arrival, opened))
            else:
                settled.append((arrival, opened))
    excess = _excess([arrival for arrival, _ in waiting])
    settled += [outcome for index, outcome in enumerate(waiting) if index in excess]
    return settled, [arrival for index, (arrival, _) in enumerate(waiting) if index not in excess]


def next_check(waiting: Iterable[ReceivedEvent], now: float) -> float | None:
    """Return the seconds until time alone may settle one of the waiting events."""
    ends = (arrival.at + wait - now for arrival in waiting for wait in (ORDER_WAIT_SECONDS, KEY_WAIT_SECONDS))
    return min((end for end in ends if end > 0), default=None)


def _is_behind(arrival: ReceivedEvent, earlier: dict[str, float], now: float) -> bool:
    if not earlier:
        return False
    return relation_of(arrival.event)[1] in earlier or now < next(reversed(earlier.values())) + ORDER_WAIT_SECONDS


def _excess(waiting: list[ReceivedEvent]) -> set[int]:
    """Return the indexes of the events over the limit.

    Whoever has most waiting gives up the oldest, so a flood costs only its sender.
    """
    ranks = []
    seen = Counter[str]()
    for index, arrival in reversed(list(enumerate(waiting))):
        seen[arrival.event["sender"]] += 1
        ranks.append((seen[arrival.event["sender"]], -index))
    kept = [-index for _, index in sorted(ranks)]
    size = 0
    for count, index in enumerate(kept):
        size += len(compact(waiting[index].event))
        if count == MOST_EVENTS or size > MOST_BYTES:
            return set(kept[count:])
    return set()
