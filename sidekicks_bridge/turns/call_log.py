"""Stores a turn's tool calls as they end."""

from dataclasses import replace

from sidekicks_bridge.audit import AuditRecorder
from sidekicks_bridge.store.store import Store
from sidekicks_bridge.store.turns import TurnRow
from sidekicks_bridge.turns.events import CallEnded, TurnEvent

MAX_CALLS_WITH_OUTPUT = 1000
"""Past this many in a turn, only failures keep their output."""


class CallLogWriter:
    """Writes each call to the store for `!log`, and to the audit trail if it ran unasked."""

    def __init__(self, row: TurnRow, store: Store, audit: AuditRecorder) -> None:
        self._row = row
        self._store = store
        self._audit = audit
        self._count = 0

    def handle(self, event: TurnEvent) -> None:
        if not isinstance(event, CallEnded):
            return
        row, record = self._row, event.record
        self._count += 1
        if self._count > MAX_CALLS_WITH_OUTPUT and record.outcome != "failed":
            record = replace(record, output="")
        with self._store.transaction(durable=False):
            self._store.evidence.add_call(row, record)
            if event.ran_unasked:
                self._audit.record(row.requester, "ran unasked", row.thread, row.agent, record.title)
