"""Replies to messages that Matrix lets no thread begin at."""

from uuid import uuid4


async def test_a_mention_that_cannot_carry_a_thread_is_answered_in_the_room(shared_matrix):
    chat, mark = shared_matrix, uuid4().hex
    relation = {"rel_type": "m.reference", "event_id": await chat.say("a poll, say")}
    await chat.say(f"@coder {mark}", **{"m.relates_to": relation})
    await chat.reply(None, f"echo: {mark}")
