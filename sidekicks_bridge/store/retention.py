"""Deletes stored message text once it is older than `retention`."""

import time
from collections.abc import Callable

import anyio
from sqlalchemy import ColumnElement, Table, delete, null, select, tuple_, update

from sidekicks_bridge.store.database import Database
from sidekicks_bridge.store.search import SearchIndex
from sidekicks_bridge.store.tables import (
    checks,
    grants,
    inbox,
    late_requests,
    routines,
    sent,
    tool_calls,
    transcript,
    trigger_events,
    turns,
)
from sidekicks_bridge.store.turns import OPEN

_BATCH = 500
_KEYS_KEPT = 2 * 86_400.0
"""How long events' keys are kept at least. Slack may deliver an event again a day later, which its key detects."""


async def enforce_retention(db: Database, retention: Callable[[], float], counted_for: Callable[[], float]) -> None:
    """Delete expired text every hour, in batches small enough not to hold up replies.

    `counted_for` gives the longest time over which a trigger counts its events.
    """
    while True:
        while _delete_some(db, time.time(), retention(), counted_for()):  # noqa: ASYNC110
            await anyio.sleep(0.01)
        await SearchIndex(db).erase_deleted()
        db.scrub(time.time() - retention())
        await anyio.sleep(min(3600.0, retention()))


def _delete_some(db: Database, now: float, retention: float, counted_for: float = 0) -> bool:
    """Delete one batch from each table, and return whether there was anything to delete."""

    def delete_batch(table: Table, before: float, *keep: ColumnElement[bool]) -> list[int]:
        key = tuple_(*table.primary_key)
        batch = select(*table.primary_key).where(table.c.at < before, *(~rule for rule in keep)).limit(_BATCH)
        return list(db.run(delete(table).where(key.in_(batch)).returning(*table.primary_key)).scalars())

    with db.transaction(durable=False):
        in_use = transcript.c.id.in_(select(turns.c.entry).where(turns.c.state.in_(OPEN)))
        entries = delete_batch(transcript, now - retention, in_use)
        db.run(update(turns).where(turns.c.entry.in_(entries)).values(prompt=null()))
        # An event that still waits for its turn loses it with its text, and goes on counting against the limits.
        is_overdue = trigger_events.c.text.is_not(None), trigger_events.c.at < now - retention
        db.run(update(trigger_events).where(*is_overdue).values(text=null(), state="done"))
        keys_before = now - max(retention, _KEYS_KEPT)
        deleted = [
            entries,
            delete_batch(inbox, keys_before, inbox.c.event.is_not(None)),
            delete_batch(sent, keys_before),
            delete_batch(trigger_events, min(keys_before, now - counted_for)),
            delete_batch(grants, now - retention, grants.c.thread.is_(None)),
            delete_batch(routines, now - retention, ~routines.c.paused),
            *(delete_batch(table, now - retention) for table in (tool_calls, checks, late_requests)),
        ]
        return any(deleted)
