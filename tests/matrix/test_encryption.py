"""Encrypted rooms, between the real program and nio's own encryption, on a real Synapse."""

import signal
from uuid import uuid4

from tests.support.bridge import script
from tests.support.matrix import ENCRYPTION
from tests.support.matrix_proxy import proxied
from tests.support.waiting import until

UNREADABLE = "could not decrypt"


def sent_by_bot(team, room=None):
    place = (team.bot_id, room or team.room)
    return [e for e in team.ana.wire.values() if (e["sender"], e["room_id"]) == place and "state_key" not in e]


def prompts(bridge):
    return [event["message"] for event in bridge.events("prompt")]


def text(body):
    return {"msgtype": "m.text", "body": body}


async def test_replies_grow_split_and_follow_the_members_and_only_what_is_encrypted_counts(encrypted, new_bridge):
    team, ana = encrypted, encrypted.ana
    bridge = await new_bridge(team).start()
    plain = await ana.send_as_is(team.room, text("@coder in plain text"))
    sealed = await ana.encrypt(team.room, text("@coder once"))
    first, replayed = [await ana.send_as_is(team.room, sealed, "m.room.encrypted") for _ in range(2)]
    await team.ask("@coder half a character: \ud83d", "echo: half a character")

    thread = await team.ask(f"@coder {script(['stream', 5, 12])}", "w4")
    assert len(team.replies(thread)[0].versions) > 1
    assert (team.texts(plain), team.texts(first), team.texts(replayed)) == ([], ["echo: once"], [])

    steps = script(["say", "x"], ["sleep", 0.1], ["say", "漢字 ", 9000], ["say", "END"])
    long = await team.ask(f"@coder {steps}", "END")
    assert "".join(team.texts(long)).count("漢字") == 9000

    await team.reply(await team.attach("@coder read this", "notes.txt", b"in confidence"), "echo: read this")
    assert [path.read_bytes() for path in bridge.folder.rglob("*notes*.txt")] == [b"in confidence"]

    bob = await team.member("bob")
    await team.ask("@coder for the newcomer", "echo: for the newcomer", by="bob")
    assert "echo: for the newcomer" in await team.last_words(bob, team.room)
    shared_with_bob = sent_by_bot(team)[-1]["content"]["session_id"]
    await bob.call("POST", "rooms", team.room, "leave", body={})
    await team.ask("@coder without him", "echo: without him")
    assert sent_by_bot(team)[-1]["content"]["session_id"] != shared_with_bob

    direct = await team.direct_room()
    await team.say("hello in private", room=direct)
    own = await team.reply(None, "echo: hello in private", direct)
    await team.ask("and that?", "echo: and that?", own.id, room=direct)
    assert "echo: hello in private" in bridge.events("prompt", message="and that?")[0]["text"]

    assert {event["type"] for room in (team.room, direct) for event in sent_by_bot(team, room)} == {"m.room.encrypted"}
    assert {path.stat().st_mode & 0o077 for path in (bridge.folder / "state/matrix").iterdir()} == {0}


async def test_downtime_late_keys_and_a_kill_leave_each_message_answered_once(encrypted, new_bridge):
    team, ana = encrypted, encrypted.ana
    unbound = await team.new_room()
    bridge = await new_bridge(team).start()
    alert = await team.say("the disk is full", room=unbound)
    new = {"m.new_content": text("the log disk is full"), "m.relates_to": {"rel_type": "m.replace", "event_id": alert}}
    await team.say("* the log disk is full", room=unbound, **new)
    await team.say("since noon", alert, room=unbound)

    ana.held_keys = []
    late = await team.say("@coder late one")
    await team.say("@coder late two", late)
    await team.delete(await team.say("@coder taken back"))
    keys, ana.held_keys = ana.held_keys, None
    await team.settle()  # Others are not held up.
    await bridge.stop(signal.SIGKILL)

    bob = await team.member("bob")
    missed = await team.say("@coder in the gap", by="bob")
    for _ in range(51):
        await bob.send_as_is(team.room, {}, "org.example.noise")
    for _ in range(100):  # A whole page of them comes before the late key.
        await ana.call(
            "PUT", "sendToDevice", "org.example.noise", uuid4().hex, body={"messages": {team.bot_id: {"*": {"n": 1}}}}
        )
    for key in keys:
        await ana.send_keys(key)
    bridge.settings["matrix"]["rooms"]["dev"] = [team.room, unbound]
    await bridge.start()
    await team.reply(missed, "echo: in the gap")
    await team.reply(late, "echo: late two")
    assert team.texts(late) == ["echo: late one", "echo: late two"]

    await team.ask("@coder why?", "echo: why?", alert, room=unbound)
    context = bridge.events("prompt", message="why?")[0]["text"]
    assert "the log disk is full" in context
    assert "since noon" in context

    ana.held_keys = []
    ana.discard_key(team.room)
    never = await team.say("@coder never")
    session = ana.olm.outbound_group_sessions[team.room].id
    withheld = {"code": "m.unverified", "room_id": team.room, "session_id": session}
    await ana.call(
        "PUT", "sendToDevice", "m.room_key.withheld", uuid4().hex, body={"messages": {team.bot_id: {"*": withheld}}}
    )
    await team.reply(never, UNREADABLE)
    for key in ana.held_keys:
        await ana.send_keys(key)
    await team.settle()
    assert len(team.texts(never)) == 1
    assert [prompts(bridge).count(said) for said in ("late one", "in the gap", "taken back", "never")] == [1, 1, 0, 0]
    assert not bridge.logged("a device's key message")


async def test_nothing_goes_out_plain_unreadable_or_twice_when_requests_fail(encrypted, new_bridge, cleanup):
    team = encrypted
    proxy = await cleanup.enter_async_context(proxied(team))
    room = await team.new_room(encrypted=False)
    bridge = new_bridge(team)
    bridge.settings["matrix"]["rooms"]["dev"] = [team.room, room]
    await bridge.start()
    thread = await team.say(f"@coder {script(['gate', 'go'], ['say', 'word ', 5500], ['say', 'END'])}", room=room)
    await bridge.event("gate")

    proxy.rules = {"/sync": "error"}
    proxy.drop_connections()
    await until(lambda: proxy.spoiled)
    await team.ana.call("PUT", "rooms", room, "state", ENCRYPTION["type"], "", body=ENCRYPTION["content"])
    bridge.open_gate("go")
    await until(lambda: bridge.logged("a message is delayed"))

    for words, how in (("/keys/claim", "hang"), ("/sendToDevice", "error"), ("/send/", "mute")):
        assert not team.texts(thread, room)
        proxy.rules = {words: how}
        proxy.drop_connections()
        await until(lambda words=words: words in proxy.spoiled)
    await bridge.stop(signal.SIGKILL)
    proxy.rules = {}
    await bridge.start()
    await team.reply(thread, "END", room)
    await team.ask("@coder and now?", "echo: and now?", thread, room=room)
    assert "".join(team.texts(thread, room)).count("word") == 5500
    assert {event["type"] for event in sent_by_bot(team, room)} == {"m.room.encrypted"}
