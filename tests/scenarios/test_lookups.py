"""What the platform is asked about people, and what does not wait for the answer."""

import pytest

from tests.support.bridge import script
from tests.support.waiting import until

CROWD = [f"person{number}" for number in range(250)]


@pytest.fixture
async def open_to_members(slack, new_bridge):
    bridge = new_bridge(slack)
    bridge.settings["slack"]["users"] = ["members"]
    return await bridge.start()


async def test_chatter_costs_no_call_and_is_looked_up_once_an_agent_reads_it(slack, open_to_members):
    await slack.settle()
    before = len(slack.fake.calls)
    thread = await slack.say("the build is red", by="bob")
    for name in CROWD:
        await slack.say("good morning", by=name)
    await slack.edit(thread, "the build is <@" + slack.user("boss") + ">'s", by="bob", raw=True)
    await slack.ask("!status", "Nothing is running", by="boss")
    assert {call.method for call in slack.fake.calls[before:]} - {"chat.update"} == {"chat.postMessage"}

    await slack.ask("@coder why?", "echo: why?", thread)
    (prompt,) = open_to_members.events("prompt", message="why?")
    assert f'"Bob" ({slack.user("bob")}):\n> the build is Boss\'s' in prompt["text"]


async def test_a_stop_and_an_answer_wait_for_no_lookup_about_anyone_else(slack, open_to_members):
    running = await slack.ask(f"@coder {script(['say', 'Busy'], ['gate', 'never'])}", "Busy")
    asking = await slack.ask(f"@coder {script(['ask', 'ls'])}", "`!approve`")
    slack.fake.fail("users.info", ("ratelimited", 3600))
    for name in CROWD:
        await slack.say("@coder hello", by=name)
    for thread in (running, asking):
        await slack.say("@coder me too", thread, by="bob")
    await until(lambda: not slack.fake.faults["users.info"])
    await slack.ask("!approve", "answer=x-yes", asking)
    await slack.ask("!stop", "Stopped by Ana", running)
    await slack.ask("@coder and a new thread", "echo: and a new thread")
    assert not open_to_members.events("prompt", message="me too")


async def test_a_threads_events_keep_their_order_and_a_stop_also_ends_what_it_overtook(slack, open_to_members):
    thread = await slack.ask(f"@coder {script(['say', 'Busy'], ['gate', 'never'])}", "Busy")
    slack.fake.fail("users.info", ("ratelimited", 2))
    await slack.say(f"@coder {script(['gate', 'never'])}", thread, by="bob")
    await slack.say("!stop", thread)
    await slack.ask("@coder afterwards", "echo: afterwards", thread)
    ended = sorted(open_to_members.logged("turn ended"), key=lambda line: line["turn"])
    assert [line["state"] for line in ended[:2]] == ["cancelled", "cancelled"]
    assert not any("Nothing is running" in text for text in slack.texts(thread))


async def test_access_is_checked_again_after_a_turn_has_waited(matrix, new_bridge):
    """Leaving the room is no change of the configuration, so nothing but the check after the wait can notice it."""
    bridge = await new_bridge(matrix, agents={"a": {}, "b": {}}, limits={"maxRunningAgents": 1}).start()
    await matrix.ask(f"@a {script(['say', 'Busy'], ['gate', 'go'])}", "Busy", by="bob")
    direct = await matrix.direct_room()
    await matrix.until_membership(direct, "join")
    await matrix.say("@b too late", room=direct)
    await matrix.reply(None, "Waiting for another agent", direct)
    await matrix.leave("ana")
    await matrix.say("!status", room=direct)
    await matrix.reply(None, "has a turn waiting", direct)
    bridge.open_gate("go")
    await matrix.reply(None, "no longer available to the sender", direct)
    assert not bridge.events("prompt", agent="b")
