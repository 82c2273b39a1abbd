"""The state, for a command that only looks at it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sidekicks_bridge.store.backend_factory import connect
from sidekicks_bridge.store.database import Database
from sidekicks_bridge.store.errors import NoStateError, StateError
from sidekicks_bridge.store.migrations import HEAD, version_of


@contextmanager
def read_database(place: Path | str, *, may_be_older: bool = False) -> Iterator[Database]:
    """Open the state for reading. It takes no lock and migrates nothing, so it works beside a running bridge.

    `may_be_older` is for a reader of tables that no migration has changed.
    """
    with connect(place, write=False) as backend:
        with backend.translate_errors():
            version = version_of(backend)
        if not version:
            raise NoStateError(backend.name)
        if version < HEAD and not may_be_older:
            raise StateError(
                f"{backend.name} was written by an older version of the bridge. Start this version once to update it."
            )
        yield Database(backend)
