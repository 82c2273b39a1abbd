"""What a homeserver can write by itself counts for nothing in an encrypted room."""

from sidekicks_matrix.inbound import Reader
from sidekicks_matrix.intake import Intake
from sidekicks_matrix.rooms import Rooms
from tests.matrix.test_files import Host

BOT, ROOM = "@bot:x.org", "!r"
SWITCH = {"type": "m.room.encryption", "state_key": "", "content": {}, "origin_server_ts": 1000}


def started(host):
    """Gives a function that takes one sync's events. An encrypted one opens as a reaction."""
    rooms = Rooms(host)
    rooms.learn({"join": {ROOM: {"state": {"events": [SWITCH]}}}}, BOT)
    intake = Intake(
        BOT, host, rooms, lambda room: Reader(room, BOT, False, str), lambda _, e: e | {"type": "m.reaction"}
    )
    return lambda *events: intake.hand_over([(ROOM, event) for event in events], {})


def event(kind, content, at=2000):
    return {"type": kind, "event_id": f"${at}", "sender": "@ana:x.org", "content": content, "origin_server_ts": at}


def test_plain_text_counts_only_from_before_the_switch_whatever_time_it_claims():
    host = Host(None)
    started(host)  # It is stopped before it has read the room.
    started(host)(event("m.room.message", {"body": "before"}, 999), SWITCH, event("m.room.message", {"body": "after"}))
    started(host)(event("m.room.message", {"body": "!approve"}, 998))
    assert [message.text for message in host.events] == ["before"]


def test_a_reaction_can_deny_but_not_approve():
    host = Host(None)
    for kind in ("m.reaction", "m.room.encrypted"):
        for key in "👍👎":
            started(host)(event(kind, {"m.relates_to": {"rel_type": "m.annotation", "event_id": "$card", "key": key}}))
    assert [reaction.yes for reaction in host.events] == [False, False]
