"""Opens a session on a PostgreSQL server, in which no wait is endless."""

import re
import time
from contextlib import ExitStack, closing
from typing import Any, TypeVar

import psycopg
from psycopg.abc import PQGen
from psycopg.conninfo import conninfo_to_dict

from sidekicks_bridge.store.errors import StateError

T = TypeVar("T")

TIMEOUT = 10
_READER_TIMEOUT = 120
# If the network is cut, keepalives tell the bridge after 15 s, which is before the server frees the lock after 30 s.
_DEFAULTS = {
    "connect_timeout": TIMEOUT,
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


class TimedConnection(psycopg.Connection[Any]):
    """A connection that gives up on a statement after `time_limit` seconds."""

    time_limit = TIMEOUT

    def wait(self, gen: PQGen[T], interval: float = 0.1, timeout: float | None = None) -> T:
        """Apply the limit on this side too, since a server that hangs does not keep its own."""
        began = time.monotonic()
        limit = timeout or self.time_limit + 1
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


class PostgresServer:
    """The server and database that a URL names."""

    def __init__(self, url: str, *, write: bool) -> None:
        self._write = write
        self._settings: dict[str, Any] = _DEFAULTS | _parse_url(url) | {"client_encoding": "UTF8"}
        if write:  # A standby would grant the lock too.
            self._settings["target_session_attrs"] = "read-write"
        host, port, database = (self._settings.get(part, "") for part in ("host", "port", "dbname"))
        self.name = f"PostgreSQL at {host}{port and ':'}{port}/{database}"

    def open_session(self, stack: ExitStack) -> TimedConnection:
        """Connect, and refuse a server that cannot hold the state. `stack` closes the connection."""
        session = stack.enter_context(self._connect())
        encoding = session.info.parameter_status("server_encoding")
        if encoding != "UTF8":
            raise StateError(
                f"{self.name} is encoded in {encoding}, which cannot hold all text. "
                "Create the database with ENCODING 'UTF8' TEMPLATE template0."
            )
        if self._is_shared(session):
            raise StateError(
                f"{self.name} is a pooler in transaction mode, which cannot hold the bridge's lock. "
                "Connect to the server itself, or use session mode: the bridge needs one connection."
            )
        session.execute(_SETUP)
        session.set_time_limit(TIMEOUT if self._write else _READER_TIMEOUT)
        if not self._write:
            session.execute("SET default_transaction_read_only = on")
        return session

    def _connect(self) -> closing[TimedConnection]:
        return closing(TimedConnection.connect(autocommit=True, **self._settings))

    def _is_shared(self, session: TimedConnection) -> bool:
        """Return whether a pooler lends the session to other clients, as one in transaction mode does."""
        query = "SELECT pg_backend_pid()"
        ours = session.value(query)
        if ours == session.info.backend_pid:  # A pooler makes up the process id.
            return False
        with self._connect() as other:
            other.execute("BEGIN")
            shared = other.value(query) == ours or session.value(query) != ours
            other.execute("ROLLBACK")
        return shared


def _parse_url(url: str) -> dict[str, Any]:
    """Return a URL's settings, or raise an error that shows no part of it.

    libpq quotes what it cannot read, and takes the rest of a password with @ or / for the host's name.
    """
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
