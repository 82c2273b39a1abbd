"""Alembic migrations, numbered in order."""

from pathlib import Path

from sqlalchemy import inspect

from sidekicks_bridge.store.backend import DatabaseBackend
from sidekicks_bridge.store.errors import StateError

HEAD = "0007"


def version_of(backend: DatabaseBackend) -> str:
    """Return the state's version, or "" if there is no state yet. Refuse a state that is newer than this code."""
    if not inspect(backend.connection).has_table("alembic_version"):
        return ""
    version = str(backend.connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar() or "")
    if version > HEAD:
        raise StateError(f"{backend.name} was written by a newer version of the bridge. Upgrade the bridge.")
    return version


def migrate(backend: DatabaseBackend) -> None:
    """Bring the state up to date, all or nothing: after a failure, closing the connection undoes what was begun."""
    version = version_of(backend)
    if version == HEAD:
        return
    # Imported here because an ordinary start has nothing to migrate, and Alembic is slow to load.
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": backend.connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    if version:
        backend.before_migration(version)
    with backend.allow_long_statements():
        backend.connection.exec_driver_sql("BEGIN")  # Not `begin`, after which Alembic would get no row counts.
        command.upgrade(config, "head")
        backend.end(commit=True)
