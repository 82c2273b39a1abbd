"""What the relay has still to deliver, and the messages that it has sent."""

import time
from dataclasses import dataclass

from sqlalchemy import bindparam, delete, select

from sidekicks_bridge.chat.events import MessageId, RoomId, Thread
from sidekicks_bridge.store.database import Database
from sidekicks_bridge.store.tables import posts, sent
from sidekicks_bridge.store.upserts import insert_if_new, upsert

_SAVE = upsert(posts, "draft")
_REMOVE = delete(posts).where(posts.c.id == bindparam("id"))
_ADD_SENT = insert_if_new(sent)


@dataclass(frozen=True, slots=True)
class Origin:
    thread: Thread
    agent: str | None


class Posts:
    def __init__(self, db: Database) -> None:
        self._db = db

    def save(self, platform: str, post: str, at: float, draft: str) -> None:
        self._db.run(_SAVE, {"id": post, "platform": platform, "at": at, "draft": draft})

    def remove(self, post: str) -> None:
        self._db.run(_REMOVE, {"id": post})

    def remove_all(self, platform: str) -> None:
        self._db.run(delete(posts).where(posts.c.platform == platform))

    def drafts(self, platform: str) -> list[str]:
        rows = self._db.rows(select(posts.c.draft).where(posts.c.platform == platform).order_by(posts.c.at))
        return [row.draft for row in rows]

    def add_sent(self, thread: Thread, message: MessageId, agent: str | None) -> None:
        values = {"room": thread.room, "message": message, "thread": thread, "agent": agent, "at": time.time()}
        self._db.run(_ADD_SENT, values)

    def origin(self, room: RoomId, message: MessageId) -> Origin | None:
        """The thread and agent of one of the bridge's own messages."""
        rows = self._db.rows(select(sent.c.thread, sent.c.agent).where(sent.c.room == room, sent.c.message == message))
        return Origin(*rows[0]) if rows else None
