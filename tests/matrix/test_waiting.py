"""Waiting for keys, on a fake clock."""

from sidekicks_matrix.crypto.room_keys import Locked
from sidekicks_matrix.waiting import FOR_A_KEY, FOR_ORDER, MOST_BYTES, MOST_EVENTS, Arrival, next_look, sift


def arrival(name, sender="ana", at=0, **content):
    return Arrival("!r", {"type": "m.room.encrypted", "event_id": name, "sender": sender, "content": content}, at)


def run(arrivals, now, locked):
    """The ids of those that were read, of those given up, and of those that wait."""
    settled, waiting = sift(arrivals, lambda one: Locked.FOR_NOW if locked(one.event["event_id"]) else one.event, now)
    read = [one.event["event_id"] for one, opened in settled if opened is not Locked.FOR_NOW]
    given_up = [one.event["event_id"] for one, opened in settled if opened is Locked.FOR_NOW]
    return read, given_up, [one.event["event_id"] for one in waiting]


def test_a_missing_key_holds_up_its_sender_briefly_and_what_refers_to_it_until_it_is_given_up():
    edit = arrival("edit", **{"m.relates_to": {"rel_type": "m.replace", "event_id": "late"}})
    events = [arrival("late"), arrival("next"), edit, arrival("other", "bob")]
    assert run(events, 0, "late".__eq__) == (["other"], [], ["late", "next", "edit"])
    assert run(events, FOR_ORDER, "late".__eq__) == (["next", "other"], [], ["late", "edit"])
    assert run(events, FOR_A_KEY, "late".__eq__) == (["next", "edit", "other"], ["late"], [])
    assert run(events, 10 * FOR_A_KEY, "none".__eq__) == (["late", "next", "edit", "other"], [], [])
    assert [next_look(events, now) for now in (0, FOR_ORDER)] == [FOR_ORDER, FOR_A_KEY - FOR_ORDER]
    assert next_look([], 0) is None


def test_a_flood_past_either_bound_costs_only_its_sender_the_oldest():
    many = [arrival("mine"), *(arrival(str(number), "eve") for number in range(MOST_EVENTS + 1))]
    assert run(many, 0, bool)[1] == ["0", "1"]
    large = [arrival("mine"), *(arrival(name, "eve", ciphertext="x" * (MOST_BYTES // 2)) for name in "ab")]
    assert run(large, 0, bool)[1:] == (["a"], ["mine", "b"])
