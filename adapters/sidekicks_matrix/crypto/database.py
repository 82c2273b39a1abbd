"""The connection to `keys.db`: its commits wait for a full disk, and are counted so that an old copy is noticed."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from peewee import SqliteDatabase  # type: ignore[import-untyped]

from sidekicks_bridge.chat.port import Host

_VERSION_KEY = "keys version"


class KeyDatabase(SqliteDatabase):  # type: ignore[misc]
    """Repeats a transaction that found the disk full. To fail would leave the ratchets in memory ahead of the file.

    Each commit raises the file's `user_version`, which the host is told afterwards.
    """

    def __init__(self, path: Path, host: Host) -> None:
        super().__init__(str(path), pragmas={"foreign_keys": 1, "secure_delete": 1})
        self._host = host
        self._writes: list[tuple[str, Sequence[object]]] = []

    def begin(self, lock_type: str | None = None) -> None:
        super().begin(lock_type)
        self._writes = []

    def execute_sql(self, sql: str, params: Sequence[object] | None = None, commit: None = None) -> Any:
        cursor = super().execute_sql(sql, params)
        if self.in_transaction() and not sql.startswith("SELECT"):
            self._writes.append((sql, params or ()))
        return cursor

    def commit(self) -> None:
        connection: sqlite3.Connection = self.connection()
        writes, self._writes = self._writes, []
        if not writes:
            connection.commit()
            return
        version = max(_version_of(connection), _recorded_version(self._host)) + 1

        def attempt() -> None:
            if not connection.in_transaction:  # SQLite has rolled back the attempt before.
                connection.execute("BEGIN")
                for write in writes:
                    connection.execute(*write)
            connection.execute(f"PRAGMA user_version = {version}")
            connection.commit()

        self._host.write_when_there_is_room(attempt)
        self._host.receive([], {_VERSION_KEY: str(version)})


def is_outdated(path: Path, host: Host) -> bool:
    """Return whether the file is an older copy of the one that the host's state has seen."""
    if not path.exists():
        return False
    try:
        with closing(sqlite3.connect(path)) as connection:
            return _version_of(connection) < _recorded_version(host)
    except sqlite3.Error:
        return False  # Opening it for use explains the damage.


def _version_of(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def _recorded_version(host: Host) -> int:
    return int(host.recall(_VERSION_KEY) or 0)
