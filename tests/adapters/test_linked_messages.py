"""A link to a message brings that message along, if its sender may read it."""

from uuid import uuid4

import pytest

from sidekicks_matrix.links import MESSAGE_LINK, target_of


async def prompt_for(chat, text, **where):
    mark = uuid4().hex
    await chat.ask(f"@coder {mark} {text}", mark, **where)
    (prompt,) = (event["text"] for event in chat.bridge.events("prompt") if mark in event["text"])
    return prompt


async def joined(chat, room):
    await chat.until_membership(room, "join")
    return room


async def test_a_linked_message_is_quoted_with_its_file_and_addresses_nobody(chat):
    linked = await chat.attach("see the log, `@x`\nline two", "crash.log", b"boom", await chat.say("root"), by="bob")
    alert = await chat.say("@reviewer the disk is full", by="eve")
    prompt = await prompt_for(chat, f"why? {chat.link(linked)} and {chat.link(alert)}.")
    assert "from Bob (" in prompt
    assert "> see the log, `@x`\n> line two" in prompt
    assert "> @reviewer the disk is full" in prompt
    assert "crash.log: saved as" in prompt


async def test_a_linked_reply_of_an_agent_is_quoted_whole(chat):
    thread = await chat.ask(f"@coder {'word ' * 80}last", "last")
    assert "word last" in await prompt_for(chat, chat.link(chat.replies(thread)[0].id))


async def test_a_public_room_is_quoted_but_another_private_one_is_not(chat):
    public, private = await joined(chat, await chat.new_room()), await joined(chat, await chat.private_room())
    direct = await joined(chat, await chat.direct_room())
    links = [
        chat.link(await chat.say("for everyone", room=public), public),
        chat.link(await chat.say("the secret", room=private), private),
        chat.link(await chat.say("!help the secret", room=direct), direct),
    ]
    prompt = await prompt_for(chat, " ".join(links))
    assert "> for everyone" in prompt
    assert "secret" not in prompt
    assert prompt.count("is not available here") == 2


async def test_matrix_history_that_the_sender_cannot_read_is_not_quoted(matrix, new_bridge):
    bridge = matrix.bridge = await new_bridge(matrix).start()
    state = ("rooms", matrix.room, "state", "m.room.history_visibility", "")
    await matrix.ana.client.call("PUT", *state, body={"history_visibility": "joined"})
    hidden = await matrix.say("before bob came")
    other = await joined(matrix, await matrix.new_room())
    links = f"{matrix.link(hidden)} {matrix.link(await matrix.say('without bob', room=other), other)}"
    assert (await prompt_for(matrix, links, by="bob")).count("is not available here") == 2
    await matrix.ana.client.call("PUT", *state, body={"history_visibility": "shared"})
    await bridge.restart()
    assert "before bob came" not in await prompt_for(matrix, links, by="bob")
    assert "> before bob came" in await prompt_for(matrix, links)


async def test_a_slack_guest_gets_no_channel_that_they_are_not_in(slack, new_bridge):
    slack.bridge = new_bridge(slack)
    slack.bridge.settings["slack"]["users"].append(slack.user("guest"))
    await slack.bridge.start()
    other = await slack.new_room()
    link = slack.link(await slack.say("for members", room=other), other)
    assert "for members" not in await prompt_for(slack, link, by="guest")
    assert other not in [call.params["channel"] for call in slack.fake.called("conversations.replies")]
    assert "> for members" in await prompt_for(slack, link, by="bob")


async def test_slacks_preview_stands_in_for_a_message_that_the_bot_cannot_fetch(shared_slack):
    chat, mark = shared_slack, uuid4().hex
    other = await chat.new_room(invite=False)
    linked = await chat.say("elsewhere", room=other)
    link = chat.link(linked, other)
    thread = await chat.say(f"@coder {mark} {link}")
    shown = {"channel_id": other, "ts": linked, "author_name": "Ana", "text": "elsewhere"}
    await chat.unfurl(thread, is_msg_unfurl=True, from_url=link, **shown)
    await chat.reply(thread, "> elsewhere")


@pytest.mark.parametrize(
    ("text", "room"),
    [
        ("(https://matrix.to/#/%21r%3Ax.org/%24e-1?via=x.org)", "!r:x.org"),
        ("https://chat.x.org/app/#/room/#dev:x.org/$e-1.", "#dev:x.org"),
        ("matrix:roomid/r:x.org/e/e-1?via=x.org", "!r:x.org"),
    ],
)
def test_each_form_of_a_matrix_link_is_read(text, room):
    assert target_of(MESSAGE_LINK.search(text)) == (room, "$e-1")
