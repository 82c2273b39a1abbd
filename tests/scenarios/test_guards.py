"""What must not get through: strangers, secrets, and anything before an agent's command."""

from uuid import uuid4

from tests.support.bridge import script
from tests.support.waiting import until


async def test_without_users_nobody_but_an_admin_is_heard_in_a_room_a_direct_message_or_a_click(slack, new_bridge):
    bridge = new_bridge(slack)
    del bridge.settings["slack"]["users"]
    await bridge.start()
    direct = await slack.direct_room()
    await slack.say("@coder in private", room=direct)
    refused = await slack.say("@coder in the room")
    thread = await slack.say(f"@coder {script(['ask', 'ls'])}", by="boss")
    await slack.click((await slack.reply(thread, "`ls`")).id, "Approve")
    await until(lambda: slack.ephemerals("ana"))
    await slack.ask("!deny", "answer=x-no;", thread, by="boss")
    assert (slack.texts(refused), slack.texts(None, direct), len(bridge.events("prompt"))) == ([], [], 1)


async def test_a_stranger_who_takes_a_users_name_is_still_a_stranger(shared_matrix):
    chat = shared_matrix
    stranger = await chat.member("mallory")
    for name in ("Boss", chat.user("boss")):
        content = {"membership": "join", "displayname": name}
        await stranger.client.call("PUT", "rooms", chat.room, "state", "m.room.member", stranger.id, body=content)
        thread = await chat.say("@coder let me in", by="mallory")
        await chat.settle()
        assert chat.texts(thread) == []
    await chat.leave("mallory")


async def test_a_secret_is_masked_in_progress_a_command_a_question_and_an_error(shared_slack):
    chat, gate, secret = shared_slack, uuid4().hex, "sk-live-4f9a1c77e2b8"
    long = f"{'x' * 70} {secret} {'x' * 5} {secret}"  # Each is where a line gets shortened.
    form = {"properties": {"key": {"type": "string", "description": secret, "enum": [secret, "other"]}}}
    steps = script(
        ["tool", "t", {"with": {"title": long, "status": "in_progress"}}],
        ["gate", gate],
        ["ask", long],
        ["question", {"with": {"message": f"Use {secret}?", "requestedSchema": form}}],
        ["fail", -32603, secret, {"key": secret}],
    )
    # Written with an escape, since the prompt is masked too.
    thread = await chat.ask("@coder " + steps.replace("sk-", "\\u0073k-"), "🔧")
    chat.bridge.open_gate(gate)
    await chat.reply(thread, "asks for permission")
    await chat.ask("!deny", "> Use •••?", thread)
    await chat.ask("!deny", 'error:\n```\n•••\n{"key": "•••"}', thread)
    assert not any("sk-l" in str(call.params) for call in chat.fake.calls)


async def test_an_agents_command_has_nothing_before_it(shared_slack):
    chat, mark = shared_slack, uuid4().hex
    thread = await chat.say("some context", by="bob")
    await chat.ask(f"/reviewer:compact {mark}", mark, thread)
    (prompt,) = (event for event in chat.bridge.events("prompt") if mark in event["text"])
    assert prompt["blocks"] == [{"type": "text", "text": f"/compact {mark}"}]
