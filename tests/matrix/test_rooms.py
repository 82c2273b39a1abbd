"""Upgraded rooms, and rooms that cannot be read for now, on a real Synapse."""

import signal

from tests.support.matrix_proxy import proxied
from tests.support.waiting import until


async def upgrade(team, room):
    answer = await team.ana.client.call("POST", "rooms", room, "upgrade", body={"new_version": "12"})
    return answer["replacement_room"]


async def test_upgrades_are_followed_and_a_gap_that_fails_holds_up_nothing_and_is_read_later(
    matrix, new_bridge, cleanup
):
    proxy = await cleanup.enter_async_context(proxied(matrix))
    busy, direct = await matrix.new_room(), await matrix.direct_room()
    bridge = new_bridge(matrix)
    bridge.settings["matrix"]["rooms"]["dev"] = [matrix.room, busy]
    await bridge.start()

    direct = await upgrade(matrix, direct)
    fix = (await until(lambda: bridge.logged("a room was upgraded"), lambda: bridge.log))[0]["fix"]
    assert matrix.ana.id in fix
    await matrix.ana.client.call("POST", "rooms", direct, "invite", body={"user_id": matrix.bot_id})
    await matrix.say("still in private", room=direct)
    await matrix.reply(None, "echo: still in private", direct)
    await bridge.stop()

    matrix.room = await upgrade(matrix, matrix.room)
    moved = await matrix.say("@coder in the replacement")
    missed = await matrix.say("@coder in the gap", room=busy)
    for _ in range(50):
        await matrix.ana.send(busy, {}, "org.example.noise")
    proxy.rules = {f"{busy[1:]}/messages": "error"}
    await bridge.start()
    await matrix.reply(moved, "echo: in the replacement")
    await matrix.ask("@coder after the gap", "echo: after the gap", room=busy)
    assert bridge.logged("messages that were missed cannot be read for now")
    assert matrix.texts(missed, busy) == []

    proxy.rules = {}
    await bridge.restart(signal.SIGKILL)
    await matrix.reply(missed, "echo: in the gap", busy)
    await matrix.ask("@coder still bound", "echo: still bound")
    await matrix.say("and still private", room=direct)
    await matrix.reply(None, "echo: and still private", direct)
