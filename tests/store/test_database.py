import random
from dataclasses import replace
from datetime import date

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import insert, text

from sidekicks_bridge.chat.events import Deletion, Edit, Message, Thread
from sidekicks_bridge.store.audit import AuditLog
from sidekicks_bridge.store.database import open_database
from sidekicks_bridge.store.errors import StateError
from sidekicks_bridge.store.migrations import HEAD
from sidekicks_bridge.store.read_only import read_database
from sidekicks_bridge.store.retention import _delete_some
from sidekicks_bridge.store.state_dir import hold_state
from sidekicks_bridge.store.store import Store
from sidekicks_bridge.store.tables import facts, metadata
from sidekicks_bridge.store.threads import StoredSession
from sidekicks_bridge.store.turns import TurnRow
from tests.store.schema import WITHOUT_THE_SEARCH_INDEX

THREAD = Thread("p", "!r", "$m")
MESSAGE = Message("!r", "$m", "@a", "A", "hi")


def test_the_migrations_give_the_tables(db):
    context = MigrationContext.configure(db.backend.connection, opts=WITHOUT_THE_SEARCH_INDEX)
    assert compare_metadata(context, metadata) == []
    assert context.get_current_revision() == HEAD


def test_only_the_owner_can_read_the_file(tmp_path):
    path = tmp_path / "odd ?#%41 é" / "state.db"
    with open_database(path) as db, read_database(path) as reader:
        Store(db).values.set("p", "k", "v")
        assert Store(reader).values.get("p", "k") == "v"
        assert {file.stat().st_mode & 0o077 for file in (path.parent, *path.parent.iterdir())} == {0}


def test_a_second_bridge_shares_neither_the_database_nor_the_folder(database, tmp_path):
    with hold_state(tmp_path, database), open_database(database):
        with pytest.raises(StateError, match="Another bridge is using"), open_database(database):
            pass
        with pytest.raises(StateError, match="its own stateDir"), hold_state(tmp_path, tmp_path / "other.db"):
            pass
    with hold_state(tmp_path, database), open_database(database):
        pass


def test_a_second_delivery_does_nothing_and_an_edit_still_arrives(db):
    events = [MESSAGE, Edit("!r", "$m", "@a", "1", "x"), Edit("!r", "$m", "@a", "2", "y"), Deletion("!r", "$m")]
    inbox = Store(db).inbox
    inbox.add("p", MESSAGE)
    inbox.handled(inbox.pending("p")[0])
    for event in events * 2:
        inbox.add("p", event)
    assert [received.event for received in inbox.pending("p")] == events[1:]


def test_a_transaction_that_fails_leaves_nothing(db):
    store = Store(db)
    with pytest.raises(KeyError), store.transaction():
        store.values.set("p", "k", "v")
        raise KeyError
    assert store.values.get("p", "k") is None


def test_a_failed_statement_fails_its_transaction_even_when_it_is_caught(db):
    store = Store(db)
    with pytest.raises(StateError, match="nowhere"), store.transaction():
        store.values.set("p", "k", "v")
        with pytest.raises(StateError):
            db.run(text("DELETE FROM nowhere"))
    assert store.values.get("p", "k") is None
    store.values.set("p", "k", "later")
    assert store.values.get("p", "k") == "later"


@pytest.mark.parametrize("then_reads", [True, False])
def test_a_write_that_fails_unwatched_fails_its_transaction_with_its_own_reason(db, then_reads):
    store = Store(db)
    with pytest.raises(StateError, match=r"(?i)unique"), store.transaction():
        store.values.set("p", "k", "v")
        db.run(insert(facts), {"platform": "p", "key": "k", "value": "again"})
        store.values.set("p", "after", "v")
        if then_reads:
            store.values.get("p", "k")
    assert db.rows(facts.select()) == []
    store.values.set("p", "k", "later")
    assert store.values.get("p", "k") == "later"


