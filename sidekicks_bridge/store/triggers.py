"""The events that have matched a trigger."""

import time
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import bindparam, func, insert, null, select, update

from sidekicks_bridge.chat.events import Thread
from sidekicks_bridge.store.database import Database
from sidekicks_bridge.store.tables import trigger_events

TriggerEventState = Literal["waiting", "announced", "done", "over limit"]


@dataclass(frozen=True, slots=True)
class TriggerEvent:
    """A message or a webhook's delivery."""

    platform: str
    trigger: str
    delivery: str
    """The same when the event is delivered again."""
    sent: float
    thread: Thread | None = None
    """The thread that the message begins."""
    text: str | None = None
    """What a webhook sent. It is kept here only until its turn is stored."""
    state: TriggerEventState = "waiting"
    id: int = 0


_COLUMN = trigger_events.c
_OF_TRIGGER = _COLUMN.trigger == bindparam("trigger")
_SEEN = select(_COLUMN.id).where(
    _OF_TRIGGER, _COLUMN.delivery == bindparam("delivery"), _COLUMN.at > bindparam("since")
)
_ADMITTED = select(_COLUMN.at).where(
    _OF_TRIGGER,
    _COLUMN.state.in_(("waiting", "announced", "done")),
    _COLUMN.at.between(bindparam("since"), bindparam("until")),
)
_IN_STATE = (
    select(*(_COLUMN[name] for name in TriggerEvent.__slots__))
    .where(_COLUMN.platform == bindparam("platform"), _COLUMN.state == bindparam("state"))
    .order_by(_COLUMN.id)
)
_OVER_LIMIT = select(func.count()).where(_OF_TRIGGER, _COLUMN.state == "over limit", _COLUMN.id >= bindparam("first"))
_ADD = insert(trigger_events).returning(_COLUMN.id)


class TriggerStore:
    """Stores triggers' events, from which repeats are told and limits are counted."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, event: TriggerEvent) -> int:
        values = {name: getattr(event, name) for name in TriggerEvent.__slots__ if name != "id"}
        with self._db.transaction():
            return int(self._db.run(_ADD, {**values, "at": time.time()}).scalar_one())

    def has_seen(self, event: TriggerEvent, since: float) -> bool:
        return bool(self._db.rows(_SEEN, {"trigger": event.trigger, "delivery": event.delivery, "since": since}))

    def admitted(self, trigger: str, since: float, until: float) -> list[float]:
        """Return when the events that were within the limits arrived, the latest first."""
        rows = self._db.rows(_ADMITTED, {"trigger": trigger, "since": since, "until": until})
        return sorted((row.at for row in rows), reverse=True)

    def count_over_limit(self, trigger: str, first: int) -> int:
        """Return how many events were over the limits, from the one with that id on."""
        return int(self._db.rows(_OVER_LIMIT, {"trigger": trigger, "first": first})[0][0])

    def in_state(self, platform: str, state: TriggerEventState) -> list[TriggerEvent]:
        return [TriggerEvent(*row) for row in self._db.rows(_IN_STATE, {"platform": platform, "state": state})]

    def set_state(self, event: TriggerEvent, state: TriggerEventState) -> None:
        without_text = {"text": null()} if state == "done" else {}
        self._db.run(update(trigger_events).where(_COLUMN.id == event.id).values(state=state, **without_text))
