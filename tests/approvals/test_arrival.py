"""When an answer counts as having arrived."""

import time

import pytest

from sidekicks_bridge.chat.events import Message
from sidekicks_bridge.store.database import open_database
from sidekicks_bridge.store.inbox import EventInbox
from sidekicks_bridge.timing import steady_time


@pytest.mark.parametrize("step", [-7200, 7200])
def test_an_earlier_runs_answer_precedes_every_card_of_this_run(database, monkeypatch, step):
    wall = time.time
    with open_database(database) as db:
        EventInbox(db).add("p", Message("!r", "$m", "@a", "A", "!approve"))
        monkeypatch.setattr(time, "time", lambda: wall() + step)
        inbox = EventInbox(db)
        first_card_shown = steady_time()
        (received,) = inbox.pending("p")
    assert received.arrived <= first_card_shown
    assert (first_card_shown - received.arrived > 3600) == (step > 0), "a long downtime still counts for catchUp"
