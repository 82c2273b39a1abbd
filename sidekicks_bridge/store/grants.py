"""Approvals that outlast their request, and requests that outlast their turn."""

import time
from dataclasses import dataclass

from sqlalchemy import bindparam, delete, insert, or_, select

from sidekicks_bridge.chat.events import MessageId, Thread, UserId
from sidekicks_bridge.store.database import Database
from sidekicks_bridge.store.tables import grants, late_requests
from sidekicks_bridge.store.upserts import upsert


@dataclass(frozen=True, slots=True)
class StoredGrant:
    """An approval for one turn, for one thread or, with neither, for good."""

    agent: str
    subject: str
    thread: Thread | None
    turn: int | None
    person: UserId
    terms: str
    id: int = 0


@dataclass(frozen=True, slots=True)
class StoredLateRequest:
    """A request that nobody answered while its turn ran."""

    thread: Thread
    agent: str
    subject: str
    turn: int
    card: str
    """As JSON."""
    message: MessageId | None
    at: float


_MATCHING = select(*(grants.c[name] for name in StoredGrant.__slots__)).where(
    grants.c.agent == bindparam("agent"),
    grants.c.subject == bindparam("subject"),
    or_(grants.c.thread.is_(None), grants.c.thread == bindparam("thread")),
)
_LATE = select(*(late_requests.c[name] for name in StoredLateRequest.__slots__)).where(
    late_requests.c.thread == bindparam("thread")
)
_REMOVE_LATE = delete(late_requests).where(
    late_requests.c.thread == bindparam("thread"), late_requests.c.agent == bindparam("agent")
)


class GrantStore:
    """Stores grants and late requests."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, grant: StoredGrant) -> None:
        values = {name: getattr(grant, name) for name in StoredGrant.__slots__ if name != "id"}
        self._db.run(insert(grants).inline(), {**values, "at": time.time()})

    def matching(self, agent: str, subject: str, thread: Thread | None) -> list[StoredGrant]:
        rows = self._db.rows(_MATCHING, {"agent": agent, "subject": subject, "thread": thread})
        return [StoredGrant(*row) for row in rows]

    def remove(self, grant: StoredGrant) -> None:
        self._db.run(delete(grants).where(grants.c.id == grant.id))

    def clear_thread(self, thread: Thread) -> None:
        for table in (grants, late_requests):
            self._db.run(delete(table).where(table.c.thread == thread))

    def set_late(self, request: StoredLateRequest) -> None:
        values = {name: getattr(request, name) for name in StoredLateRequest.__slots__}
        self._db.run(upsert(late_requests, "turn", "card", "message", "at"), values)

    def late_in(self, thread: Thread) -> list[StoredLateRequest]:
        return [StoredLateRequest(*row) for row in self._db.rows(_LATE, {"thread": thread})]

    def remove_late(self, thread: Thread, agent: str, subject: str | None = None) -> None:
        """Remove one of a session's late requests or, with no subject, all."""
        statement = _REMOVE_LATE.where(late_requests.c.subject == subject) if subject else _REMOVE_LATE
        self._db.run(statement, {"thread": thread, "agent": agent})
