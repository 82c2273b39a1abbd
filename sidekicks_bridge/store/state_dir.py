"""Locks the state folder for one bridge, and imports a backup that was put there."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import structlog

from sidekicks_bridge.store import sqlite
from sidekicks_bridge.store.atomic_write import UNFINISHED
from sidekicks_bridge.store.backend_factory import connect
from sidekicks_bridge.store.backup import copy_rows, is_unused
from sidekicks_bridge.store.database import open_database
from sidekicks_bridge.store.errors import StateError
from sidekicks_bridge.store.locks import locked
from sidekicks_bridge.store.migrations import version_of

log = structlog.get_logger()


@contextmanager
def hold_state(folder: Path, place: Path | str) -> Iterator[None]:
    """Lock the folder, and fill an unused database from what lies in it: `restore.db`, or the SQLite state."""
    with locked(folder / "lock", folder):
        for left in folder.glob(f"{UNFINISHED}*"):
            shutil.rmtree(left)
        backup, own = folder / "restore.db", folder / "state.db"
        if backup.exists():
            if not _import_state(backup, place, outdated=True):
                fix = f"Move {place}* away" if isinstance(place, Path) else "Give `database` a new, empty one"
                raise StateError(
                    f"{backup} is not restored, since the database is in use and nothing is overwritten. "
                    f"{fix}, or remove restore.db."
                )
            backup.unlink()
        elif isinstance(place, str) and own.exists():
            _move_to_postgres(own, place)
        yield


def _move_to_postgres(own: Path, place: str) -> None:
    if not _import_state(own, place, outdated=False):
        log.warning("a SQLite state is not taken in, since the database is in use: move the file away", file=str(own))
        return
    for file in (own, *own.parent.glob("state.db-*")):
        file.rename(file.with_name(file.name.replace("state.db", "moved.db")))


def _import_state(file: Path, place: Path | str, *, outdated: bool) -> bool:
    """Copy a SQLite state into the database, or return False if that is in use.

    The file is left as it is, since it may be the only copy.
    """
    with open_database(place) as target, TemporaryDirectory(prefix=UNFINISHED, dir=file.parent) as scratch:
        if not is_unused(target):
            return False
        copy = Path(scratch) / file.name
        with connect(file, write=False) as original, original.translate_errors():
            if not version_of(original):
                raise StateError(f"{file} is not a state of the bridge. Make one with `sidekicks-bridge backup`.")
            (sqlite.copy_state if outdated else sqlite.copy_file)(file, copy)
        with open_database(copy) as source:
            copy_rows(source, target)
        log.info("the state is taken in", file=str(file), database=target.backend.name)
    return True
