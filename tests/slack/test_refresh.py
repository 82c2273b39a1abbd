"""Slack replaces each socket every few hours."""

from tests.support.waiting import until


async def started_with_80_direct_messages(slack, new_bridge):
    slack.fake.retries = False
    slack.fake.page_size = 100
    rooms = [await slack.direct_room() for _ in range(80)]
    bridge = await new_bridge(slack).start()
    await until(lambda: len(slack.fake.called("conversations.history")) == 81)
    await slack.settle()
    return bridge, rooms


async def test_after_a_warning_the_new_socket_opens_first_and_nothing_is_read_again(slack, new_bridge):
    bridge, rooms = await started_with_80_direct_messages(slack, new_bridge)
    (old,) = slack.fake.sockets.open
    slack.fake.disconnect("warning")
    await slack.say("meanwhile", room=rooms[0])
    await until(lambda: slack.fake.connections == 2)
    for room in rooms[1:3]:  # One goes to each socket.
        await slack.say("on either", room=room)
        await slack.reply(None, "echo: on either", room)
    await old.send_json({"type": "disconnect", "reason": "refresh_requested"})
    await old.close()
    await slack.reply(None, "echo: meanwhile", rooms[0])
    await slack.settle()
    calls = [len(slack.fake.called(method)) for method in ("conversations.history", "apps.connections.open")]
    assert (calls, slack.fake.connections) == ([81, 2], 1)
    assert not bridge.logged("the Slack app has another")


async def test_without_a_warning_nothing_is_lost_and_no_message_waits_for_the_reading(slack, new_bridge):
    _, rooms = await started_with_80_direct_messages(slack, new_bridge)
    slack.fake.fail("apps.connections.open", 500)
    slack.fake.fail("conversations.history", ("ratelimited", 6))
    slack.fake.disconnect("refresh_requested")
    await until(lambda: not slack.fake.connections)
    await slack.say("in the gap", room=rooms[0])
    await until(lambda: len(slack.fake.called("conversations.history")) == 82)
    await slack.say("live", room=rooms[1])
    await slack.reply(None, "echo: live", rooms[1])
    assert len(slack.fake.called("conversations.history")) == 82
    await slack.reply(None, "echo: in the gap", rooms[0])
