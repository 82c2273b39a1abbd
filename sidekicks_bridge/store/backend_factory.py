"""Chooses the backend for a place: SQLite for a file, PostgreSQL for a URL."""

from contextlib import AbstractContextManager
from pathlib import Path

from sidekicks_bridge.config.extras import how_to_install
from sidekicks_bridge.store import sqlite
from sidekicks_bridge.store.backend import DatabaseBackend
from sidekicks_bridge.store.errors import StateError


def connect(place: Path | str, *, write: bool) -> AbstractContextManager[DatabaseBackend]:
    """Open a connection. A writer holds the lock that keeps a second bridge out; a reader takes none."""
    if isinstance(place, Path):
        return sqlite.connect(place, write=write)
    try:
        from sidekicks_bridge.store import postgres  # Its driver is an optional extra.
    except ImportError as error:
        raise StateError(
            f"`database` names PostgreSQL, but its driver cannot be loaded: {str(error).splitlines()[0]}. "
            f"Install the `postgres` extra: {how_to_install('postgres')}"
        ) from error
    return postgres.connect(place, write=write)
