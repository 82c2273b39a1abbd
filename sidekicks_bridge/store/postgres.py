"""The state on a PostgreSQL server. An advisory lock, held by the one connection, keeps a second bridge out."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from typing import Any, TypeVar

import anyio
import psycopg
from psycopg.abc import PQGen
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import NullPool, create_engine, event

from sidekicks_bridge.masking import Masker
from sidekicks_bridge.store.backend import as_state_error
from sidekicks_bridge.store.errors import StateError
from sidekicks_bridge.store.passwords import passwords_in

T = TypeVar("T")

_LOCK = int.from_bytes(b"sidekick")
_TIMEOUT, _READER_TIMEOUT, _LONG_TIMEOUT = 10, 120, 3600
# When the two are cut apart, the kernels find out: the bridge's after 15 s, before the server frees the lock after 30.
_DEFAULTS = {
    "connect_timeout": _TIMEOUT,
    "application_name": "sidekicks-bridge",
    "keepalives_idle": 5,
    "keepalives_interval": 5,
    "keepalives_count": 2,
    "tcp_user_timeout": 15_000,
}
_SETUP = """
SET tcp_keepalives_idle = 15; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;
SET tcp_user_timeout = 30000;
SELECT set_config(name, '0', false) FROM pg_settings WHERE name = 'idle_session_timeout';
SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'
"""


class _TimedConnection(psycopg.Connection[Any]):
    time_limit = _TIMEOUT

    def wait(self, gen: PQGen[T], interval: float = 0.1, timeout: float | None = None) -> T:
        """A server that hangs does not keep its own time limits."""
        began, limit = time.monotonic(), timeout or self.time_limit + 1
        try:
            return super().wait(gen, interval, limit)
        except psycopg.OperationalError:
            if time.monotonic() < began + limit:
                raise
            self.close()
            raise psycopg.OperationalError(f"the server did not answer within {self.time_limit} s") from None

    def set_time_limit(self, seconds: int) -> None:
        self.execute("SELECT set_config('statement_timeout', %s, false)", [f"{seconds}s"])
        self.time_limit = seconds

    def value(self, query: str) -> object:
        return self.execute(query).fetchall()[0][0]


class PostgresBackend:
    def __init__(self, url: str, write: bool, stack: ExitStack) -> None:
        self._pipeline: psycopg.Pipeline | None = None
        self._transaction = ExitStack()
        self._mask = Masker(passwords_in(url))
        self._settings: dict[str, Any] = _DEFAULTS | _parse_url(url) | {"client_encoding": "UTF8"}
        if write:  # A standby would grant the lock too.
            self._settings["target_session_attrs"] = "read-write"
        host, port, database = (self._settings.get(part, "") for part in ("host", "port", "dbname"))
        self.name = f"PostgreSQL at {host}{port and ':'}{port}/{database}"
        with self.translate_errors():
            self._driver = stack.enter_context(self._connect())
            self._check()
            engine = create_engine(
                "postgresql+psycopg://",
                creator=lambda: self._driver,
                poolclass=NullPool,
                isolation_level="AUTOCOMMIT",
                hide_parameters=True,
                use_native_hstore=False,
            )
            event.listen(engine, "after_cursor_execute", self._wait_for_rows, named=True)
            self.connection = engine.connect()
            stack.callback(self.connection.invalidate)  # Closing it would ask a server that may be gone to roll back.
            self._driver.execute(_SETUP)
            self._driver.set_time_limit(_TIMEOUT if write else _READER_TIMEOUT)
            if write:
                self._lock()
            else:
                self._driver.execute("SET default_transaction_read_only = on")

    def _connect(self) -> AbstractContextManager[_TimedConnection]:
        return closing(_TimedConnection.connect(autocommit=True, **self._settings))

    def _check(self) -> None:
        if (encoding := self._driver.info.parameter_status("server_encoding")) != "UTF8":
            raise StateError(
                f"{self.name} is encoded in {encoding}, which cannot hold all text. "
                "Create the database with ENCODING 'UTF8' TEMPLATE template0."
            )
        if self._shares_its_session():
            raise StateError(
                f"{self.name} is a pooler in transaction mode, which cannot hold the bridge's lock. "
                "Connect to the server itself, or use session mode: the bridge needs one connection."
            )

    def _shares_its_session(self) -> bool:
        """A pooler makes up the process id. One in transaction mode lends our session to the next who asks."""
        ask = "SELECT pg_backend_pid()"
        if (ours := self._driver.value(ask)) == self._driver.info.backend_pid:
            return False
        with self._connect() as other:
            other.execute("BEGIN")
            shared = other.value(ask) == ours or self._driver.value(ask) != ours
            other.execute("ROLLBACK")
        return shared

    def _lock(self) -> None:
        """It waits a moment, since the server learns a little late that the last bridge was killed."""
        try:
            self._driver.execute(f"SET LOCAL lock_timeout = '2s'; SELECT pg_advisory_lock({_LOCK})")
        except psycopg.errors.LockNotAvailable:
            raise StateError(
                f"Another bridge is using {self.name}. Stop it, or give this one its own database. "
                "If its machine has gone, the lock is freed within 30 s."
            ) from None

    def translate_errors(self) -> AbstractContextManager[None]:
        return as_state_error(psycopg.Error, self._explain)

    def _explain(self, error: BaseException) -> str:
        """Only the first line: the details quote rows."""
        reason = self._mask(str(error)).partition("\n")[0].rstrip(". ")
        lost = hasattr(self, "connection") and self._driver.closed
        ending = " The bridge's lock went with the connection; a new start goes on from what is stored." if lost else ""
        return f"The state in {self.name} cannot be used: {reason}.{ending}"

    def begin(self, *, durable: bool) -> None:
        """Statements go out without waiting for one another: a round trip is spent only on rows, and on the end."""
        self._pipeline = self._transaction.enter_context(self._driver.pipeline())
        self._driver.execute("BEGIN")
        if not durable:
            self._driver.execute("SET LOCAL synchronous_commit = off")

    def _wait_for_rows(self, context: Any, **_: object) -> None:
        writes = context.isinsert or context.isupdate or context.isdelete
        if self._pipeline and (not writes or context.compiled.effective_returning):
            self._pipeline.sync()

    def end(self, *, commit: bool) -> None:
        self._pipeline = None
        if commit:
            self._driver.execute("COMMIT")  # The server skips it if a statement before it fails.
            self._transaction.close()
        else:
            with suppress(psycopg.Error):
                self._transaction.close()
            self._driver.rollback()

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
        """A copy of a server's database is its operator's to make."""

    def prepare(self) -> None:
        """The session is set up as it connects."""

    def scrub(self, before: float) -> None:
        """The server's own vacuum does it."""

    async def watch(self) -> None:
        """The socket stirs when the server ends the session, and when the kernel's keepalives go unanswered."""
        with self.translate_errors():
            socket = os.dup(self._driver.fileno())  # The driver closes its own on an error, under the waiting loop.
        try:
            while True:
                await anyio.wait_readable(socket)
                with self.translate_errors():
                    self._driver.execute("SELECT")
        finally:
            os.close(socket)


@contextmanager
def connect(url: str, *, write: bool) -> Iterator[PostgresBackend]:
    with ExitStack() as stack:
        yield PostgresBackend(url, write, stack)


def _parse_url(url: str) -> dict[str, Any]:
    """libpq quotes what it cannot read, and takes the rest of a password with @ or / for the host's name."""
    fix = "In a user's name or a password, write @ as %40, / as %2F, % as %25 and a space as %20."
    rest = url.partition("://")[2]
    try:
        if re.fullmatch(r"(?:[^@/]*@)?[^@]*", rest):
            settings = dict(conninfo_to_dict(f"postgresql://{rest}"))
            if re.fullmatch(r"[0-9,]*", str(settings.get("port", ""))):  # Without @HOST, the password is the port.
                return settings
    except (psycopg.Error, UnicodeError):
        pass
    raise StateError(f"`database` is not a URL that PostgreSQL takes, or has an unknown parameter. {fix}")
