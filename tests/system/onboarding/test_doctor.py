from tests.onboarding.machine import doctor
from tests.support.bridge import script
from tests.support.matrix import PASSWORD, MatrixTeam
from tests.support.matrix_person import EncryptingPerson
from tests.support.waiting import until


async def devices(team):
    return (await team.synapse.admin("GET", f"v2/users/{team.bot_id}/devices"))["total"]


async def test_a_step_that_hangs_is_given_up(slack, new_bridge):
    slack.fake.fail("auth.test", "hang")
    done = await doctor(
        new_bridge(slack, agents={"mute": {"command": "sh", "args": ["-c", "cat >/dev/null"]}}), "--timeout", "0.5"
    )
    assert done.status == 1
    assert "The bot token: no answer in 0.5 s" in done.text and "The handshake: no answer in 0.5 s" in done.text


async def test_live_on_slack_posts_edits_and_deletes_and_opens_no_socket(slack, new_bridge):
    slack.fake.fail("conversations.history", ("ratelimited", 0))
    done = await doctor(new_bridge(slack), "--live", "dev")

    assert done.status == 0 and "threads will be slow" in done.text, done.text
    (message,) = slack.channel().messages.values()
    assert message.deleted and len(message.versions) == 6 and len(message.versions[1].blocks[0]["text"]) > 9000
    assert done.text.count("Slack takes") == 4 and not slack.channel().statuses
    assert len(slack.fake.sockets._tickets) == 1 and not slack.fake.refusals


async def test_matrix_before_the_first_start_and_beside_the_bridge(synapse, cleanup, new_bridge):
    team = MatrixTeam(synapse)
    cleanup.push_async_callback(team.close)
    await team.open(encrypted=True)
    bridge = new_bridge(team, agents={"coder": {"afterStop": ["touch", "stopped"]}}, stateDir="home/state")
    del bridge.settings["matrix"]["accessToken"]
    bridge.settings["matrix"]["password"] = PASSWORD
    done = await doctor(bridge)
    assert done.status == 0 and "has invited it" in done.text and "no encryption keys yet" in done.text, done.text
    (bridge.folder / "work/stopped").unlink()

    await bridge.start()
    await team.until_membership(team.room, "join")
    thread = await team.say("@coder " + script(["gate", "go"], ["say", "still here"]))
    await bridge.event("gate")
    done = await doctor(bridge, "--live", team.alias)
    assert done.status == 0 and "which is cross-signed" in done.text and "which is encrypted" in done.text, done.text
    assert not (bridge.folder / "work/stopped").exists()
    bridge.open_gate("go")
    await team.reply(thread, "still here")
    await team.ask("@coder again", "echo: again", thread)

    assert await devices(team) == 2  # The one from its registration, and the bridge's.
    sent = [event for event in team.ana.wire.values() if event["sender"] == team.bot_id and "state_key" not in event]
    assert {event["type"] for event in sent} == {"m.room.encrypted", "m.room.redaction"}
    assert sum(event["type"] == "m.room.redaction" for event in sent) == 2


async def test_matrix_rooms_and_keys_that_would_not_work(matrix, new_bridge, cleanup):
    element = EncryptingPerson(matrix.url, matrix.bot, lambda: None)
    cleanup.push_async_callback(element.client.client_session.close)
    await element.publish_keys()
    closed = await matrix.new_room(invite=False, preset="private_chat")
    of_eve = await (await matrix.person("eve")).create_room(preset="private_chat", invite=[matrix.bot_id])
    muted = await matrix.ana.create_room(preset="public_chat", power_level_content_override={"events_default": 50})
    await element.call("POST", "join", muted, body={})
    await matrix.new_room(invite=False, room_alias_name=(public := f"open-{matrix.alias[1:-10]}"))
    bridge = new_bridge(matrix)
    rooms = [matrix.alias, f"#{public}:localhost", closed, of_eve, muted, "#nowhere:localhost"]
    bridge.settings["matrix"] |= {"rooms": {"dev": rooms}, "admins": [matrix.user("ana"), "@anna:localhost"]}
    done = await doctor(bridge, "--live", matrix.alias)

    assert done.status == 1 and done.text.endswith("5 failed.\n"), done.text
    for text in ("keys that are not in", "anyone may", "is not invited", "will decline", "may not post", "was deleted"):
        assert text in done.of["Matrix"]
    assert done.text.count("The server knows no") == 1 and "knows no @anna:localhost" in done.text
    (shown,) = await until(lambda: [shown for shown in matrix.ana.shown.values() if len(shown.versions) == 2])
    assert (await matrix.ana.client.call("GET", "rooms", matrix.room, "event", shown.id))["content"] == {}


async def test_a_login_that_cannot_be_kept_leaves_no_device(matrix, new_bridge):
    """The state folder lies outside the home and does not exist yet, so it may be meant for another account."""
    bridge = new_bridge(matrix)
    bridge.settings["matrix"] |= {"accessToken": "syt_revoked", "password": PASSWORD}
    done = await doctor(bridge)
    assert done.status == 0 and "The password is used in its place" in done.text, done.text
    assert await devices(matrix) == 1 and not (bridge.folder / "state").exists()
