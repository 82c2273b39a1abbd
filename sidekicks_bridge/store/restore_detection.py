"""Tells whether the database and the state folder are of the same moment.

Each holds a seal for each platform: a random word that changes as the bridge works. A copy of either, however it was
made, soon has an old one.
"""

import json
import secrets
from contextlib import suppress
from pathlib import Path

import anyio

from sidekicks_bridge.store.atomic_write import new_file
from sidekicks_bridge.store.database import Database
from sidekicks_bridge.store.errors import StateError
from sidekicks_bridge.store.key_values import KeyValueStore
from sidekicks_bridge.store.space import write_when_there_is_room

_KEY = "seals"
_RENEWAL_DELAY = 2.0


class RestoreDetector:
    """Compares the seals at a start, and renews them afterwards."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._values = KeyValueStore(db)
        self._files: dict[str, Path] = {}

    def is_broken(self, platform: str, file: Path) -> bool:
        """Return whether the two seals differ. A database that has never served the platform has nothing to repeat."""
        accepted = self._values.get(platform, _KEY)
        return accepted is not None and _read_seal(file) not in json.loads(accepted)

    def set(self, platform: str, file: Path) -> None:
        """Give a platform a new seal, in this file, and keep it fresh from now on."""
        self._files[platform] = file
        self._renew(platform, file)

    async def keep_fresh(self) -> None:
        """Renew the seals shortly after each durable commit, and not in it, since people wait for commits."""
        try:
            while True:
                await self._db.flushed.wait()
                await anyio.sleep(_RENEWAL_DELAY)
                self._refresh()
        finally:
            with suppress(StateError, OSError):  # It may be why the bridge stops.
                self._refresh()

    def _refresh(self) -> None:
        """Renew the seals if there has been a durable commit since the last time."""
        if self._db.flushed.is_set():
            for platform, file in self._files.items():
                self._renew(platform, file)
            self._db.flushed = anyio.Event()

    def _renew(self, platform: str, file: Path) -> None:
        """Replace a seal. While its file is written the database accepts both words, in case of a kill just then."""
        word = secrets.token_hex(16)
        self._values.set(platform, _KEY, json.dumps([_read_seal(file), word]))
        write_when_there_is_room(file.parent, lambda: _write_seal(file, word))
        with self._db.transaction(durable=False):
            self._values.set(platform, _KEY, json.dumps([word]))


def _write_seal(file: Path, word: str) -> None:
    with new_file(file, replace=True) as draft:
        draft.write_text(word)


def _read_seal(file: Path) -> str:
    return file.read_text(errors="replace") if file.exists() else ""
