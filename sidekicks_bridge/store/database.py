"""One connection to the state, held by one bridge.

Queries run on the event loop. Each is short and indexed, and with no `await` inside a transaction, a decision and
its record cannot be torn apart by another task.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import anyio
from sqlalchemy import CursorResult, Executable

from sidekicks_bridge.store.backend import DatabaseBackend
from sidekicks_bridge.store.connection import connect
from sidekicks_bridge.store.errors import StateError
from sidekicks_bridge.store.migrations import migrate

Values = Mapping[str, object]


@dataclass(slots=True)
class _Transaction:
    durable: bool
    begun: bool = False
    """Not before its first write: nobody else writes, and many transactions never do."""
    failure: StateError | None = None


class Database:
    def __init__(self, backend: DatabaseBackend) -> None:
        self.backend = backend
        self.flushed = anyio.Event()
        """Set by each durable commit."""
        self._open: _Transaction | None = None
        self._lost: StateError | None = None

    @contextmanager
    def transaction(self, *, durable: bool = True) -> Iterator[None]:
        """All or nothing, also when the caller catches a statement's failure. An inner one joins the outer.

        Every commit survives a kill. One that is not `durable` saves a disk flush, and survives a power cut only once
        a later durable one has.
        """
        if self._open:
            yield
            return
        transaction = self._open = _Transaction(durable)
        try:
            yield
            with self._step():
                if transaction.begun:
                    self.backend.end(commit=True)
                    if durable:
                        self.flushed.set()
        except BaseException:
            if transaction.begun:
                with suppress(StateError), self.backend.translate_errors():
                    self.backend.end(commit=False)
            raise
        finally:
            self._open = None

    def run(self, statement: Executable, values: Values | Sequence[Values] | None = None) -> CursorResult[Any]:
        """Write. Outside a transaction, the statement is its own.

        One without RETURNING may not be waited for: it has no row count, and may fail only as the transaction ends.
        """
        with self.transaction(), self._step():
            assert self._open
            if not self._open.begun:
                self._open.begun = True
                self.backend.begin(durable=self._open.durable)
            return self.backend.connection.execute(statement, values)

    def rows(self, statement: Executable, values: Values | None = None) -> list[Any]:
        with self._step():
            return list(self.backend.connection.execute(statement, values))

    async def watch(self) -> None:
        """Raises `StateError` if the lock is lost."""
        await self.backend.watch()

    def scrub(self, before: float) -> None:
        with self._step():
            self.backend.scrub(before)

    @contextmanager
    def _step(self) -> Iterator[None]:
        """After a failure nothing more runs in that transaction, and after a lost connection nothing at all."""
        if failure := self._lost or (self._open and self._open.failure):
            raise StateError(*failure.args)
        try:
            with self.backend.translate_errors():
                yield
        except StateError as error:
            if self._open:
                self._open.failure = error
            if self.backend.connection.invalidated:
                self._lost = error
            raise


@contextmanager
def open_database(place: Path | str) -> Iterator[Database]:
    """Lock, create and migrate the state: a SQLite file that only its owner can read, or a PostgreSQL URL."""
    with connect(place, write=True) as backend:
        with backend.translate_errors():
            migrate(backend)
            backend.prepare()
        yield Database(backend)
