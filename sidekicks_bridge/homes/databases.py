"""Works on an agent's SQLite files through a private copy.

SQLite opens its files by path and follows links, and an agent may have planted some. It also cannot reach a container.
"""

import errno
import sqlite3
import stat
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from fnmatch import fnmatchcase
from pathlib import Path
from tempfile import TemporaryDirectory

from sidekicks_bridge.homes.files import kind_of, read_whole, remove, replace
from sidekicks_bridge.runtimes.folder import Folder

_JOURNALS = ("-wal", "-journal")
_TIME_LIMIT = 120


@contextmanager
def private_copy(folder: Folder, name: str) -> Iterator[Path]:
    """Copy a database with its journal. If it is not there, the path leads to a new one."""
    with TemporaryDirectory(prefix="sidekicks-") as temporary:
        for suffix in ("", *_JOURNALS):
            if kind_of(folder, name + suffix) == stat.S_IFREG:
                Path(temporary, f"copy{suffix}").write_bytes(read_whole(folder, name + suffix))
        yield Path(temporary, "copy")


@contextmanager
def connect(path: Path, *, read_only: bool = False) -> Iterator[sqlite3.Connection]:
    """Open a database whose views and triggers an agent may have written. Its errors become `OSError`."""
    deadline = time.monotonic() + _TIME_LIMIT
    address = f"{path.as_uri()}?mode=ro" if read_only else path.as_uri()
    try:
        with closing(sqlite3.connect(address, uri=True, isolation_level=None)) as database:
            database.set_progress_handler(lambda: time.monotonic() > deadline, 100_000)
            yield database
    except sqlite3.Error as error:
        raise OSError(errno.EIO, f"An agent's database cannot be used: {error}") from error


def write_back(copy: Path, folder: Folder, name: str) -> None:
    """Put a closed copy in the place of the database."""
    # The copy is whole before the journals go. They must go before it takes the name, or they would be applied to it.
    draft = f".sidekicks-{name}.new"
    replace(folder, draft, copy.read_bytes())
    for suffix in (*_JOURNALS, "-shm"):
        remove(folder, name + suffix)
    folder.rename(draft, folder, name)


def tables(database: sqlite3.Connection, schema: str = "main") -> dict[str, list[str]]:
    """Return the columns of each table."""
    query = f"SELECT name FROM {schema}.sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*'"
    names = [name for (name,) in database.execute(query)]
    columns = "SELECT name FROM pragma_table_info(?, ?)"
    return {name: [column for (column,) in database.execute(columns, (name, schema))] for name in names}


def session_columns(table: str, columns: list[str], patterns: Sequence[str]) -> list[str]:
    return [column for column in columns if any(fnmatchcase(f"{table}.{column}", pattern) for pattern in patterns)]


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
