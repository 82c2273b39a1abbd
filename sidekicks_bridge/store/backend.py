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
    """For messages. It has no password."""
    connection: Connection

    def translate_errors(self) -> AbstractContextManager[None]:
        """Turns the driver's errors into `StateError`."""

    def begin(self, *, durable: bool) -> None: ...

    def end(self, *, commit: bool) -> None: ...

    def snapshot(self) -> AbstractContextManager[None]:
        """Reads inside it see one moment."""

    def allow_long_statements(self) -> AbstractContextManager[None]:
        """For statements that may take long, such as a migration's."""

    def set_last_id(self, table: str, last: int) -> None:
        """Have the table's next id come after this one."""

    def before_migration(self, version: str) -> None: ...

    def prepare(self) -> None:
        """Called once the state is known to be this version's."""

    def scrub(self, before: float) -> None:
        """Clear what still holds deleted text, and copies made before that time."""

    async def watch(self) -> None:
        """Raises `StateError` when the lock is lost."""


@contextmanager
def as_state_error(driver_error: type[Exception], explain: Callable[[BaseException], str]) -> Iterator[None]:
    """The cause is left out, since a driver's own text may quote a password or a row."""
    try:
        yield
    except DBAPIError as error:
        raise StateError(explain(error.orig or error)) from None
    except driver_error as error:
        raise StateError(explain(error)) from None
