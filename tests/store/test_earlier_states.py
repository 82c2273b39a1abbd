"""Every version opens what the earlier ones left. `make_state.py` makes a dump for each release."""

import sqlite3
from contextlib import closing
from datetime import date
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import select

from sidekicks_bridge.relay.draft_store import DraftStore
from sidekicks_bridge.sessions.capabilities import CapabilityCache
from sidekicks_bridge.store.database import open_database
from sidekicks_bridge.store.state_dir import hold_state
from sidekicks_bridge.store.store import Store
from sidekicks_bridge.store.tables import metadata
from tests.store.schema import WITHOUT_THE_SEARCH_INDEX

STATES = Path(__file__).with_name("states")


@pytest.mark.parametrize("version", sorted(dump.stem for dump in STATES.glob("*.sql")))
def test_the_state_of_each_version_opens_whole(version, database, tmp_path):
    with closing(sqlite3.connect(tmp_path / "state.db")) as state:
        state.executescript((STATES / f"{version}.sql").read_text())
        names = {name for (name,) in state.execute("SELECT name FROM sqlite_master")} & metadata.tables.keys()
        counts = {name: state.execute(f"SELECT count(*) FROM {name}").fetchone()[0] for name in names}
    assert all(counts.values())

    with hold_state(tmp_path, database), open_database(database) as db:
        assert (
            compare_metadata(MigrationContext.configure(db.backend.connection, opts=WITHOUT_THE_SEARCH_INDEX), metadata)
            == []
        )
        counts["facts"] += not isinstance(database, Path)  # PostgreSQL also keeps the number of its last commit.
        assert {name: len(db.rows(select(metadata.tables[name]))) for name in names} == counts
        store = Store(db)
        running, queued, asking = store.turns.unfinished()
        assert (running.state, queued.state, queued.prompt, asking.state) == ("running", "queued", "queued", "running")
        assert [file.name for file in store.transcript.first(queued.thread).files] == ["notes.txt"]
        assert store.threads.session(queued.thread, "coder").folder == "/srv/example/work"
        assert store.threads.choices(queued.thread, "coder") == {"model": "large"}
        assert [received.event.text for received in store.inbox.pending("slack")] == ["@coder not yet handled"]
        drafts = DraftStore("slack", store).load()
        assert drafts[-1].text == "long " * 7000
        assert [draft.text for draft in drafts if draft.owner == f"turn {running.id}"] == ["Half"]
        assert store.posts.origin(running.thread.room, drafts[0].message).thread == running.thread
        assert [(agent, place.kind) for agent, place in store.processes.all().values()] == [("coder", "local")]
        assert list(CapabilityCache(store.values).of("coder").settings["model"].names) == ["small", "large"]
        assert store.usage.total(date.min).turns == 5
        assert len(list(store.audit.latest(action="asked"))) == 6
