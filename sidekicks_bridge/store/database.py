"""One connection to the state, held by one bridge.

Queries run on the event loop. Each is short and indexed, and with no `await` inside a transaction, a decision and
its record cannot be torn apart by another task.
"""

import fcntl
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, CursorResult, Executable, Table, create_engine
from sqlalchemy.dialects.sqlite import insert
from sqlalchemy.exc import DBAPIError

from sidekicks_bridge.store.migrations import migrate


class StateError(Exception):
    """The state cannot be used. The text is for the operator."""


class Database:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._open = False
        self._durable: bool | None = None

    @contextmanager
    def transaction(self, *, durable: bool = True) -> Iterator[None]:
        """All or nothing. An inner one joins the outer.

        Every commit survives a kill. One that is not `durable` saves a disk flush, and survives a power cut only once
        a later durable one has.
        """
        if self._open:
            yield
            return
        self._open = True
        try:
            with self._connection.begin():
                if durable != self._durable:
                    self._connection.exec_driver_sql(f"PRAGMA synchronous={'FULL' if durable else 'NORMAL'}")
                    self._durable = durable
                yield
        except DBAPIError as error:
            raise _unusable(self._connection.engine.url.database, error) from error
        finally:
            self._open = False

    def run(self, statement: Executable, values: Mapping[str, object] | None = None) -> CursorResult[Any]:
        """Write. Outside a transaction, the statement is its own."""
        with self.transaction():
            return self._connection.execute(statement, values)

    async def watch(self) -> None:
        """Raises `StateError` if the lock is lost. A lock on a file never is."""

    def scrub(self) -> None:
        """Empty the journal, which still holds what has been deleted."""
        with self.transaction():
            self._connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def rows(self, statement: Executable, values: Mapping[str, object] | None = None) -> list[Any]:
        with self.transaction(durable=self._durable is not False):
            return list(self._connection.execute(statement, values))


def _unusable(path: object, error: DBAPIError) -> StateError:
    return StateError(f"The state in {path} cannot be used: {error.orig}. Is the disk full, or the file damaged?")


def upsert(table: Table, *columns: str) -> Executable:
    """Insert a row, or set these columns of the row with the same primary key."""
    statement = insert(table)
    return statement.on_conflict_do_update(
        index_elements=list(table.primary_key), set_={name: statement.excluded[name] for name in columns}
    )


def insert_if_new(table: Table) -> Executable:
    return insert(table).on_conflict_do_nothing()


@contextmanager
def open_database(path: Path) -> Iterator[Database]:
    """Lock, create and migrate the state. Only its owner can read it."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with os.fdopen(os.open(f"{path}.lock", os.O_CREAT | os.O_RDWR, 0o600)) as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise StateError(f"Another bridge is using {path}. Stop it, or give this one its own stateDir.") from None
        path.touch(mode=0o600)
        path.chmod(0o600)  # SQLite gives its journal the same mode.
        engine = create_engine(URL.create("sqlite", database=str(path)), hide_parameters=True)
        try:
            with engine.connect() as connection:
                if not migrate(connection):
                    raise StateError(f"{path} was written by a newer version of the bridge. Upgrade the bridge.")
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")
                connection.exec_driver_sql("PRAGMA secure_delete=ON")
                connection.commit()
                yield Database(connection)
        except DBAPIError as error:
            raise _unusable(path, error) from error
        finally:
            engine.dispose()
