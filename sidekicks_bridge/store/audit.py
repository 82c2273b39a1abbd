"""Who did what. Rows are only ever added."""

import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass

from sqlalchemy import insert, select

from sidekicks_bridge.chat.events import Thread
from sidekicks_bridge.store.database import Database
from sidekicks_bridge.store.tables import audit

_PAGE = 2000


@dataclass(frozen=True, slots=True)
class AuditEntry:
    """One record of the audit trail."""

    id: int
    at: float
    person: str
    action: str
    agent: str
    thread: Thread | None
    detail: str


_ADD = insert(audit).inline()
_LATEST = select(*(audit.c[name] for name in AuditEntry.__slots__)).order_by(audit.c.id.desc())


class AuditLog:
    """Adds to the audit trail, and reads it."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, person: str, action: str, *, agent: str = "", thread: Thread | None = None, detail: str = "") -> None:
        """Add a record. The detail can never be removed, so mask it first."""
        # An agent's JSON can hold half a surrogate pair, which is spelled out rather than replaced.
        detail = detail.encode(errors="backslashreplace").decode()
        values = {"person": person, "action": action, "agent": agent, "thread": thread, "detail": detail}
        self._db.run(_ADD, {**values, "at": time.time()})

    def latest(
        self,
        limit: int | None = None,
        *,
        person: str | None = None,
        agent: str | None = None,
        action: str | None = None,
        since: float | None = None,
    ) -> Iterator[AuditEntry]:
        """Yield matching records, the newest first.

        They are read a page at a time, so that a slow reader holds neither memory nor the journal.
        """
        wanted = {"person": person, "agent": agent, "action": action}
        query = _LATEST.where(*(audit.c[column] == value for column, value in wanted.items() if value is not None))
        if since is not None:
            query = query.where(audit.c.at >= since)
        page = query
        remaining = sys.maxsize if limit is None else limit
        while remaining:
            size = min(_PAGE, remaining)
            rows = self._db.rows(page.limit(size))
            yield from (AuditEntry(*row) for row in rows)
            if len(rows) < size:
                return
            page = query.where(audit.c.id < rows[-1].id)
            remaining -= size
