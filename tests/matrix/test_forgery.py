"""What is made of the times that a server gives."""

import time

from sidekicks_matrix.event_delivery import EventDelivery
from sidekicks_matrix.inbound import MatrixEventParser
from sidekicks_matrix.rooms import RoomStateCache
from sidekicks_matrix.timeline import FETCHED
from tests.support.adapter_host import AdapterHost
from tests.support.matrix import MatrixTeam

BOT, ROOM = "@bot:x.org", "!r"
SWITCH = {"type": "m.room.encryption", "state_key": "", "content": {}, "origin_server_ts": 1000}


def started(host):
    """Gives a function that takes one sync's events."""
    rooms = RoomStateCache(host)
    rooms.learn({"join": {ROOM: {"state": {"events": [SWITCH]}}}}, BOT)
    delivery = EventDelivery(BOT, host, rooms, lambda room: MatrixEventParser(room, BOT, False, str), lambda _, e: e)
    return lambda *events: delivery.deliver([(ROOM, event) for event in events], {})


def event(kind, content, at=2000):
    return {"type": kind, "event_id": f"${at}", "sender": "@ana:x.org", "content": content, "origin_server_ts": at}


def test_plain_text_counts_only_from_before_the_switch_whatever_time_it_claims():
    host = AdapterHost(MatrixTeam, None)
    started(host)  # It is stopped before it has read the room.
    started(host)(event("m.room.message", {"body": "before"}, 999), SWITCH, event("m.room.message", {"body": "after"}))
    started(host)(event("m.room.message", {"body": "!approve"}, 998))
    assert [message.text for message in host.events] == ["before"]


def test_the_time_spent_on_a_long_gap_adds_to_a_messages_age():
    host = AdapterHost(MatrixTeam, None)
    fetched = {"unsigned": {"age": 5000}, FETCHED: time.time() - 600}
    started(host)(event("m.room.message", {"body": "before"}, 999) | fetched)
    assert host.events[0].age >= 605
