"""Remembers writes that the database may yet lose, so that they can be made again with the same results."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Executable, Insert, Row, Table

from sidekicks_bridge.store.backend import DatabaseBackend
from sidekicks_bridge.store.errors import StateError

Values = Mapping[str, object]

_MAX_UNFLUSHED = 100


@dataclass(frozen=True, slots=True)
class RecordedWrite:
    """A statement that has run, and the rows that its caller was given."""

    statement: Executable
    values: Values | Sequence[Values] | None
    rows: Sequence[Row[Any]]


class CommitLog:
    """Counts a connection's commits, and keeps the writes of those since the last flush."""

    def __init__(self) -> None:
        self.count = 0
        self._unflushed: list[list[RecordedWrite]] = []

    @property
    def is_full(self) -> bool:
        """Whether the next commit should be flushed, so that the log can be emptied."""
        return len(self._unflushed) >= _MAX_UNFLUSHED

    def add(self, writes: list[RecordedWrite], *, is_safe: bool) -> None:
        """Record a commit. `is_safe` says that neither it nor an earlier one can be lost while the bridge lives."""
        self.count += 1
        if is_safe:
            self._unflushed.clear()
        else:
            self._unflushed.append(writes)

    def writes_after(self, number: int) -> list[RecordedWrite] | None:
        """Return the writes of the commits after this one, or None if some of them are no longer known."""
        missing = self.count - number
        if missing > len(self._unflushed):
            return None
        return [write for commit in self._unflushed[len(self._unflushed) - missing :] for write in commit]


def replay(backend: DatabaseBackend, writes: Iterable[RecordedWrite]) -> None:
    """Repeat writes in the backend's open transaction. Raise `StateError` if one gives other rows than it did."""
    for write in writes:
        _reuse_id(backend, write)
        result = backend.connection.execute(write.statement, write.values)
        rows = result.all() if result.returns_rows else []
        if sorted(map(repr, rows)) != sorted(map(repr, write.rows)):
            raise StateError(f"The state in {backend.name} was changed from outside while the bridge was paused.")


def _reuse_id(backend: DatabaseBackend, write: RecordedWrite) -> None:
    """Have an insert get the id that its caller already holds. PostgreSQL's counters ignore a rollback."""
    if not (isinstance(write.statement, Insert) and write.rows):
        return
    table = write.statement.table
    assert isinstance(table, Table)
    column = table.autoincrement_column
    if column is not None and column.name in write.rows[0]._fields:
        backend.set_last_id(table.name, getattr(write.rows[0], column.name) - 1)
