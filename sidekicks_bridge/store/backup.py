"""Backups: the whole state in one SQLite file, whatever the database, with the adapters' files as stored values."""

import base64
import sqlite3
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import delete, func, insert, select

from sidekicks_bridge.store import sqlite
from sidekicks_bridge.store.atomic_write import flush, new_file
from sidekicks_bridge.store.backend import as_state_error
from sidekicks_bridge.store.database import Database, open_database
from sidekicks_bridge.store.errors import StateError
from sidekicks_bridge.store.key_values import KeyValueStore
from sidekicks_bridge.store.read_only import read_database
from sidekicks_bridge.store.tables import audit, metadata, turns

_FILE_KEY_PREFIX = "file "
_BATCH = 500


def back_up(place: Path | str, folders: Iterable[Path], target: Path) -> None:
    """Write a backup to a new file. `folders` are the adapters', named by platform; their `*.db` files are SQLite."""
    with (
        read_database(place) as source,
        new_file(target, replace=False) as draft,
        as_state_error(sqlite3.Error, lambda reason: StateError(f"The copy could not be made: {reason}.")),
    ):
        if isinstance(place, Path):
            sqlite.copy_file(place, draft)
        with open_database(draft) as copy:
            if isinstance(place, str):
                copy_rows(source, copy)
            # The keys are copied after the state, so that they can decrypt every message that it has.
            for file in (file for folder in folders if folder.exists() for file in folder.iterdir()):
                if file.suffix == ".db":
                    KeyValueStore(copy).set(
                        file.parent.name, _FILE_KEY_PREFIX + file.name, _encoded_copy(file, draft.parent)
                    )
        sqlite.mark_as_copy(draft)


def _encoded_copy(file: Path, scratch: Path) -> str:
    with TemporaryDirectory(dir=scratch) as folder:
        copy = Path(folder) / file.name
        sqlite.copy_file(file, copy)
        return base64.b64encode(copy.read_bytes()).decode()


def unpack_files(values: KeyValueStore, platform: str, folder: Path) -> None:
    """Move the adapter's files out of a restored state, into `restored` in its folder."""
    files = values.take(platform, _FILE_KEY_PREFIX)
    if files or any(folder.glob("*.db")):
        (folder / "restored").mkdir(mode=0o700, exist_ok=True)
        flush(folder)  # Without it after a power cut, the adapter would go on with keys that are out of date.
    for name, packed in files.items():
        with new_file(folder / "restored" / Path(name).name, replace=True) as draft:
            draft.write_bytes(base64.b64decode(packed))


def is_unused(db: Database) -> bool:
    """Return whether the state has no turn and no audit record. A bridge may still have run on it."""
    return not any(db.rows(select(table.c.id).limit(1)) for table in (turns, audit))


def copy_rows(source: Database, target: Database) -> None:
    """Replace all that an unused target holds by one moment of the source, in one transaction."""
    reader, writer = source.backend, target.backend
    with (
        writer.translate_errors(),
        writer.allow_long_statements(),
        target.transaction(),
        reader.translate_errors(),
        reader.snapshot(),
    ):
        for table in metadata.sorted_tables:
            if table is not audit:
                target.run(delete(table))
            with reader.connection.execute(select(table), execution_options={"yield_per": _BATCH}) as rows:
                for batch in rows.partitions():
                    target.run(insert(table), [row._asdict() for row in batch])
        _advance_id_counters(target)


def _advance_id_counters(target: Database) -> None:
    """Make new ids come after all that are stored or referred to.

    Retention deletes old transcript entries, while the turns that name them stay.
    """
    tables = metadata.tables
    marks = [tables["turns"].c.entry, tables["sessions"].c.seen, tables["threads"].c.floor]
    for table in tables.values():
        if (column := table.autoincrement_column) is not None:
            used = [column, *marks] if table.name == "transcript" else [column]
            target.backend.set_last_id(table.name, max(target.rows(select(func.max(c)))[0][0] or 0 for c in used))
