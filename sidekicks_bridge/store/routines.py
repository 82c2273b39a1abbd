"""The reminders and routines that people have set up in the chat."""

import time
from dataclasses import dataclass

from sqlalchemy import delete, func, insert, select, update

from sidekicks_bridge.chat.events import MessageId, RoomId, Thread, UserId
from sidekicks_bridge.store.database import Database
from sidekicks_bridge.store.tables import routines


@dataclass(frozen=True, slots=True)
class RoutineRow:
    """A prompt that is sent again and again, by `cron`, or a reminder, which is sent at `once_at`."""

    platform: str
    room: RoomId
    root: MessageId | None
    """Of the thread in which it was set up."""
    direct: bool
    agent: str
    owner: UserId
    owner_name: str
    prompt: str
    cron: str | None
    once_at: float | None
    time_zone: str
    number: int = 0
    """What people call it in its room."""
    failures: int = 0
    """How many of its runs in a row have failed."""
    paused: bool = False
    id: int = 0

    @property
    def thread(self) -> Thread:
        return Thread(self.platform, self.room, self.root)


_ROWS = select(*(routines.c[name] for name in RoutineRow.__slots__)).order_by(routines.c.id)


class RoutineStore:
    """Stores routines, and numbers them within each room."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, routine: RoutineRow) -> RoutineRow:
        """Store the routine, and return it with its id and its number."""
        here = (routines.c.platform == routine.platform, routines.c.room == routine.room)
        values = {name: getattr(routine, name) for name in RoutineRow.__slots__ if name != "id"}
        with self._db.transaction():
            highest = self._db.rows(select(func.max(routines.c.number)).where(*here))[0][0] or 0
            values |= {"number": highest + 1, "at": time.time()}
            added = self._db.run(insert(routines).returning(*_ROWS.selected_columns), values)
            return RoutineRow(**added.one()._asdict())

    def get(self, routine: int) -> RoutineRow | None:
        rows = self._db.rows(_ROWS.where(routines.c.id == routine))
        return RoutineRow(*rows[0]) if rows else None

    def on_platform(self, platform: str) -> list[RoutineRow]:
        return [RoutineRow(*row) for row in self._db.rows(_ROWS.where(routines.c.platform == platform))]

    def in_room(self, platform: str, room: RoomId) -> list[RoutineRow]:
        rows = self._db.rows(_ROWS.where(routines.c.platform == platform, routines.c.room == room))
        return [RoutineRow(*row) for row in rows]

    def set_failures(self, routine: RoutineRow, failures: int) -> None:
        self._db.run(update(routines).where(routines.c.id == routine.id).values(failures=failures))

    def set_paused(self, routine: RoutineRow, paused: bool) -> None:
        self._db.run(
            update(routines).where(routines.c.id == routine.id).values(paused=paused, failures=0, at=time.time())
        )

    def remove(self, routine: RoutineRow) -> None:
        self._db.run(delete(routines).where(routines.c.id == routine.id))

    def move(self, platform: str, room: RoomId, to: RoomId) -> None:
        """Give a room's routines to the room that replaces it. Their threads stay behind."""
        here = (routines.c.platform == platform, routines.c.room == room)
        self._db.run(update(routines).where(*here).values(room=to, root=None))
