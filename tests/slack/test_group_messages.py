"""Direct messages with several people, and an app that lacks their scopes."""

from tests.onboarding.machine import doctor
from tests.support.bridge import script

GROUP_SCOPES = {"mpim:history", "mpim:read"}


async def test_a_group_needs_a_mention_is_a_room_of_its_own_and_reaches_what_all_in_it_may_read(slack, new_bridge):
    slack.fake.retries = False
    bridge = new_bridge(slack, agents={"coder": {}, "payroll": {}}, invited=["coder"])
    private = await slack.private_room()
    bridge.sidekicks["channels"].append({"name": "hr", "agents": ["payroll"]})
    bridge.settings["slack"]["rooms"]["hr"] = private
    await slack.leave("bob")  # The channel is public, so it is still open to him.
    await bridge.start()
    group, with_guest = await slack.group_room("ana", "bob"), await slack.group_room("ana", "guest")

    chatter = await slack.say("lunch?", room=group)
    thread = await slack.ask(f"@coder {script(['shell', 'echo home=$HOME'], ['ask', 'ls'])}", "`!deny`", room=group)
    card = await slack.reply(thread, "`!deny`", group)
    assert card.notified == [slack.user("ana")]
    await slack.click(card.id, "Approve")
    await slack.reply(thread, "answer=x-yes;", group)
    await slack.ask("and then?", "echo: and then?", thread, room=group)
    assert (slack.texts(chatter, group), slack.texts(None, group)) == ([], [])
    await slack.edit(chatter, "@coder lunch?")
    await slack.reply(chatter, "echo: lunch?", group)

    direct = await slack.direct_room()
    await slack.say("@coder alone", room=direct)
    await slack.reply(None, "echo: alone", direct)
    await slack.ask("@coder in the channel", "echo: in the channel")
    assert len({event["pid"] for event in bridge.events("prompt")}) == 3

    await slack.ask("@payroll salaries", "not invited here", room=group)
    await slack.ask("@coder hello", "not invited here", room=with_guest)
    await slack.say("joining", by="bob", room=private)
    await bridge.stop()
    missed = await slack.say("@payroll salaries", room=group)
    await bridge.start()
    await slack.reply(missed, "echo: salaries", group)

    unknown = await slack.group_room("ana", "boss")
    slack.fake.fail("conversations.members", "missing_scope")
    await slack.ask("@coder hello", "not invited here", room=unknown)
    assert slack.fake.refusals == []


async def test_an_app_without_the_group_scopes_works_and_doctor_says_what_it_lacks(slack, new_bridge):
    slack.fake.scopes -= GROUP_SCOPES
    slack.fake.subscriptions.remove("message.mpim")
    slack.fake.retries = False
    bridge = await new_bridge(slack).start()
    slack.fake.down = True
    missed = await slack.say("@coder missed")
    slack.fake.down = False
    await slack.reply(missed, "echo: missed")
    await bridge.stop()
    assert slack.fake.refusals == []

    slack.fake.refused_blocks.add("plan")
    slack.fake.faults["assistant.threads.setStatus"].append("not_allowed_token_type")
    done = await doctor(bridge, "--live", "dev")
    said = " ".join(done.text.split())
    assert done.status == 0, done.text
    assert "With mpim:history and mpim:read, it would also answer in direct messages with several people" in said
    for words in (
        "message.mpim",
        "not take the status line",
        "Plans are shown as lists",
        "takes code",
        "takes a question",
    ):
        assert words in said
