"""What an adapter's host asks of the database, at work and at rest."""

import anyio
import pytest
from sqlalchemy import event

from sidekicks_bridge.chat.events import Message
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.rooms.adapter_host import StoredAdapterHost
from sidekicks_bridge.store import restore_detection
from sidekicks_bridge.store.inbox import BATCH
from sidekicks_bridge.store.store import Store
from tests.support.waiting import until


@pytest.fixture
def store(db):
    return Store(db)


def messages(count):
    return [Message("!r", f"${number}", "@a", "A", "hi") for number in range(count)]


async def test_every_event_is_given_once_also_from_the_last_run_and_past_a_batch(store, tmp_path):
    sent, given = messages(2 * BATCH + 2), []
    StoredAdapterHost("p", tmp_path, store, Masker()).receive(sent[:-1])
    host = StoredAdapterHost("p", tmp_path, store, Masker())
    with anyio.fail_after(30):
        while len(given) < len(sent):
            for received in await host.new_events():
                store.inbox.handled(received)
                given.append(received.event)
                if given == sent[:-1]:
                    host.receive(sent[-1:])
    assert given == sent


async def test_the_same_state_is_not_written_again(db, store, tmp_path):
    host, statements = StoredAdapterHost("p", tmp_path, store, Masker()), []
    host.receive([], {"token": "1"})
    event.listen(db.backend.connection, "before_execute", lambda *call: statements.append(call))
    host.receive([], {"token": "1"})
    assert not statements
    host.remember("token", "2")
    host.receive([], {"token": "1"})
    assert host.recall("token") == "1"


async def test_the_seals_follow_work_and_set_no_timer_at_rest(store, tmp_path, monkeypatch):
    sleeps, sleep = [], anyio.sleep
    monkeypatch.setattr(restore_detection.anyio, "sleep", lambda seconds: sleeps.append(seconds) or sleep(0))
    host, file = StoredAdapterHost("p", tmp_path, store, Masker()), tmp_path / "p.seal"
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(store.seals.keep_fresh)
        for message in messages(2):
            word = file.read_text()
            host.receive([message])
            await until(lambda word=word: file.read_text() != word)
            (tmp_path / "copy").write_text(word)
            assert [store.seals.is_broken("p", seal) for seal in (file, tmp_path / "copy")] == [False, True]
        await sleep(0.02)
        tasks.cancel_scope.cancel()
    assert sleeps.count(restore_detection._RENEWAL_DELAY) == 2
