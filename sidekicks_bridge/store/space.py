"""Room on the disk that holds the state."""

import errno
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sidekicks_bridge.store.errors import StateUnavailableError

RESERVE = 8 * 2**20
"""Bytes that files must leave free for the state. SQLite's journal grows to 4 MB, and is then copied into its file."""


def has_room_for(folder: Path, size: int) -> bool:
    """Return whether a file of this size fits in a folder, which need not exist yet, and leaves the reserve free."""
    existing = next(place for place in (folder, *folder.parents) if place.exists())
    return shutil.disk_usage(existing).free >= size + RESERVE


@contextmanager
def full_disk_as_unavailable(folder: Path) -> Iterator[None]:
    """Turn the `OSError` of a full disk or quota into `StateUnavailableError`."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise StateUnavailableError(f"Nothing can be written in {folder}: {error.strerror}.") from error
