"""The disk of the state folder fills up under the real program."""

import asyncio
import signal

import pytest

from sidekicks_bridge.store.space import RESERVE, has_room_for
from tests.support.bridge import script
from tests.support.matrix import MatrixTeam
from tests.support.slack import SlackTeam
from tests.support.small_disk import small_disk
from tests.support.waiting import alive, until

PAUSED = "the bridge is paused"


@pytest.fixture
def disk(tmp_path):
    with small_disk(tmp_path / "state", megabytes=16) as disk:
        yield disk


async def keep_full_until_paused(disk, team, bridge):
    """A bridge that finds the disk full empties its journal, and goes on in that room until people have used it up."""
    for _ in range(200):
        disk.fill()
        if bridge.logged(PAUSED):
            return
        await team.say("chatter " * 400)
        await asyncio.sleep(0.15)
    raise AssertionError(bridge.log)


@pytest.fixture(params=["slack", "encrypted"])
async def team(request, synapse, cleanup):
    team = MatrixTeam(synapse) if request.param == "encrypted" else SlackTeam()
    cleanup.push_async_callback(team.close)
    return await (team.open(encrypted=True) if request.param == "encrypted" else team.open())


async def test_a_full_disk_pauses_the_bridge_and_its_clocks_and_then_all_goes_on(disk, team, new_bridge):
    bridge = await new_bridge(team, turnSilence="4s", approvalTimeout="4s").start()
    thread = await team.ask(f"@coder {script(['say', 'Half'], ['gate', 'go'], ['say', ' and all'])}", "Half")
    disk.fill()
    if team.platform == "matrix":
        team.ana.discard_key(team.room)
    meanwhile = await team.say("@coder meanwhile")
    await keep_full_until_paused(disk, team, bridge)
    await asyncio.sleep(3)
    disk.make_room()
    await until(lambda: bridge.logged("the bridge goes on") and bridge.logged("the bridge goes on")[-1]["seconds"] > 4)
    await asyncio.sleep(0.2)
    bridge.open_gate("go")
    await team.reply(thread, "Half and all")
    await team.reply(meanwhile, "echo: meanwhile")
    await team.settle()
    assert [len(team.texts(root)) for root in (thread, meanwhile)] == [1, 1]
    (paused,) = bridge.logged(PAUSED)
    assert "full" in paused["reason"] or "No space" in paused["reason"]


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=["stopped", "killed"])
async def test_a_start_on_a_full_disk_waits_for_room_and_obeys_a_stop(disk, slack, new_bridge, how):
    bridge = await new_bridge(slack).start()
    thread = await slack.ask("@coder first", "echo: first")
    await bridge.stop(how)
    await slack.say("@coder second", thread)
    for stops in (True, False):
        disk.fill()
        bridge.launch()
        await keep_full_until_paused(disk, slack, bridge)
        if stops:
            assert await bridge.stop() in (0, 1)
            assert "Traceback" not in bridge.log
    disk.make_room()
    await slack.reply(thread, "echo: second")
    assert not bridge.logged("the state is restored")


async def test_a_paused_bridge_obeys_sigterm_ends_its_agents_and_loses_no_mention(disk, slack, new_bridge):
    bridge = await new_bridge(slack).start()
    thread = await slack.ask("@coder first", "echo: first")
    await keep_full_until_paused(disk, slack, bridge)
    await slack.say("@coder kept", thread)
    assert await bridge.stop() == 1
    assert "The bridge has stopped" in bridge.log.splitlines()[-1]
    assert "Traceback" not in bridge.log
    assert not alive(bridge.events("started")[0]["pid"])
    disk.make_room()
    await bridge.start()
    await slack.reply(thread, "echo: kept")


def test_a_file_fits_only_if_it_leaves_the_reserve(disk):
    spare = 16 * 2**20 - RESERVE
    folder = disk.folder / "not/made/yet"
    assert [has_room_for(folder, size) for size in (spare, spare + 1)] == [True, False]
    disk.fill()
    assert not has_room_for(folder, 1)


async def test_a_file_too_large_for_the_disk_is_refused_and_the_bridge_goes_on(disk, slack, new_bridge):
    bridge = await new_bridge(slack).start()
    thread = await slack.ask(f"@coder {script(['shell', 'truncate -s 20M $OUTBOX/big.bin'])}", "has no room for it")
    await bridge.restart()
    await slack.ask("more", "echo: more", thread)
    assert (await slack.uploads(thread), bridge.logged(PAUSED)) == ([], [])
