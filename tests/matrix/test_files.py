"""Files, reactions and single messages, between the adapter alone and a real Synapse."""

import asyncio

import pytest

from sidekicks_bridge.chat.events import Reaction, Thread
from sidekicks_bridge.chat.outgoing import Content, Upload
from sidekicks_bridge.chat.port import TooLarge
from sidekicks_matrix.adapter import MatrixAdapter
from sidekicks_matrix.settings import MatrixSettings
from tests.support.adapter_host import AdapterHost
from tests.support.matrix import MatrixTeam
from tests.support.waiting import until

DATA = bytes(range(256)) * 500


@pytest.fixture(params=[False, True], ids=["plain", "encrypted"])
async def connected(request, synapse, cleanup, tmp_path):
    team = MatrixTeam(synapse)
    team.appservice = False  # Its tasks cannot outlast the task of a fixture.
    host = AdapterHost(team, tmp_path)
    cleanup.push_async_callback(team.close)
    await team.open(encrypted=request.param)
    adapter = MatrixAdapter(MatrixSettings.model_validate(team.settings()), host)
    async with adapter.connect():
        listening = asyncio.create_task(adapter.listen())
        yield team, adapter, host
        listening.cancel()
        await asyncio.gather(listening, return_exceptions=True)


async def test_files_go_both_ways_reactions_arrive_and_edits_ping_nobody(connected):
    team, adapter, host = connected
    root = await team.attach("look", "é.png", DATA, mime="image/png")
    thread = Thread("matrix", team.room, root)
    (message,) = await until(lambda: host.events)
    (file,) = message.files
    assert (message.text, file.name, file.mime, file.size) == ("look", "é.png", "image/png", len(DATA))
    assert await adapter.download(file, len(DATA)) == DATA
    with pytest.raises(TooLarge):
        await adapter.download(file, len(DATA) - 1)
    assert (await adapter.message(team.room, root)).files == (await adapter.history(thread, 5))[0].files == (file,)
    assert [await adapter.message(team.room, unknown) for unknown in ("$unknown", "..")] == [None, None]

    files = [("a b&é.txt", DATA), ("empty.txt", b"")]
    for name, data in files:
        (host.folder / name).write_bytes(data)
        content = Content(file=Upload(name, "text/plain", str(host.folder / name)))
        assert await adapter.send(thread, content, name) == await adapter.send(thread, content, name)

    people = (team.ana.id, team.user("bob"))
    request = await adapter.send(thread, Content("May I?", notify=people), "request")
    await adapter.edit(thread, request, Content("Allowed", notify=people), "edit")
    await team.reply(root, "Allowed")
    assert await team.uploads(root) == files
    assert len(team.replies(root)) == 1
    if team.encrypted:
        assert all("url" not in shown.content for shown in team.ana.shown.values())
    else:  # The server cannot see who an encrypted message mentions.
        pings = await team.ana.client.call("GET", "notifications", query={"only": "highlight"})
        assert [ping["event"]["event_id"] for ping in pings["notifications"]] == [request]

    await team.react(request, "🎉", sealed=True)
    yes, no = await team.react(request, "👍🏽"), await team.react(request, "❌", sealed=True)
    await until(lambda: any(getattr(event, "revision", None) == no for event in host.events))
    heard = [(yes, True, team.encrypted), (no, False, team.encrypted)]
    assert host.events[1:] == [Reaction(team.room, request, team.ana.id, "Ana", *one) for one in heard]
