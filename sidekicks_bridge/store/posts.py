"""What the relay has still to deliver, and the messages that it has sent."""

import json
import time
from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import bindparam, delete, insert, select

from sidekicks_bridge.chat.events import MessageId, RoomId, Thread
from sidekicks_bridge.store.database import Database
from sidekicks_bridge.store.tables import pieces, posts, sent
from sidekicks_bridge.store.upserts import upsert

_SAVE = upsert(posts, "draft")
_REMOVE = delete(posts).where(posts.c.id == bindparam("id"))
_ADD_SENT = upsert(sent, "thread")


@dataclass(frozen=True, slots=True)
class SentMessage:
    """The thread of one of the bridge's messages, and the agent that it speaks for."""

    thread: Thread
    agent: str | None


class PostStore:
    """Stores undelivered posts, and the ids of sent messages."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def save(self, platform: str, post: str, at: float, draft: str) -> None:
        self._db.run(_SAVE, {"id": post, "platform": platform, "at": at, "draft": draft})

    def remove(self, post: str) -> None:
        self._db.run(_REMOVE, {"id": post})

    def remove_all(self, platform: str) -> None:
        for table in (posts, pieces):
            self._db.run(delete(table).where(table.c.platform == platform))

    def add_piece(self, platform: str, name: str, text: str) -> None:
        self._db.run(insert(pieces), {"id": name, "platform": platform, "text": json.dumps(text, ensure_ascii=False)})

    def remove_pieces(self, names: Collection[str]) -> None:
        if names:
            self._db.run(delete(pieces).where(pieces.c.id.in_(list(names))))

    def pieces(self, platform: str) -> dict[str, str]:
        rows = self._db.rows(select(pieces).where(pieces.c.platform == platform))
        return {row.id: json.loads(row.text) for row in rows}

    def drafts(self, platform: str) -> dict[str, str]:
        """Return each undelivered post's JSON by its id, oldest first."""
        rows = self._db.rows(select(posts).where(posts.c.platform == platform).order_by(posts.c.at))
        return {row.id: row.draft for row in rows}

    def add_sent(self, thread: Thread, message: MessageId, agent: str | None) -> None:
        values = {"room": thread.room, "message": message, "thread": thread, "agent": agent, "at": time.time()}
        self._db.run(_ADD_SENT, values)

    def origin(self, room: RoomId, message: MessageId) -> SentMessage | None:
        """Return the thread and agent of one of the bridge's own messages."""
        rows = self._db.rows(select(sent.c.thread, sent.c.agent).where(sent.c.room == room, sent.c.message == message))
        return SentMessage(*rows[0]) if rows else None
