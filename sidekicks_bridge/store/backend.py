"""What differs between SQLite and PostgreSQL. The tables and the queries do not."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Protocol

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from sidekicks_bridge.store.errors import StateError


class DatabaseBackend(Protocol):
    """One connection, which begins no transaction by itself and is never made again: its lock would be gone."""

    name: str
    """The database's name for messages, without any password."""
    connection: Connection

    def translate_errors(self) -> AbstractContextManager[None]:
        """Return a context that turns the driver's errors into `StateError`."""

    def begin(self, *, durable: bool) -> None: ...

    def end(self, *, commit: bool) -> None: ...

    def snapshot(self) -> AbstractContextManager[None]:
        """Return a context in which all reads see the same moment."""

    def allow_long_statements(self) -> AbstractContextManager[None]:
        """Return a context for statements that may take long, such as a migration's."""

    def set_last_id(self, table: str, last: int) -> None:
        """Make the table's next id come after this one."""

    def before_migration(self, version: str) -> None: ...

    def prepare(self) -> None:
        """Finish setting up the connection, once the state is known to be this version's."""

    def scrub(self, before: float) -> None:
        """Erase deleted text that the database still holds, and delete copies made before that time."""

    async def watch(self) -> None:
        """Raises `StateError` when the lock is lost."""


@contextmanager
def as_state_error(driver_error: type[Exception], explain: Callable[[BaseException], str]) -> Iterator[None]:
    """Replace a driver's errors by `StateError`, without a cause: the driver's text may quote a password or a row."""
    try:
        yield
    except DBAPIError as error:
        raise StateError(explain(error.orig or error)) from None
    except driver_error as error:
        raise StateError(explain(error)) from None
