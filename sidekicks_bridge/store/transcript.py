"""What was said in each thread, for agents' context."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import bindparam, delete, func, insert, select, update

from sidekicks_bridge.chat.events import Attachment, Deletion, Edit, Message, MessageId, RoomId, Thread, UserId
from sidekicks_bridge.store.database import Database
from sidekicks_bridge.store.tables import transcript

_RECENT_ENTRIES = 20_000
"""In all rooms together. Reading that many takes milliseconds."""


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
    unaddressed: bool = False
    """A person wrote it, and it has reached no agent as a request. An edit may still make it one."""
    at: float = 0
    """When it was sent, on the wall clock."""
    thread: Thread | None = None


_COLUMNS = [transcript.c[name] for name in TranscriptEntry.__slots__]
_WITH_EARLIER = select(*_COLUMNS).where(transcript.c.edit_of.is_(None))
# With `+ 0`, the database does not take it for a range of ids to walk.
_ALL = _WITH_EARLIER.where(transcript.c.id + 0 > 0)
"""Only what the bridge has seen arrive."""
_ENTRIES = _ALL.where(transcript.c.thread == bindparam("thread"))
_SINCE = _ENTRIES.where(transcript.c.id > bindparam("after")).order_by(transcript.c.id.desc()).limit(bindparam("limit"))
_BY_MESSAGE = _ENTRIES.where(transcript.c.message == bindparam("message"))
_BY_ID = _ENTRIES.where(transcript.c.id == bindparam("id"))
_IN_ROOM = _ALL.where(transcript.c.room == bindparam("room"))
_FIND = _IN_ROOM.where(transcript.c.message == bindparam("message"))
_LATELY = _IN_ROOM.where(transcript.c.at >= bindparam("since"), transcript.c.id < bindparam("before"))
_MARKS = transcript.alias("marks")
_EDITED = (
    select(_MARKS.c.id.label("mark"), *_COLUMNS)
    .join_from(_MARKS, transcript, _MARKS.c.edit_of == transcript.c.id)
    .where(_MARKS.c.thread == bindparam("thread"), _MARKS.c.id > bindparam("after"))
    .order_by(_MARKS.c.id.desc())
    .limit(bindparam("limit"))
)
_ADD = insert(transcript).returning(transcript.c.id)


class TranscriptStore:
    """Stores and reads the entries of threads."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def add_message(
        self, thread: Thread, message: Message, *, allowed: bool, raw: bool = False, unaddressed: bool = False
    ) -> int:
        """Store a person's message, and return its entry's id."""
        marks = {"allowed": allowed, "raw": raw, "unaddressed": unaddressed}
        return self._add(thread, {**_said(message, time.time()), **marks})

    def add_reply(self, thread: Thread, agent: str, text: str) -> int:
        return self._add(thread, {"name": agent, "agent": agent, "text": text, "allowed": True})

    def add_earlier(self, messages: Sequence[tuple[Thread, Message]]) -> None:
        """Store messages from before the bridge came, raw, and below every id that there is. Known ones are skipped."""
        if not messages:
            return
        same_id = transcript.c.message.in_([message.id for _, message in messages])
        known = {tuple(row) for row in self._db.rows(select(transcript.c.room, transcript.c.message).where(same_id))}
        new = [(thread, message) for thread, message in messages if (thread.room, message.id) not in known]
        new.sort(key=lambda pair: -pair[1].age)
        lowest = min(self._db.rows(select(func.min(transcript.c.id)))[0][0] or 0, 0)
        now = time.time()
        rows = [
            {"id": entry, "thread": thread, "room": thread.room, "allowed": False, "raw": True, **_said(message, now)}
            for entry, (thread, message) in enumerate(new, lowest - len(new))
        ]
        if rows:
            self._db.run(insert(transcript), rows)

    def _add(self, thread: Thread, values: dict[str, object]) -> int:
        with self._db.transaction():
            added = self._db.run(_ADD, {"thread": thread, "room": thread.room, "at": time.time(), **values})
            return int(added.scalar_one())

    def find(self, room: RoomId, message: MessageId) -> TranscriptEntry | None:
        rows = self._db.rows(_FIND, {"room": room, "message": message})
        return TranscriptEntry(*rows[0]) if rows else None

    def make_request(self, entry: int, message: Message, *, unaddressed: bool) -> None:
        """Replace an entry by the completed message that an edit has made of it."""
        values = {**_content(message), "allowed": True, "raw": False, "unaddressed": unaddressed}
        self._db.run(update(transcript).where(transcript.c.id == entry).values(values))

    def mark_turn(self, thread: Thread) -> int:
        """Add an entry without text, for a turn that no message asked for. Its prompt is deleted with the entry."""
        return self._add(thread, {"name": "", "text": "", "allowed": False})

    def mark_edit(self, thread: Thread, entry: int) -> None:
        """Note that the entry was edited now, for the sessions that have seen it. This replaces its earlier mark."""
        self._db.run(delete(transcript).where(transcript.c.thread == thread, transcript.c.edit_of == entry))
        self._add(thread, {"name": "", "text": "", "allowed": False, "edit_of": entry})

    def edited_since(self, thread: Thread, after: int, limit: int) -> dict[int, TranscriptEntry]:
        """Return the last entries that were edited after the one given, as they read now, by the ids of their marks."""
        rows = self._db.rows(_EDITED, {"thread": thread, "after": after, "limit": limit})
        return {row.mark: TranscriptEntry(*row[1:]) for row in reversed(rows)}

    def in_room_before(self, room: RoomId, entry: TranscriptEntry, seconds: float, limit: int) -> list[TranscriptEntry]:
        """Return what was said anywhere in the room in the seconds before the entry, newest first."""
        latest = _LATELY.order_by(transcript.c.at.desc()).limit(limit)
        rows = self._db.rows(latest, {"room": room, "since": entry.at - seconds, "before": entry.id})
        return sorted((TranscriptEntry(*row) for row in rows), key=lambda earlier: -earlier.id)

    def recent_people(self, room: RoomId) -> list[tuple[UserId, str]]:
        """Return the id and the stored name of those who have written in the room lately."""
        is_recent = transcript.c.id > self.end() - _RECENT_ENTRIES
        here = (is_recent, transcript.c.room == room, transcript.c.sender.is_not(None))
        rows = self._db.rows(select(transcript.c.sender, transcript.c.name).where(*here).distinct())
        return [(row.sender, row.name) for row in rows]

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
            return max(self._db.run(statement.returning(transcript.c.id)).scalars(), default=None)

    def since(self, thread: Thread, after: int, limit: int) -> list[TranscriptEntry]:
        """Return the last `limit` entries after the one given, oldest first."""
        rows = self._db.rows(_SINCE, {"thread": thread, "after": after, "limit": limit})
        return [TranscriptEntry(*row) for row in reversed(rows)]

    def latest_in(self, thread: Thread, limit: int, before: int | None) -> list[TranscriptEntry]:
        """Return the thread's entries, newest first, with those from before the bridge came."""
        query = _WITH_EARLIER.where(transcript.c.thread == thread).order_by(transcript.c.id.desc()).limit(limit)
        rows = self._db.rows(query if before is None else query.where(transcript.c.id < before))
        return [TranscriptEntry(*row) for row in rows]

    def by_ids(self, ids: Sequence[int]) -> list[TranscriptEntry]:
        """Return these entries, newest first."""
        rows = self._db.rows(_WITH_EARLIER.where(transcript.c.id.in_(ids)).order_by(transcript.c.id.desc()))
        return [TranscriptEntry(*row) for row in rows]

    def get(self, thread: Thread, entry: int) -> TranscriptEntry | None:
        rows = self._db.rows(_BY_ID, {"thread": thread, "id": entry})
        return TranscriptEntry(*rows[0]) if rows else None

    def first(self, thread: Thread) -> TranscriptEntry | None:
        """Return the thread's first message, if the bridge was there to see it."""
        rows = self._db.rows(_BY_MESSAGE, {"thread": thread, "message": thread.root})
        return TranscriptEntry(*rows[0]) if rows else None

    def end(self) -> int:
        return max(int(self._db.rows(select(func.max(transcript.c.id)))[0][0] or 0), 0)


def _said(message: Message, now: float) -> dict[str, object]:
    origin = {"message": message.id, "sender": message.sender, "at": now - message.age}
    return {**origin, **_content(message), "reply_to": message.reply_to}


def _content(message: Message) -> dict[str, object]:
    return {"name": message.sender_name, "text": message.text, "files": message.files}
