"""One connection to the state, held by one bridge.

Queries run on the event loop. Each is short and indexed, and with no `await` inside a transaction, a decision and
its record cannot be torn apart by another task.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from copy import copy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import anyio
from sqlalchemy import Executable, Result, select

from sidekicks_bridge.store.backend import DatabaseBackend
from sidekicks_bridge.store.backend_factory import connect
from sidekicks_bridge.store.errors import StateError, StateUnavailableError
from sidekicks_bridge.store.migrations import migrate
from sidekicks_bridge.store.pause import can_pause, pause_until_done
from sidekicks_bridge.store.replay import CommitLog, RecordedWrite, Values, replay

T = TypeVar("T")


@dataclass(slots=True)
class _Transaction:
    durable: bool
    begun: bool = False
    """Whether the database has it open. That waits for its first write: nobody else writes, and many never do."""
    writes: list[RecordedWrite] = field(default_factory=list)
    failure: StateError | None = None


class Database:
    """Runs queries and transactions.

    In the running bridge, a lost connection or a full disk is no error to a caller. The bridge pauses, the connection
    is made again, and the writes that were lost with it are repeated.
    """

    def __init__(self, backend: DatabaseBackend) -> None:
        self.backend = backend
        self.flushed = anyio.Event()
        """Set by each durable commit."""
        self._records_writes = can_pause()
        self._commits = CommitLog()
        self._durable_commit_hooks: list[Callable[[], AbstractContextManager[None]]] = []
        self._open: _Transaction | None = None
        self._fatal: StateError | None = None

    @contextmanager
    def transaction(self, *, durable: bool = True) -> Iterator[None]:
        """Make writes all or nothing, also when the caller catches a statement's failure. An inner one joins the outer.

        Every commit survives a kill. One that is not `durable` saves a disk flush, and survives a power cut only once
        a later durable one has.
        """
        if self._open:
            yield
            return
        transaction = self._open = _Transaction(durable or self._commits.is_full)
        try:
            yield
            self._commit(transaction)
        except BaseException:
            self._open = None
            if transaction.begun:
                with suppress(StateError):
                    self._attempt(lambda: self.backend.end(commit=False))
            raise
        finally:
            self._open = None

    def run(self, statement: Executable, values: Values | Sequence[Values] | None = None) -> Result[Any]:
        """Run a statement that writes. Outside a transaction, it is one by itself.

        One without RETURNING may not be waited for: it has no row count, and may fail only as the transaction ends.
        """
        with self.transaction():
            transaction = self._open
            assert transaction
            return self._attempt(lambda: self._write(transaction, statement, values))

    def rows(self, statement: Executable, values: Values | None = None) -> list[Any]:
        """Run a query, and return all its rows."""
        return self._attempt(lambda: list(self.backend.connection.execute(statement, values)))

    def around_durable_commits(self, hook: Callable[[], AbstractContextManager[None]]) -> None:
        """Make each durable commit from now on inside `hook()`, which may add writes to it as it is entered."""
        self._durable_commit_hooks.append(hook)

    async def watch(self) -> None:
        """Reconnect as soon as the connection is lost, also when idle. Raise `StateError` if the bridge must end."""
        while True:
            await self.backend.wait_for_disconnection()
            self.rows(select(1))

    def scrub(self, before: float) -> None:
        """Erase deleted text that the database still holds, and delete copies made before that time."""
        self._attempt(lambda: self.backend.scrub(before))

    def _write(
        self, transaction: _Transaction, statement: Executable, values: Values | Sequence[Values] | None
    ) -> Result[Any]:
        if not transaction.begun:
            self.backend.begin(durable=transaction.durable)
            transaction.begun = True
        cursor = self.backend.connection.execute(statement, values)
        result: Result[Any] = cursor
        rows: Sequence[Any] = ()
        if cursor.returns_rows:
            fetched = cursor.freeze()
            rows = fetched().all()
            result = fetched()
        if self._records_writes:
            transaction.writes.append(RecordedWrite(statement, copy(values), rows))
        return result

    def _commit(self, transaction: _Transaction) -> None:
        def commit() -> None:
            if transaction.begun:  # Not any more, if a reconnection finds that the commit has arrived.
                self.backend.number_commit(self._commits.count + 1)
                self.backend.end(commit=True)

        has_written = transaction.begun
        with ExitStack() as hooks:
            if has_written and transaction.durable:
                for hook in self._durable_commit_hooks:
                    hooks.enter_context(hook())
            self._attempt(commit)
        if has_written:
            self._commits.add(transaction.writes, is_safe=transaction.durable or not self.backend.can_lose_commits)
            if transaction.durable:
                self.flushed.set()

    def _attempt(self, action: Callable[[], T]) -> T:
        """Call the backend, pausing as long as it is unavailable.

        After an error nothing more runs in that transaction, and after a failed recovery nothing at all.
        """
        failure = self._fatal or (self._open and self._open.failure)
        if failure:
            raise StateError(*failure.args)
        is_connected = True

        def act() -> T:
            nonlocal is_connected
            try:
                with self.backend.translate_errors():
                    return action()
            except StateUnavailableError:
                is_connected = False
                raise

        def recover() -> None:
            nonlocal is_connected
            with self.backend.translate_errors():
                self._recover()
            is_connected = True

        try:
            return pause_until_done(act, recover)
        except StateError as error:
            if self._open:
                self._open.failure = error
            if not is_connected:
                self._fatal = error
            raise

    def _recover(self) -> None:
        """Reconnect, and repeat what callers believe is written: lost commits first, then the open transaction."""
        stored = self.backend.reconnect()
        if stored < self._commits.count:
            self._repeat_commits_after(stored)
        transaction = self._open
        if transaction and stored > self._commits.count:
            transaction.begun = False
        elif transaction and transaction.begun:
            self.backend.begin(durable=transaction.durable)
            replay(self.backend, transaction.writes)

    def _repeat_commits_after(self, number: int) -> None:
        writes = self._commits.writes_after(number)
        if writes is None:
            raise StateError(
                f"The state in {self.backend.name} has gone back in time: it lacks commits that were flushed. "
                "Start the bridge again, and it goes on as after a restore."
            )
        self.backend.begin(durable=True)
        replay(self.backend, writes)
        self.backend.number_commit(self._commits.count)
        self.backend.end(commit=True)


@contextmanager
def open_database(place: Path | str) -> Iterator[Database]:
    """Lock, create and migrate the state: a SQLite file that only its owner can read, or a PostgreSQL URL."""
    with ExitStack() as stack:

        def open_backend() -> DatabaseBackend:
            stack.close()
            backend = stack.enter_context(connect(place, write=True))
            with backend.translate_errors():
                migrate(backend)
                backend.prepare()
            return backend

        # A full disk is waited out. A server that cannot be reached at the start is more likely a wrong URL.
        yield Database(pause_until_done(open_backend) if isinstance(place, Path) else open_backend())
