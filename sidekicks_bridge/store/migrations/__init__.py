"""Alembic migrations, numbered in order."""

from pathlib import Path

from sqlalchemy import Connection, inspect

HEAD = "0001"


def migrate(connection: Connection) -> bool:
    """Bring the state up to date, all or nothing. False, with the state untouched, if it is newer than this code."""
    with connection.begin():
        current = ""
        if inspect(connection).has_table("alembic_version"):
            current = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar() or ""
        if current < HEAD:
            # Imported here because an ordinary start has nothing to migrate, and Alembic is slow to load.
            from alembic import command
            from alembic.config import Config

            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
            connection.exec_driver_sql("BEGIN")  # Python's sqlite3 opens no transaction for DDL.
            command.upgrade(config, "head")
    return current <= HEAD
