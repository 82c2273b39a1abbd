"""Names, membership and privacy: what costs a call, and what a rate limit does."""

import asyncio

import pytest

from sidekicks_bridge.chat.events import BOT
from sidekicks_bridge.chat.port import RateLimited
from sidekicks_slack.cache import FRESH_SECONDS, STALE_SECONDS, LookupCache


async def test_a_preview_costs_no_call_and_a_rate_limit_costs_only_names(slack, host, adapter):
    ana, bob = slack.user("ana"), slack.user("bob")
    raw = await host.heard(await slack.say(f"<@{slack.bot_id}> <!subteam^{slack.group_id}> <@{bob}>", raw=True))
    preview = adapter.preview(raw)
    assert (preview.text, preview.sender_name) == (f"{BOT} @coder {bob}", ana)
    assert not slack.fake.called("users.info")
    assert await asyncio.gather(*(adapter.groups(bob) for _ in range(5))) == [adapter.possible_groups(bob)] * 5
    assert len(slack.fake.called("users.info")) == 1
    slack.fake.fail("users.info", ("ratelimited", 600))
    whole = await adapter.complete(raw)
    assert (whole.text, whole.sender_name) == (f"{BOT} @coder Bob", ana)


async def test_a_channel_is_public_until_an_event_shows_otherwise(slack, host, adapter):
    rooms = [slack.room, await slack.private_room(), await slack.direct_room(), "C0UNKNOWN1"]
    assert [await adapter.is_public(room) for room in rooms] == [True, False, False, False]
    slack.channel().kind = "group"
    await host.heard(await slack.say("now in private"))
    assert not await adapter.is_public(slack.room)


async def test_an_expired_answer_outlasts_a_rate_limit_for_a_bounded_time():
    now = 0
    cache = LookupCache(lambda: now)

    async def answer():
        return {"member": True}

    async def limited():
        raise RateLimited(30)

    await cache.get("key", answer)
    now = FRESH_SECONDS
    assert await cache.get("key", limited) == {"member": True}
    now = STALE_SECONDS
    with pytest.raises(RateLimited):
        await cache.get("key", limited)
