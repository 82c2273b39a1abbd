"""The state, for a command that only looks at it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, create_engine, inspect
from sqlalchemy.exc import DBAPIError

from sidekicks_bridge.store.database import Database, StateError
from sidekicks_bridge.store.migrations import HEAD


@contextmanager
def read_database(path: Path) -> Iterator[Database]:
    """Takes no lock, migrates nothing and cannot write, so it works beside a running bridge."""
    try:
        path.stat()
    except FileNotFoundError:
        raise _no_state(path) from None
    except OSError as error:
        raise _unreadable(path, error.strerror) from error
    url = URL.create("sqlite", database=path.absolute().as_uri(), query={"mode": "ro", "uri": "true"})
    engine = create_engine(url, hide_parameters=True)
    try:
        with engine.connect() as connection:
            _check_version(connection, path)
            yield Database(connection)
    except DBAPIError as error:
        raise _unreadable(path, error.orig) from error
    finally:
        engine.dispose()


def _check_version(connection: Connection, path: Path) -> None:
    with connection.begin():
        migrated = inspect(connection).has_table("alembic_version")
        version = migrated and connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
    if not version:
        raise _no_state(path)
    if version > HEAD:
        raise StateError(f"{path} was written by a newer version of the bridge. Upgrade the bridge.")
    if version < HEAD:
        raise StateError(f"{path} was written by an older version of the bridge. Start this version once to update it.")


def _no_state(path: Path) -> StateError:
    return StateError(f"There is no state in {path} yet. The bridge creates it when it first runs.")


def _unreadable(path: Path, reason: object) -> StateError:
    return StateError(f"The state in {path} cannot be read: {reason}. Is this the bridge's account, and its file?")
