"""Which reactions are events."""

import pytest

from sidekicks_bridge.chat.events import Reaction, Thread
from sidekicks_bridge.chat.outgoing import Author, Content
from tests.support.waiting import until


async def reactions(slack, host):
    await until(lambda: slack.fake.envelopes and all(envelope.acked for envelope in slack.fake.envelopes))
    await host.heard(await slack.say("done"))
    return [event for event in host.events if isinstance(event, Reaction)]


@pytest.mark.parametrize("author", [None, Author("Coder")])
async def test_a_yes_or_no_on_the_bots_message_is_a_reaction(slack, host, adapter, author):
    message = await adapter.send(Thread("slack", slack.room, None), Content("May I?", author=author), "key")
    for emoji in ("👍", "👍🏽", "✅", "👎", "👎🏿", "❌"):
        await slack.react(message, emoji, by="bob")
    heard = sorted([await adapter.complete(event) for event in await reactions(slack, host)], key=lambda e: e.revision)
    assert [event.yes for event in heard] == [True] * 3 + [False] * 3
    assert {(e.room, e.id, e.sender, e.sender_name) for e in heard} == {(slack.room, message, slack.user("bob"), "Bob")}
    assert len({event.revision for event in heard}) == 6


async def test_other_emoji_other_messages_and_the_bots_own_reactions_are_nothing(slack, host, adapter):
    message = await adapter.send(Thread("slack", slack.room, None), Content("May I?"), "key")
    await slack.react(message, "🎉")
    await slack.react(await slack.say("mine"), "👍")
    slack.workspace.react(*slack.workspace.locate(message), slack.bot_id, "+1")
    assert await reactions(slack, host) == []
