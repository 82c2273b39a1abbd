"""What each room has asked its agents to keep in mind."""

from dataclasses import asdict, dataclass

from sqlalchemy import bindparam, delete, insert, select, update

from sidekicks_bridge.chat.events import RoomId, Thread, UserId
from sidekicks_bridge.store.database import Database
from sidekicks_bridge.store.tables import notes


@dataclass(frozen=True, slots=True)
class RoomNote:
    """One note. Its number stays the same when others are removed."""

    number: int
    text: str
    author: UserId
    author_name: str
    agent: str | None
    """The agent that added it, during the author's turn."""
    at: float


_IN_ROOM = (notes.c.platform == bindparam("on"), notes.c.room == bindparam("in"))
_ALL = select(*(notes.c[name] for name in RoomNote.__slots__)).where(*_IN_ROOM).order_by(notes.c.number)


class NoteStore:
    """Stores notes. Each method takes any thread of the room."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def all(self, thread: Thread) -> list[RoomNote]:
        return [RoomNote(*row) for row in self._db.rows(_ALL, _room_of(thread))]

    def add(self, thread: Thread, note: RoomNote) -> None:
        self._db.run(insert(notes), {"platform": thread.platform, "room": thread.room, **asdict(note)})

    def remove(self, thread: Thread, number: int) -> None:
        self._db.run(delete(notes).where(*_IN_ROOM, notes.c.number == number), _room_of(thread))

    def move(self, old: RoomId, new: RoomId) -> None:
        """Give a room's notes to the room that replaces it, unless that has some of its own."""
        if not self._db.rows(select(notes.c.number).where(notes.c.room == new).limit(1)):
            self._db.run(update(notes).where(notes.c.room == old).values(room=new))


def _room_of(thread: Thread) -> dict[str, str]:
    return {"on": thread.platform, "in": thread.room}
