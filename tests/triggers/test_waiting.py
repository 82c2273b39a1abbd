import time
from types import SimpleNamespace
from unittest.mock import AsyncMock, Mock

import anyio
import pytest

from sidekicks_bridge.chat.port import Refused
from sidekicks_bridge.config.triggers import ResolvedTrigger, TriggerSettings
from sidekicks_bridge.language import Translator
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.rooms.bindings import RoomBindings
from sidekicks_bridge.store.database import open_database
from sidekicks_bridge.store.retention import _delete_some
from sidekicks_bridge.store.store import Store
from sidekicks_bridge.store.triggers import TriggerEvent
from sidekicks_bridge.triggers import runner
from sidekicks_bridge.triggers.inbox import TriggerInbox
from tests.support.waiting import until

SECRET = "0123456789abcdef-hook"
HOOK = {"room": "#dev", "webhook": "deploys", "secret": SECRET, "agent": "coder", "owner": "U1", "maxTurnsPerDay": 1}
TRIGGER = ResolvedTrigger("key", "slack", "#dev", TriggerSettings.model_validate(HOOK | {"prompt": "x" * 490 + SECRET}))
DAY = 86_400


@pytest.fixture
def db(database):
    with open_database(database) as db:
        yield db


def deliver(inbox, name):
    return inbox.receive(TRIGGER, TriggerEvent("slack", TRIGGER.key, name, time.time(), text="deployed"))


def test_retention_takes_an_events_text_and_leaves_its_count(db):
    store = Store(db)
    inbox = TriggerInbox(store)
    assert deliver(inbox, "first") == "accepted"
    _delete_some(db, time.time() + 120, 60)
    assert [event.text for event in store.triggers.in_state("slack", "done")] == [None]
    assert deliver(inbox, "second") == "over limit"
    for later, counted in ((6 * DAY, 1), (8 * DAY, 0)):
        _delete_some(db, time.time() + later, 60, counted_for=7 * DAY)
        assert len(store.triggers.admitted(TRIGGER.key, 0, time.time())) == counted


async def test_an_accepted_webhook_waits_until_its_room_is_found(db, monkeypatch):
    monkeypatch.setattr(runner, "_LONGEST_SLEEP", 0.01)
    store, announcer = Store(db), Mock()
    inbox = TriggerInbox(store)
    adapter = Mock(resolve=AsyncMock(side_effect=[Refused("not invited yet"), "C1"]))
    bindings = RoomBindings(adapter, Mock(recall={}.get))
    bindings.configure({"dev": ["#dev"]}, ["dev"])
    access = Mock(in_room=AsyncMock(return_value=Mock(agents={"coder": "dev"})))
    connection = SimpleNamespace(name="slack", bindings=bindings, access=access, restores=Mock(until=0))
    config, say, mask = Mock(current=Mock(triggers=[TRIGGER])), Translator("en"), Masker([SECRET])
    triggers = runner.TriggerRunner(connection, config, store, inbox, announcer, Mock(), Mock(), Mock(), say, mask)
    deliver(inbox, "first")
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(triggers.run)
        await until(lambda: announcer.announce.called)
        tasks.cancel_scope.cancel()
    place, _, text, _ = announcer.announce.call_args.args
    assert (place.room, adapter.resolve.call_count) == ("C1", 2) and SECRET[:8] not in text
