"""The PostgreSQL backend. An advisory lock, held by the one connection, keeps a second bridge out."""

import os
import secrets
import socket
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import Any

import anyio
import psycopg
from sqlalchemy import NullPool, create_engine, event

from sidekicks_bridge.masking import Masker
from sidekicks_bridge.store.backend import as_state_error
from sidekicks_bridge.store.errors import StateError, StateUnavailableError
from sidekicks_bridge.store.passwords import passwords_in
from sidekicks_bridge.store.postgres_connection import PostgresServer

_LOCK = int.from_bytes(b"sidekick")
_LONG_TIMEOUT = 3600
_PASSING_STATES = ("08", "25006", "53", "57")
"""SQLSTATEs that may pass: a broken connection, a server turned standby, no disk or memory, a shutdown or a timeout."""
_END_OWN_SESSION = """
SELECT pg_terminate_backend(pid) FROM pg_locks
WHERE locktype = 'advisory' AND objsubid = 1 AND (classid::bigint << 32 | objid::bigint) = %s AND granted
"""
_GET_LAST_COMMIT = "SELECT coalesce(max(value), '') FROM facts WHERE platform = '' AND key = 'last commit'"
_SET_LAST_COMMIT = """
INSERT INTO facts (platform, key, value) VALUES ('', 'last commit', %s)
ON CONFLICT (platform, key) DO UPDATE SET value = excluded.value
"""


class PostgresBackend:
    """A connection to a PostgreSQL database. `DatabaseBackend` describes its methods.

    Each commit stores its writer's id and its number. After a reconnection that shows whether a commit of unknown
    outcome arrived, how many a crash of the server lost, and whether another bridge has written.
    """

    can_lose_commits = True

    def __init__(self, url: str, write: bool, stack: ExitStack) -> None:
        self._server = PostgresServer(url, write=write)
        self.name = self._server.name
        self._mask = Masker(passwords_in(url))
        self._writer_id = secrets.randbits(63)
        self._commit_at_start = ""
        self._pipeline: psycopg.Pipeline | None = None
        self._transaction = ExitStack()
        self._session = stack.enter_context(ExitStack())
        self._engine = create_engine(
            "postgresql+psycopg://",
            creator=lambda: self._driver,
            poolclass=NullPool,
            isolation_level="AUTOCOMMIT",
            hide_parameters=True,
            use_native_hstore=False,
        )
        event.listen(self._engine, "after_cursor_execute", self._wait_for_rows, named=True)
        with self.translate_errors():
            self._connect()
            if write:
                self._lock()

    def _connect(self) -> None:
        self._session.callback(self._leave_pipeline)
        self._driver = self._server.open_session(self._session)
        # A socket of our own, since the driver closes its one on an error, even while the event loop waits on it.
        self._socket = self._session.enter_context(socket.socket(fileno=os.dup(self._driver.fileno())))
        self._socket.setblocking(False)  # The mode is shared with the driver, and `dup` would otherwise make it block.
        self.connection = self._engine.connect()
        self._session.callback(self._disconnect)

    def _disconnect(self) -> None:
        self.connection.invalidate()  # Closing it would ask a server that may be gone to roll back.
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)  # That ends `wait_for_disconnection`.

    def _lock(self) -> None:
        """Take the bridge's lock, and before it one that only this process uses, by which its session is known."""
        if not self._try_lock(self._writer_id):
            raise StateUnavailableError(f"{self.name} has not ended the bridge's previous session yet.")
        if not self._try_lock(_LOCK):
            raise StateError(
                f"Another bridge is using {self.name}. Stop it, or give this one its own database. "
                "If its machine has gone, the lock is freed within 30 s."
            )

    def _try_lock(self, key: int) -> bool:
        """Wait a moment for a lock, since the server learns a little late that its holder was killed."""
        try:
            self._driver.execute(f"SET LOCAL lock_timeout = '2s'; SELECT pg_advisory_lock({key})")
        except psycopg.errors.LockNotAvailable:
            return False
        return True

    def reconnect(self) -> int:
        self._session.close()
        self._connect()
        # The server may not know that the old session is dead. Until it ends, it has the lock and could still commit.
        self._driver.execute(_END_OWN_SESSION, [self._writer_id])
        self._lock()
        last_commit = str(self._driver.value(_GET_LAST_COMMIT))
        writer, _, number = last_commit.partition(" ")
        if writer == str(self._writer_id):
            return int(number)
        if last_commit == self._commit_at_start:
            return 0
        raise StateError(
            f"Another bridge has used {self.name} while this one was not connected, or the database was restored. "
            "If no other bridge is running, start this one again."
        )

    def translate_errors(self) -> AbstractContextManager[None]:
        return as_state_error(psycopg.Error, self._explain)

    def _explain(self, error: BaseException) -> StateError:
        """Give only the first line of the error, since the details quote rows."""
        reason = self._mask(str(error)).partition("\n")[0].rstrip(". ")
        is_connected = hasattr(self, "_driver") and not self._driver.closed
        sqlstate = getattr(error, "sqlstate", None) or ""
        kind = StateError if is_connected and not sqlstate.startswith(_PASSING_STATES) else StateUnavailableError
        return kind(f"The state in {self.name} cannot be used: {reason}.")

    def begin(self, *, durable: bool) -> None:
        """Begin a pipeline, in which statements go out at once. A round trip is spent only on rows, and on the end."""
        self._pipeline = self._transaction.enter_context(self._driver.pipeline())
        self._driver.execute("BEGIN")
        if not durable:
            self._driver.execute("SET LOCAL synchronous_commit = off")

    def _wait_for_rows(self, context: Any, **_: object) -> None:
        writes = context.isinsert or context.isupdate or context.isdelete
        if self._pipeline and (not writes or context.compiled.effective_returning):
            self._pipeline.sync()

    def number_commit(self, number: int) -> None:
        self._driver.execute(_SET_LAST_COMMIT, [f"{self._writer_id} {number}"])

    def end(self, *, commit: bool) -> None:
        if commit:
            self._driver.execute("COMMIT")  # The server skips it if a statement before it fails.
            self._pipeline = None
            self._transaction.close()
        else:
            self._leave_pipeline()
            self._driver.rollback()

    def _leave_pipeline(self) -> None:
        self._pipeline = None
        with suppress(psycopg.Error):
            self._transaction.close()

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        with self._driver.transaction():
            self._driver.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            yield

    @contextmanager
    def allow_long_statements(self) -> Iterator[None]:
        usual = self._driver.time_limit
        self._driver.set_time_limit(_LONG_TIMEOUT)
        yield
        self._driver.set_time_limit(usual)

    def set_last_id(self, table: str, last: int) -> None:
        self._driver.execute("SELECT setval(pg_get_serial_sequence(%s, 'id'), %s + 1, false)", [table, last])

    def before_migration(self, version: str) -> None:
        """Do nothing: a copy of a server's database is its operator's to make."""

    def prepare(self) -> None:
        self._commit_at_start = str(self._driver.value(_GET_LAST_COMMIT))

    def scrub(self, before: float) -> None:
        """Do nothing: the server's own vacuum erases deleted rows."""

    async def wait_for_disconnection(self) -> None:
        """Wait for the idle socket to be readable, as when the server ends the session or keepalives go unanswered."""
        if self._driver.closed:
            return
        with self._socket.dup() as watched:
            await anyio.wait_readable(watched)


@contextmanager
def connect(url: str, *, write: bool) -> Iterator[PostgresBackend]:
    with ExitStack() as stack:
        yield PostgresBackend(url, write, stack)
