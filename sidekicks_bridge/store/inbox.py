"""Events, from their arrival until they are handled."""

import json
import time
from dataclasses import dataclass
from typing import Annotated, Any
from uuid import uuid4

from pydantic import Field, TypeAdapter
from sqlalchemy import bindparam, null, select, update

from sidekicks_bridge.chat.events import Click, Edit, Event, Reaction
from sidekicks_bridge.store.database import Database
from sidekicks_bridge.store.tables import inbox
from sidekicks_bridge.store.upserts import insert_if_new
from sidekicks_bridge.timing import steady_time

BATCH = 100
_EVENT: TypeAdapter[Event] = TypeAdapter(Annotated[Event, Field(discriminator="kind")])
_ADD = insert_if_new(inbox)
_PENDING = (
    select(inbox.c.id, inbox.c.at, inbox.c.run, inbox.c.arrived, inbox.c.event)
    .where(inbox.c.platform == bindparam("platform"), inbox.c.event.is_not(None), inbox.c.id > bindparam("after"))
    .order_by(inbox.c.id)
    .limit(BATCH)
)
_HANDLED = update(inbox).where(inbox.c.id == bindparam("number")).values(event=null())


@dataclass(frozen=True, slots=True)
class InboxEvent:
    """An event, with its place in the order of arrival and the time of its arrival."""

    number: int
    at: float
    """On the wall clock, which may have been set since."""
    arrived: float
    """By `steady_time`."""
    event: Event


class EventInbox:
    """Stores each event once, before it is acknowledged."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._run = uuid4().hex
        self._run_began = steady_time()

    def add(self, platform: str, event: Event) -> None:
        """Store the event. A second delivery does nothing."""
        key = {"platform": platform, "room": event.room, "message": event.id, "kind": event.kind}
        text = json.dumps(_EVENT.dump_python(event), ensure_ascii=False)
        revision = event.revision if isinstance(event, Edit | Click | Reaction) else ""
        arrival = {"at": time.time(), "run": self._run, "arrived": steady_time()}
        self._db.run(_ADD, {**key, **arrival, "revision": revision, "event": text})

    def pending(self, platform: str, after: int = 0) -> list[InboxEvent]:
        """Return the oldest events past that number that are not handled yet."""
        rows = self._db.rows(_PENDING, {"platform": platform, "after": after})
        return [InboxEvent(row.id, row.at, self._arrival(row), _EVENT.validate_json(row.event)) for row in rows]

    def handled(self, received: InboxEvent) -> None:
        self._db.run(_HANDLED, {"number": received.number})

    def _arrival(self, row: Any) -> float:
        """Only the wall clock can date an earlier run's event. Whatever it says, the event came before this run."""
        if row.run == self._run:
            return float(row.arrived)
        return min(self._run_began, steady_time() - (time.time() - float(row.at)))