@pytest.mark.parametrize(
    "odd", ["a\0b", "a\ud83d", "%_\\'\" 🤖", random.Random(1).randbytes(20_000).hex()], ids=lambda odd: ascii(odd[:4])
)
def test_any_text_from_outside_is_stored_and_finds_its_rows_again(db, odd):
    store, thread, kept = Store(db), Thread("p", "!r", odd), odd.replace("\0", "\ufffd").replace("\ud83d", "\ufffd")
    for _ in range(2):
        store.inbox.add("p", Edit("!r", odd, "@a", odd, odd))
        store.usage.add(0, odd, odd, odd, cost=1, currency=odd)
        store.posts.add_sent(thread, odd, odd)
    entry = store.transcript.add_message(thread, replace(MESSAGE, id=odd, sender_name=odd, text=odd), allowed=True)
    store.turns.add(TurnRow(thread, "coder", "@a", odd, entry, odd))
    store.threads.set_session(thread, "coder", StoredSession(odd, odd, None, "", 0))
    store.threads.choose(thread, "coder", "model", odd)
    store.audit.add(odd, "asked", thread=thread, detail=odd)
    store.values.set("p", odd, odd)

    assert [received.event.text for received in store.inbox.pending("p")] in ([odd], [kept])
    assert list(store.usage.total(date.min, person=odd).costs.values()) == [2]
    (turn,) = store.turns.unfinished()
    assert turn.prompt == store.transcript.first(turn.thread).text == store.values.get("p", odd) == kept
    assert store.threads.session(store.posts.origin("!r", odd).thread, "coder").id == kept
    assert store.threads.choices(thread, "coder") == {"model": kept}
    assert store.threads.lose_session("coder", "", odd)
    assert len(list(store.audit.latest(person=odd))) == 1


def test_ids_have_64_bits_and_times_keep_their_microseconds(db):
    store = Store(db)
    for table in ("inbox", "transcript", "turns", "audit"):
        db.backend.set_last_id(table, 2**40)
    store.inbox.add("p", MESSAGE)
    store.inbox.handled(store.inbox.pending("p")[0])
    store.audit.add("@a", "asked")
    entry = store.transcript.add_message(THREAD, MESSAGE, allowed=True)
    store.turns.add(TurnRow(THREAD, "coder", "@a", "A", entry, "hi", chain=entry, at=1798889000.123456))
    store.threads.start_afresh(THREAD, entry)
    store.threads.set_session(THREAD, "coder", StoredSession("s", "/", entry, "", 0.1))
    (turn,) = store.turns.unfinished()
    assert (turn.id, turn.entry, turn.chain, turn.at) == (2**40 + 1, 2**40 + 1, 2**40 + 1, 1798889000.123456)
    assert store.threads.session(THREAD, "coder") == StoredSession("s", "/", store.threads.state(THREAD).floor, "", 0.1)
    assert store.inbox.pending("p") == []


def test_retention_deletes_old_text_but_not_that_of_an_open_turn(db):
    store = Store(db)
    for state in ("done", "queued"):
        entry = store.transcript.add_message(THREAD, replace(MESSAGE, text=state), allowed=True)
        store.turns.add(TurnRow(THREAD, "coder", "@a", "A", entry, state, state=state))
    store.posts.add_sent(THREAD, "$sent", None)
    assert [_delete_some(db, 2**32, 1) for _ in range(2)] == [True, False]
    assert [entry.text for entry in store.transcript.since(THREAD, 0, 9)] == ["queued"]
    assert [row.prompt for row in db.rows(text("SELECT prompt FROM turns ORDER BY id"))] == [None, "queued"]
    assert store.posts.origin("!r", "$sent") is None


def test_a_reader_sees_the_state_during_and_after_a_run_and_cannot_write(database):
    with pytest.raises(StateError, match="no state"), read_database(database):
        pass
    with open_database(database) as db, read_database(database) as reader:
        AuditLog(db).add("ana", "asked")
        assert len(list(AuditLog(reader).latest())) == 1
    with read_database(database) as reader:
        assert len(list(AuditLog(reader).latest())) == 1
        with pytest.raises(StateError, match=r"read-?only"):
            AuditLog(reader).add("ana", "asked")


def test_a_reader_explains_a_file_that_is_no_database(tmp_path):
    (path := tmp_path / "state.db").write_text("something else" * 100)
    with pytest.raises(StateError, match="cannot be read"), read_database(path):
        pass
