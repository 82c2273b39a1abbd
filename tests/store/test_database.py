import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import create_engine

from sidekicks_bridge.chat.events import Deletion, Edit, Message
from sidekicks_bridge.store.database import StateError, open_database
from sidekicks_bridge.store.migrations import HEAD
from sidekicks_bridge.store.store import Store
from sidekicks_bridge.store.tables import metadata


def test_the_migrations_give_the_tables_and_only_the_owner_can_read_them(tmp_path):
    path = tmp_path / "state" / "state.db"
    with open_database(path) as db:
        Store(db).facts.set("p", "k", "v")
        assert {file.stat().st_mode & 0o077 for file in (path.parent, *path.parent.iterdir())} == {0}
    with create_engine(f"sqlite:///{path}").connect() as connection:
        context = MigrationContext.configure(connection)
        assert compare_metadata(context, metadata) == []
        assert context.get_current_revision() == HEAD


def test_state_from_a_newer_version_is_refused_untouched(tmp_path):
    path = tmp_path / "state.db"
    with closing(sqlite3.connect(path)) as newer:
        newer.executescript("CREATE TABLE alembic_version (version_num); INSERT INTO alembic_version VALUES ('9999')")
    before = path.read_bytes()
    with pytest.raises(StateError, match="newer version"), open_database(path):
        pass
    assert path.read_bytes() == before


def test_a_second_delivery_does_nothing_and_an_edit_still_arrives(tmp_path):
    message = Message("!r", "$m", "@a", "A", "hi")
    events = [message, Edit("!r", "$m", "@a", "1", "x"), Edit("!r", "$m", "@a", "2", "y"), Deletion("!r", "$m")]
    with open_database(tmp_path / "state.db") as db:
        inbox = Store(db).inbox
        inbox.add("p", message)
        inbox.handled(inbox.pending("p")[0])
        for event in events * 2:
            inbox.add("p", event)
        assert [received.event for received in inbox.pending("p")] == events[1:]


def test_a_transaction_that_fails_leaves_nothing(tmp_path):
    with open_database(tmp_path / "state.db") as db:
        store = Store(db)
        with pytest.raises(KeyError), store.transaction():
            store.facts.set("p", "k", "v")
            raise KeyError
        assert store.facts.get("p", "k") is None
