"""What was said in each thread, for agents' context."""

import time
from dataclasses import dataclass

from sqlalchemy import bindparam, delete, func, insert, select, update

from sidekicks_bridge.chat.events import Attachment, Deletion, Edit, Message, MessageId, RoomId, Thread, UserId
from sidekicks_bridge.store.database import Database
from sidekicks_bridge.store.tables import transcript


@dataclass(frozen=True, slots=True)
class TranscriptEntry:
    """A person's message, or an agent's reply."""

    id: int
    message: MessageId | None
    sender: UserId | None
    name: str
    agent: str | None
    allowed: bool
    """Whether the sender was one of `users`, or an agent."""
    text: str
    files: tuple[Attachment, ...] = ()
    reply_to: MessageId | None = None
    raw: bool = False
    """The adapter has not completed it, and `allowed` is not known yet."""


_ENTRIES = select(*(transcript.c[name] for name in TranscriptEntry.__slots__)).where(
    transcript.c.thread == bindparam("thread")
)
_SINCE = _ENTRIES.where(transcript.c.id > bindparam("after")).order_by(transcript.c.id.desc()).limit(bindparam("limit"))
_BY_MESSAGE = _ENTRIES.where(transcript.c.message == bindparam("message"))
_BY_ID = _ENTRIES.where(transcript.c.id == bindparam("id"))
_ADD = insert(transcript).returning(transcript.c.id)


class TranscriptStore:
    """Stores and reads the entries of threads."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def add_message(self, thread: Thread, message: Message, *, allowed: bool, raw: bool = False) -> int:
        """Store a person's message, and return its entry's id."""
        said = {"message": message.id, "sender": message.sender, "name": message.sender_name, "text": message.text}
        said_with = {"files": message.files, "reply_to": message.reply_to}
        return self._add(thread, {**said, **said_with, "allowed": allowed, "raw": raw})

    def add_reply(self, thread: Thread, agent: str, text: str) -> int:
        return self._add(thread, {"name": agent, "agent": agent, "text": text, "allowed": True})

    def _add(self, thread: Thread, values: dict[str, object]) -> int:
        with self._db.transaction():
            added = self._db.run(_ADD, {"thread": thread, "room": thread.room, "at": time.time(), **values})
            return int(added.scalar_one())

    def is_completed(self, room: RoomId, message: MessageId) -> bool:
        """Return whether the message is stored, and not raw."""
        same = (transcript.c.room == room, transcript.c.message == message)
        return bool(self._db.rows(select(transcript.c.id).where(*same, ~transcript.c.raw)))

    def complete(self, raw: TranscriptEntry, completed: TranscriptEntry) -> None:
        """Replace a raw entry, unless it has been edited meanwhile."""
        values = {name: getattr(completed, name) for name in ("name", "text", "files", "allowed", "raw")}
        with self._db.transaction(durable=False):
            self._db.run(
                update(transcript).where(transcript.c.id == raw.id, transcript.c.text == raw.text).values(values)
            )

    def remove(self, entry: TranscriptEntry) -> None:
        self._db.run(delete(transcript).where(transcript.c.id == entry.id))

    def change(self, event: Edit | Deletion) -> int | None:
        """Apply a change, and return the id of its entry. Only its sender can edit a message."""
        same = (transcript.c.room == event.room, transcript.c.message == event.id)
        statement = (
            update(transcript).where(*same, transcript.c.sender == event.sender).values(text=event.text)
            if isinstance(event, Edit)
            else delete(transcript).where(*same)
        )
        with self._db.transaction():
            return self._db.run(statement.returning(transcript.c.id)).scalar()

    def since(self, thread: Thread, after: int, limit: int) -> list[TranscriptEntry]:
        """Return the last `limit` entries after the one given, oldest first."""
        rows = self._db.rows(_SINCE, {"thread": thread, "after": after, "limit": limit})
        return [TranscriptEntry(*row) for row in reversed(rows)]

    def get(self, thread: Thread, entry: int) -> TranscriptEntry | None:
        rows = self._db.rows(_BY_ID, {"thread": thread, "id": entry})
        return TranscriptEntry(*rows[0]) if rows else None

    def first(self, thread: Thread) -> TranscriptEntry | None:
        """Return the thread's first message, if the bridge was there to see it."""
        rows = self._db.rows(_BY_MESSAGE, {"thread": thread, "message": thread.root})
        return TranscriptEntry(*rows[0]) if rows else None

    def end(self) -> int:
        return int(self._db.rows(select(func.max(transcript.c.id)))[0][0] or 0)
