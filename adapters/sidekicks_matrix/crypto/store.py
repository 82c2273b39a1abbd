"""`keys.db`: nio's tables for the device and its Olm sessions, and ours for room keys and the signing identity."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from nio.store import SqliteStore
from peewee import PeeweeException  # type: ignore[import-untyped]

from sidekicks_bridge.chat.port import Host, Unavailable
from sidekicks_matrix.crypto.database import KeyDatabase

FILE = "keys.db"
FAILURES = (PeeweeException, sqlite3.Error, OSError)

_SETUP = (
    "PRAGMA journal_mode=WAL",
    "PRAGMA synchronous=FULL",
    # nio's own table does not say whose a key is, and is loaded whole at each start.
    "CREATE TABLE IF NOT EXISTS room_keys (room, sender, session, pickle, PRIMARY KEY (room, sender, session))",
    "CREATE TABLE IF NOT EXISTS key_givers"
    " (room, sender, session, curve_key, description, PRIMARY KEY (room, sender, session))",
    "CREATE TABLE IF NOT EXISTS identities (user, master, pickles, PRIMARY KEY (user, master))",
    "CREATE TABLE IF NOT EXISTS opened (id INTEGER PRIMARY KEY, digest UNIQUE)",
)


class KeyStore(SqliteStore):  # type: ignore[misc]
    """The SQLite file of encryption keys."""

    def __init__(self, folder: Path, user: str, device: str, host: Host | None = None) -> None:
        self._host = host
        self.path = folder / FILE
        self.path.touch(mode=0o600)
        self.path.chmod(0o600)  # SQLite gives its journal the same mode.
        super().__init__(user, device, str(folder), database_name=FILE)
        for statement in _SETUP:
            self.database.execute_sql(statement)

    def _create_database(self) -> Any:
        return KeyDatabase(self.path, self._host) if self._host else super()._create_database()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commit all or nothing, nio's own writes included, and flush at the end. Never `await` inside."""
        with self._failures(), self.database.atomic():
            yield

    def run(self, statement: str, *values: object) -> list[Any]:
        with self._failures():
            return list(self.database.execute_sql(statement, values))

    def close(self) -> None:
        self.database.close()

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except FAILURES as error:
            raise Unavailable(f"{self.path} cannot be used: {error}") from error
