"""The SQLite backend: the state in a file."""

import glob
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext, suppress
from pathlib import Path

import anyio
from sqlalchemy import NullPool, create_engine

from sidekicks_bridge.store.atomic_write import new_file
from sidekicks_bridge.store.backend import as_state_error
from sidekicks_bridge.store.errors import NoStateError, StateError, StateUnavailableError
from sidekicks_bridge.store.locks import locked
from sidekicks_bridge.store.space import full_disk_as_unavailable, is_lack_of_room


class SqliteBackend:
    """A connection to a SQLite file. `DatabaseBackend` describes its methods."""

    can_lose_commits = False

    def __init__(self, path: Path, write: bool, stack: ExitStack) -> None:
        self.name = str(path)
        self._path = path
        self._write = write
        self._durable: bool | None = None
        self._open_number = 0
        self._committed_number = 0
        with self.translate_errors():
            self._driver = stack.enter_context(closing(open_file(path, write=write)))
            engine = create_engine("sqlite://", creator=lambda: self._driver, poolclass=NullPool, hide_parameters=True)
            self.connection = stack.enter_context(engine.connect())

    def translate_errors(self) -> AbstractContextManager[None]:
        return as_state_error(sqlite3.Error, self._explain)

    def _explain(self, error: BaseException) -> StateError:
        if not self._write:
            return StateError(_unreadable(self._path, error))
        problem = f"The state in {self.name} cannot be used: {error}."
        if is_lack_of_room(error):
            return StateUnavailableError(f"{problem} Make room on its disk.")
        return StateError(f"{problem} Is the disk full, or the file damaged?")

    def begin(self, *, durable: bool) -> None:
        if durable != self._durable:
            self._driver.execute(f"PRAGMA synchronous={'FULL' if durable else 'NORMAL'}")
            self._durable = durable
        self._driver.execute("BEGIN")

    def number_commit(self, number: int) -> None:
        """Keep the number in memory only, since a commit that fails here is known not to have happened."""
        self._open_number = number

    def end(self, *, commit: bool) -> None:
        if commit:
            self._driver.commit()
            self._committed_number = self._open_number
        else:
            self._driver.rollback()

    def reconnect(self) -> int:
        self._driver.rollback()
        with suppress(sqlite3.OperationalError):
            self._empty_journal()  # That may give the room that is missing.
        return self._committed_number

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        self._driver.execute("BEGIN")
        try:
            yield
        finally:
            self._driver.rollback()

    def allow_long_statements(self) -> AbstractContextManager[None]:
        return nullcontext()

    def set_last_id(self, table: str, last: int) -> None:
        self._driver.execute("DELETE FROM sqlite_sequence WHERE name = ?", [table])
        self._driver.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", [table, last])

    def before_migration(self, version: str) -> None:
        backup = Path(f"{self._path}.v{version}.bak")
        with full_disk_as_unavailable(backup.parent), new_file(backup, replace=True) as copy:
            copy_state(self._path, copy)

    def prepare(self) -> None:
        self._driver.execute("PRAGMA journal_mode=WAL")
        self._driver.execute("PRAGMA secure_delete=ON")

    def scrub(self, before: float) -> None:
        self._empty_journal()
        for copy in self._path.parent.glob(f"{glob.escape(self._path.name)}.v[0-9][0-9][0-9][0-9].bak"):
            if copy.stat().st_mtime < before:
                copy.unlink()

    def _empty_journal(self) -> None:
        # A checkpoint waits for readers such as a backup, and replies would wait with it. The next call catches up.
        self._driver.execute("PRAGMA busy_timeout=100")
        try:
            self._driver.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        finally:
            self._driver.execute("PRAGMA busy_timeout=5000")

    async def wait_for_disconnection(self) -> None:
        await anyio.sleep_forever()


@contextmanager
def connect(path: Path, *, write: bool) -> Iterator[SqliteBackend]:
    with ExitStack() as stack:
        if write:
            with full_disk_as_unavailable(path.parent):
                stack.enter_context(locked(Path(f"{path}.lock"), path))
                path.touch(mode=0o600)
            path.chmod(0o600)  # SQLite gives its journal the same mode.
        else:
            _must_exist(path)
        yield SqliteBackend(path, write, stack)


def open_file(path: Path, *, write: bool) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.absolute().as_uri()}?mode={'rw' if write else 'ro'}", uri=True, isolation_level=None)


def copy_file(source: Path, target: Path) -> None:
    """Copy one moment of a SQLite file that may be in use, without its deleted rows. The target must be empty."""
    with closing(open_file(source, write=False)) as original:
        original.execute("VACUUM INTO ?", [str(target.absolute())])


def copy_state(source: Path, target: Path) -> None:
    """Copy a SQLite state, and mark the result as a copy."""
    copy_file(source, target)
    mark_as_copy(target)


def mark_as_copy(path: Path) -> None:
    """Void a copy's seals, so that it counts as restored wherever it is put.

    Its list of agent processes is emptied too, since those belong to the original.
    """
    with closing(open_file(path, write=True)) as copy:
        copy.executescript("UPDATE facts SET value = '[]' WHERE key = 'seals'; DELETE FROM processes")
        copy.execute("PRAGMA journal_mode=DELETE")


def _must_exist(path: Path) -> None:
    try:
        path.stat()
    except FileNotFoundError:
        raise NoStateError(path) from None
    except OSError as error:
        raise StateError(_unreadable(path, error.strerror)) from error


def _unreadable(path: Path, reason: object) -> str:
    return f"The state in {path} cannot be read: {reason}. Is this the bridge's account, and its file?"
