"""One persona's sessions, memory and spending, in an SQLite file that only its owner can read."""

import json
import os
import re
import sqlite3
import time
from hashlib import sha256
from typing import Any

import platformdirs

from sidekicks_bridge.config.paths import real
from sidekicks_bridge.persona.setup import PersonaSetup

HOUR = 3600
_SESSIONS_KEPT = 90 * 24 * HOUR
_TABLES = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA foreign_keys = ON;
CREATE TABLE IF NOT EXISTS sessions (id TEXT PRIMARY KEY, used REAL NOT NULL, facts TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS messages (
    id INTEGER PRIMARY KEY, session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE, json BLOB NOT NULL);
CREATE INDEX IF NOT EXISTS messages_of_session ON messages (session);
CREATE TABLE IF NOT EXISTS memory (scope TEXT, key TEXT, value TEXT NOT NULL, PRIMARY KEY (scope, key));
CREATE TABLE IF NOT EXISTS spending (at REAL NOT NULL, role TEXT NOT NULL, tokens INTEGER NOT NULL, cost REAL NOT NULL);
"""


class PersonaStore:
    """The database of one persona."""

    def __init__(self, setup: PersonaSetup) -> None:
        """Open or create the database. Its folder's name has a digest of the path, since personas may share an id."""
        persona = setup.persona
        self.root = real(setup.options.state_dir or platformdirs.user_state_path("sidekicks-agent"))
        self.name = f"{re.sub(r'[^A-Za-z0-9]+', '-', persona.id)[:40]}-{digest(str(persona.path))}"
        self.folder = self.root / self.name
        self.root.mkdir(0o700, parents=True, exist_ok=True)
        self.folder.mkdir(0o700, exist_ok=True)
        file = self.folder / "state.db"
        file.touch(0o600)
        self._db = sqlite3.connect(file, isolation_level=None)
        self._db.executescript(_TABLES)
        self._db.execute("DELETE FROM sessions WHERE used < ?", (time.time() - _SESSIONS_KEPT,))

    def close(self) -> None:
        self._db.close()

    def session(self, session: str) -> dict[str, Any] | None:
        row = self._db.execute("SELECT facts FROM sessions WHERE id = ?", (session,)).fetchone()
        return json.loads(row[0]) if row else None

    def save_session(self, session: str, saved: dict[str, Any]) -> None:
        self._db.execute(
            "INSERT INTO sessions VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET used = ?2, facts = ?3",
            (session, time.time(), json.dumps(saved)),
        )

    def messages(self, session: str, skip: int = 0) -> list[bytes]:
        query = "SELECT json FROM messages WHERE session = ? ORDER BY id LIMIT -1 OFFSET ?"
        return [row[0] for row in self._db.execute(query, (session, skip))]

    def add_message(self, session: str, message: bytes) -> None:
        self._db.execute("INSERT INTO messages (session, json) VALUES (?, ?)", (session, message))

    def memory(self, scope: str) -> dict[str, str]:
        """Return a scope's keys and values, the latest first."""
        return dict(self._db.execute("SELECT key, value FROM memory WHERE scope = ? ORDER BY rowid DESC", (scope,)))

    def remember(self, scope: str, key: str, value: str) -> None:
        self._db.execute("INSERT OR REPLACE INTO memory VALUES (?, ?, ?)", (scope, key, value))

    def forget(self, scope: str, key: str) -> bool:
        return self._db.execute("DELETE FROM memory WHERE scope = ? AND key = ?", (scope, key)).rowcount > 0

    def spend(self, role: str, tokens: int, cost: float) -> None:
        self._db.execute("DELETE FROM spending WHERE at < ?", (time.time() - HOUR,))
        self._db.execute("INSERT INTO spending VALUES (?, ?, ?, ?)", (time.time(), role, tokens, cost))

    def spent(self, role: str) -> list[tuple[float, int, float]]:
        """Return the time, tokens and cost of each request of the last hour, the latest first."""
        query = "SELECT at, tokens, cost FROM spending WHERE role = ? AND at >= ? ORDER BY at DESC"
        return self._db.execute(query, (role, time.time() - HOUR)).fetchall()


def digest(text: str) -> str:
    return sha256(os.fsencode(text)).hexdigest()[:16]
