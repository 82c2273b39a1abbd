"""What differs between SQLite and PostgreSQL. The tables and the queries do not."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Protocol

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from sidekicks_bridge.store.errors import StateError


class DatabaseBackend(Protocol):
    """One connection to a database. It neither begins a transaction nor reconnects unless told to."""

    name: str
    """The database's name for messages, without any password."""
    connection: Connection
    can_lose_commits: bool
    """Whether a commit that is not durable can be lost while the bridge lives on, as when a server crashes."""

    def translate_errors(self) -> AbstractContextManager[None]:
        """Return a context that turns the driver's errors into `StateError`."""

    def begin(self, *, durable: bool) -> None: ...

    def number_commit(self, number: int) -> None:
        """Give the open transaction a number, which `reconnect` returns if it was the last to be committed."""

    def end(self, *, commit: bool) -> None: ...

    def reconnect(self) -> int:
        """Make the connection usable after `StateUnavailableError`, with the lock held and no transaction open.

        Return the number of the last commit that the database has, or 0. Raise `StateError` if another bridge has
        the lock, or has written meanwhile.
        """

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

    async def wait_for_disconnection(self) -> None:
        """Return when the connection may have been lost."""


@contextmanager
def as_state_error(driver_error: type[Exception], explain: Callable[[BaseException], StateError]) -> Iterator[None]:
    """Replace a driver's errors by `StateError`, without a cause: the driver's text may quote a password or a row."""
    try:
        yield
    except DBAPIError as error:
        raise explain(error.orig or error) from None
    except driver_error as error:
        raise explain(error) from None
