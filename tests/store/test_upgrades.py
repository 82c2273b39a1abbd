"""Migrations, with a second one that is written here, and the states that earlier versions left."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import inspect, text

from sidekicks_bridge.store import migrations
from sidekicks_bridge.store.database import open_database
from sidekicks_bridge.store.errors import StateError
from sidekicks_bridge.store.read_only import read_database
from sidekicks_bridge.store.state_dir import hold_state
from sidekicks_bridge.store.store import Store

NEXT = f"{int(migrations.HEAD) + 1:04}"
MIGRATION = f"""
import sqlalchemy as sa
from alembic import op

revision, down_revision = "{NEXT}", "{migrations.HEAD}"

def upgrade():
    op.add_column("facts", sa.Column("note", sa.Text()))
    op.execute("UPDATE facts SET value = 'new' WHERE key = 'k'")
"""


@pytest.fixture
def upgrade(tmp_path, monkeypatch):
    """Makes this code the next version, whose migration ends with the given statement."""

    def install(last="SELECT 1"):
        folder = shutil.copytree(Path(migrations.__file__).parent, tmp_path / "migrations", dirs_exist_ok=True)
        (folder / "versions" / f"{NEXT}_next.py").write_text(f"{MIGRATION}    op.execute({last!r})\n")
        monkeypatch.setattr(migrations, "__file__", str(folder / "__init__.py"))
        monkeypatch.setattr(migrations, "HEAD", NEXT)

    return install


def fill(database):
    with open_database(database) as db:
        Store(db).values.set("p", "k", "old")


def seen_in(db):
    columns = [column["name"] for column in inspect(db.backend.connection).get_columns("facts")]
    return Store(db).values.get("p", "k"), "note" in columns


def test_a_migration_is_all_or_nothing_and_the_older_version_then_refuses_the_state(database, upgrade, monkeypatch):
    fill(database)
    upgrade("DELETE FROM nowhere")
    with pytest.raises(StateError, match="nowhere"), open_database(database):
        pass
    monkeypatch.undo()
    with open_database(database) as db:
        assert seen_in(db) == ("old", False)
    upgrade()
    with open_database(database) as db:
        assert seen_in(db) == ("new", True)
    monkeypatch.undo()
    for opened in (open_database, read_database):
        with pytest.raises(StateError, match="newer version"), opened(database):
            pass


def test_the_copy_made_before_a_migration_takes_the_older_version_back(tmp_path, upgrade, monkeypatch):
    path, copy, seal = tmp_path / "state.db", tmp_path / f"state.db.v{migrations.HEAD}.bak", tmp_path / "p.seal"
    fill(path)
    with open_database(path) as db:
        Store(db).seals.set("p", seal)
    assert not copy.exists()
    upgrade()
    with open_database(path) as db:
        assert not Store(db).seals.is_broken("p", seal)
    assert copy.stat().st_mode & 0o077 == 0
    monkeypatch.undo()
    path.rename(tmp_path / "newer.db")
    shutil.copy(copy, tmp_path / "restore.db")
    with hold_state(tmp_path, path), open_database(path) as db:
        assert seen_in(db) == ("old", False)
        assert Store(db).seals.is_broken("p", seal)
        db.scrub(before=1000)
        assert copy.exists()
        os.utime(copy, (999, 999))
        db.scrub(before=1000)
        assert not copy.exists()


def test_a_backup_of_an_older_version_is_migrated_as_it_is_restored(database, tmp_path, upgrade):
    fill(tmp_path / "restore.db")
    upgrade()
    with hold_state(tmp_path, database), open_database(database) as db:
        assert seen_in(db) == ("new", True)


def test_state_from_a_newer_version_is_refused_untouched(tmp_path):
    path = tmp_path / "state.db"
    with closing(sqlite3.connect(path)) as newer:
        newer.executescript("CREATE TABLE alembic_version (version_num); INSERT INTO alembic_version VALUES ('9999')")
    before = path.read_bytes()
    for opened in (open_database, read_database):
        with pytest.raises(StateError, match="newer version"), opened(path):
            pass
    assert path.read_bytes() == before


def test_a_reader_does_not_migrate(database):
    with open_database(database) as db:
        db.run(text("UPDATE alembic_version SET version_num = '0000'"))
    with pytest.raises(StateError, match="older version"), read_database(database):
        pass
