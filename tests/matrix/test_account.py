"""Signing in, rooms and what is particular to Matrix, on a real Synapse."""

from tests.support.bridge import script
from tests.support.matrix import PASSWORD
from tests.support.waiting import until


async def test_a_password_is_used_once_and_the_device_is_kept(matrix, new_bridge):
    bridge = new_bridge(matrix, env={"PASSWORD": PASSWORD})
    del bridge.settings["matrix"]["accessToken"]
    bridge.settings["matrix"] |= {"password": "${PASSWORD}", "rooms": {"dev": [matrix.room]}}
    await bridge.start()
    await matrix.settle()
    bridge.env["PASSWORD"] = "no longer right"
    await bridge.restart()
    await matrix.settle()
    devices = await matrix.synapse.admin("GET", f"v2/users/{matrix.bot_id}/devices")
    assert [device["display_name"] for device in devices["devices"]].count("Sidekicks Bridge") == 1


async def test_wrong_credentials_fail_at_start_with_the_key_to_mend(matrix, new_bridge):
    bridge = new_bridge(matrix)
    good = bridge.settings["matrix"]
    for wrong, words in (
        ({"accessToken": "syt_wrong_token"}, "matrix.accessToken"),
        ({"accessToken": "syt_wrong_token", "password": "wrong password"}, "matrix.password"),
        ({"user": "@someone:localhost"}, "but matrix.user is @someone:localhost"),
    ):
        bridge.settings["matrix"] = good | wrong
        bridge.launch()
        assert await bridge.exited() == 1
        assert words in bridge.log
        assert "wrong" not in bridge.log


async def test_invitations_count_only_from_users_and_a_room_bound_early_works_from_its_own_on(matrix, new_bridge):
    eve = await matrix.person("eve")
    before = await eve.create_room(is_direct=True, invite=[matrix.bot_id])
    bridge = new_bridge(matrix)
    alias = matrix.alias.replace("#dev", "#later")
    bridge.settings["matrix"]["rooms"]["dev"] = [alias, matrix.alias]
    await bridge.start()
    after = await eve.create_room(is_direct=True, invite=[matrix.bot_id])
    welcome = await matrix.new_room()
    for room in (before, after):
        await matrix.until_membership(room, "leave", by="eve")
    await matrix.until_membership(welcome, "join")

    assert bridge.logged("a room cannot be found")[0]["room"] == alias
    room = await matrix.new_room(invite=False, room_alias_name=alias[1:].partition(":")[0])
    old = await matrix.say("@coder before the invitation", room=room)
    await matrix.ana.client.call("POST", "rooms", room, "invite", body={"user_id": matrix.bot_id})
    await matrix.ask("@coder after it", "echo: after it", room=room)
    assert matrix.texts(old, room) == []


async def test_a_plain_reply_to_the_bot_continues_that_session(shared_matrix):
    chat = shared_matrix
    thread = await chat.ask("@reviewer a first look", "echo: a first look")
    relation = {"m.relates_to": {"m.in_reply_to": {"event_id": chat.replies(thread)[0].id}}}
    await chat.say("a plain reply", by="bob", **relation)
    assert (await chat.reply(thread, "echo: a plain reply")).author == "reviewer"
    first, second = (chat.bridge.events("prompt", message=text)[0] for text in ("a first look", "a plain reply"))
    assert first["session"] == second["session"]


async def test_a_reply_to_an_old_request_does_not_approve_a_new_one(shared_matrix):
    chat = shared_matrix
    thread = await chat.ask(f"@coder {script(['ask', 'old'], ['ask', 'new'])}", "`old`")
    await chat.ask("!deny", "`new`", thread)
    await chat.say("!approve", **{"m.relates_to": {"m.in_reply_to": {"event_id": chat.replies(thread)[0].id}}})
    await chat.reply(thread, "No such request")
    await chat.ask("!stop", "Stopped", thread)


async def test_the_bot_is_typing_while_a_turn_runs(shared_matrix):
    chat = shared_matrix
    room = await chat.direct_room()
    await chat.say(f"@coder {script(['gate', 'typing'])}", room=room)
    await until(lambda: chat.ana.typing.get(room) == [chat.bot_id])
    chat.bridge.open_gate("typing")
    await until(lambda: chat.ana.typing[room] == [], limit=20)  # Left alone, the notice would last 30 s.


async def test_a_direct_message_reaches_no_agent_of_rooms_that_the_sender_is_not_in(shared_matrix):
    chat = shared_matrix
    bob = await chat.member("bob")
    room = await bob.create_room(is_direct=True, invite=[chat.bot_id])
    await chat.leave("bob")
    await bob.say(room, "@coder hello")
    assert "not invited here" in await chat.last_words(bob, room)
