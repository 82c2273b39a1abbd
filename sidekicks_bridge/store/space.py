"""Room on the disk that holds the state."""

import errno
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile

from sidekicks_bridge.store.errors import StateUnavailableError
from sidekicks_bridge.store.pause import pause_until_done

RESERVE = 8 * 2**20
"""Bytes that files must leave free for the state. SQLite's journal grows to 4 MB, and is then copied into its file."""
_NEEDED_TO_START = 2**20
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT)
# SQLite reports a full quota as a failed write, and a full disk as an I/O error when the journal's index must grow.
_SQLITE_NO_ROOM = (
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR_WRITE,
    sqlite3.SQLITE_IOERR_SHMSIZE,
    sqlite3.SQLITE_IOERR_SHMOPEN,
)


def has_room_for(folder: Path, size: int) -> bool:
    """Return whether a file of this size fits in a folder, which need not exist yet, and leaves the reserve free."""
    existing = next(place for place in (folder, *folder.parents) if place.exists())
    return shutil.disk_usage(existing).free >= size + RESERVE


def is_lack_of_room(error: BaseException) -> bool:
    """Return whether an error of the system or of SQLite comes from a full disk or quota."""
    return getattr(error, "errno", None) in _NO_ROOM or getattr(error, "sqlite_errorcode", None) in _SQLITE_NO_ROOM


@contextmanager
def full_disk_as_unavailable(folder: Path) -> Iterator[None]:
    """Turn the error of a full disk or quota into `StateUnavailableError`."""
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        if not is_lack_of_room(error):
            raise
        reason = getattr(error, "strerror", error)
        raise StateUnavailableError(f"Nothing can be written in {folder}: {reason}. Make room on its disk.") from error


def write_when_there_is_room(folder: Path, write: Callable[[], None]) -> None:
    """Call `write`. While it finds the folder's disk full, pause the bridge and call it again."""

    def attempt() -> None:
        with full_disk_as_unavailable(folder):
            write()

    pause_until_done(attempt)


def wait_for_room(folder: Path) -> None:
    """Pause until the folder's disk has the room that an adapter needs to open its files."""

    def check() -> None:
        with TemporaryFile(dir=folder) as probe:
            probe.write(bytes(_NEEDED_TO_START))

    write_when_there_is_room(folder, check)
