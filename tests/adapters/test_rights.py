"""What both adapters say about a room: who may enter it, and whether the bot may post there."""

import pytest

from sidekicks_bridge.chat.events import Thread
from sidekicks_bridge.chat.outgoing import Content, Upload
from sidekicks_bridge.chat.port import Forbidden, Unavailable
from sidekicks_bridge.chat.retry import with_retries
from tests.support.adapter_host import AdapterHost
from tests.support.faults import faults_for


async def test_only_a_room_that_is_open_to_all_is_public(team, tmp_path):
    rooms = [await team.new_room(), await team.private_room(), await team.direct_room()]
    await team.say("hello", by="bob", room=rooms[1])
    async with AdapterHost(team, tmp_path).running() as adapter:
        assert [await adapter.is_public(room) for room in rooms] == [True, False, False]


async def test_a_lost_right_to_post_is_told_apart_from_an_outage(team, tmp_path, cleanup):
    faults = await faults_for(team, cleanup)
    (tmp_path / "a.txt").write_text("bytes")
    file = Content(file=Upload("a.txt", "text/plain", str(tmp_path / "a.txt")))
    async with AdapterHost(team, tmp_path).running() as adapter:
        thread = Thread(team.platform, team.room, await team.say("root"))
        sent = await adapter.send(thread, Content("first"), "first")
        faults.fail("upload", "error")
        with pytest.raises(Unavailable, match="500"):
            await adapter.send(thread, file, "file")
        for take, give in ((team.forbid_posting, team.allow_posting), (team.remove_bot, team.add_bot)):
            await take()
            for content in (Content("text"), file):
                with pytest.raises(Forbidden):
                    await adapter.send(thread, content, "refused")
            with pytest.raises(Forbidden):
                await adapter.edit(thread, sent, Content("changed"), "edit")
            await give()
            await team.until_membership(team.room, "join")
            key = take.__name__
            await with_retries(lambda key=key: adapter.send(thread, Content(key), key), despite=Forbidden)
            await team.reply(thread.root, key)
