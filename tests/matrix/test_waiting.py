"""Waiting for keys, on a fake clock."""

from sidekicks_matrix.crypto.room_keys import DecryptFailure
from sidekicks_matrix.key_wait import (
    KEY_WAIT_SECONDS,
    MOST_BYTES,
    MOST_EVENTS,
    ORDER_WAIT_SECONDS,
    ReceivedEvent,
    next_check,
    split_ready,
)


def arrival(name, sender="ana", at=0, **content):
    return ReceivedEvent("!r", {"type": "m.room.encrypted", "event_id": name, "sender": sender, "content": content}, at)


def run(arrivals, now, locked):
    """The ids of those that were read, of those given up, and of those that wait."""
    settled, waiting = split_ready(
        arrivals, lambda one: DecryptFailure.KEY_MISSING if locked(one.event["event_id"]) else one.event, now
    )
    read = [one.event["event_id"] for one, opened in settled if opened is not DecryptFailure.KEY_MISSING]
    given_up = [one.event["event_id"] for one, opened in settled if opened is DecryptFailure.KEY_MISSING]
    return read, given_up, [one.event["event_id"] for one in waiting]


def test_a_missing_key_holds_up_its_sender_briefly_and_what_refers_to_it_until_it_is_given_up():
    edit = arrival("edit", **{"m.relates_to": {"rel_type": "m.replace", "event_id": "late"}})
    events = [arrival("late"), arrival("next"), edit, arrival("other", "bob")]
    assert run(events, 0, "late".__eq__) == (["other"], [], ["late", "next", "edit"])
    assert run(events, ORDER_WAIT_SECONDS, "late".__eq__) == (["next", "other"], [], ["late", "edit"])
    assert run(events, KEY_WAIT_SECONDS, "late".__eq__) == (["next", "edit", "other"], ["late"], [])
    assert run(events, 10 * KEY_WAIT_SECONDS, "none".__eq__) == (["late", "next", "edit", "other"], [], [])
    assert [next_check(events, now) for now in (0, ORDER_WAIT_SECONDS)] == [
        ORDER_WAIT_SECONDS,
        KEY_WAIT_SECONDS - ORDER_WAIT_SECONDS,
    ]
    assert next_check([], 0) is None


def test_a_flood_past_either_bound_costs_only_its_sender_the_oldest():
    many = [arrival("mine"), *(arrival(str(number), "eve") for number in range(MOST_EVENTS + 1))]
    assert run(many, 0, bool)[1] == ["0", "1"]
    large = [arrival("mine"), *(arrival(name, "eve", ciphertext="x" * (MOST_BYTES // 2)) for name in "ab")]
    assert run(large, 0, bool)[1:] == (["a"], ["mine", "b"])
