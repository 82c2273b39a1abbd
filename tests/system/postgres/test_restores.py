"""The state goes back, or moves, under the real program."""

import asyncio
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from tests.matrix.test_device import devices
from tests.store.story import NOTICE, Story, back_up, restore
from tests.support.bridge import script
from tests.support.faults import faults_for
from tests.support.matrix import PASSWORD, MatrixTeam
from tests.support.postgres import program
from tests.support.waiting import until


@pytest.fixture
async def encrypted(synapse, cleanup):
    team = MatrixTeam(synapse)
    cleanup.push_async_callback(team.close)
    return await team.open(encrypted=True)


def with_password(bridge):
    del bridge.settings["matrix"]["accessToken"]
    bridge.settings["matrix"]["password"] = PASSWORD
    return bridge


def ratchets(bridge):
    with closing(sqlite3.connect(bridge.folder / "state/matrix/keys.db")) as keys:
        return set(keys.execute("SELECT session_id FROM olmsessions"))


async def withhold_key(team, message, device):
    """Else the bridge waits a minute for it."""
    session = (await team.ana.call("GET", "rooms", team.room, "event", message))["content"]["session_id"]
    body = {"messages": {team.bot_id: {device: {"session_id": session, "code": "m.unavailable"}}}}
    await team.ana.call("PUT", "sendToDevice", "m.room_key.withheld", session, body=body)


async def test_an_encrypted_room_goes_on_with_a_new_signed_device(encrypted, on_postgres, new_bridge):
    team = encrypted
    bridge = await with_password(new_bridge(team)).start()
    story, (old,) = Story(team, bridge), await devices(team)
    backup = await story.until_the_loss()
    assert (used := ratchets(bridge))
    team.ana.discard_key(team.room)
    unreadable = [await team.say("under a key that the backup lacks") for _ in range(2)]
    restore(bridge, backup)
    await bridge.start()
    ((new, signed),) = (await devices(team)).items()
    assert (new != old, signed) == (True, True)
    assert ratchets(bridge).isdisjoint(used)
    team.look_again()
    await story.after_the_restore()
    await withhold_key(team, unreadable[0], new)
    await team.reply(None, "cannot decrypt some of the latest messages")
    await team.settle()
    assert (len(team.texts(None)), [team.texts(message) for message in unreadable]) == (1, [[], []])


async def test_with_only_a_token_the_bridge_asks_for_a_new_one_and_then_goes_on(encrypted, new_bridge):
    matrix = encrypted
    bridge = await new_bridge(matrix).start()
    story = Story(matrix, bridge)
    backup = await story.until_the_loss()
    assert ratchets(bridge)
    (bridge.folder / "state/state.db").rename(bridge.folder / "damaged.db")  # The keys of today stay.
    shutil.copy(backup, bridge.folder / "state/restore.db")
    for _ in range(2):
        bridge.launch()
        assert await bridge.exited() == 1
        assert "the state was restored" in bridge.log
        assert "Give matrix.accessToken a token from a new login" in bridge.log
    assert not ratchets(bridge)
    who = {"type": "m.id.user", "user": matrix.bot_id}
    login = {"type": "m.login.password", "identifier": who, "password": PASSWORD}
    fresh = await matrix.ana.call("POST", "login", body=login)
    bridge.settings["matrix"]["accessToken"] = fresh["access_token"]
    await bridge.start()
    assert not bridge.logged("the bot's device is not cross-signed")
    matrix.look_again()
    await story.after_the_restore()


async def test_a_dump_that_is_put_back_with_the_servers_own_tools_runs_nothing_twice(
    slack, on_postgres, new_bridge, cleanup
):
    await faults_for(slack, cleanup)
    bridge = await new_bridge(slack).start()
    soon = f"{datetime.now(UTC) + timedelta(seconds=4):%S %M %H} * * *"
    rule = {"cron": soon, "room": "dev", "agent": "coder", "prompt": "report", "owner": slack.user("ana")}
    bridge.settings["schedules"] = [rule]
    bridge.write()
    bridge.process.send_signal(signal.SIGHUP)
    await slack.settle()
    dump = await asyncio.to_thread(subprocess.check_output, [program("pg_dump"), bridge.settings["database"]])
    seal = (file := bridge.folder / "state/slack.seal").read_text()
    thread = await slack.ask("@coder once", "echo: once")
    await bridge.event("prompt", message="report")
    await until(lambda: file.read_text() != seal)
    await bridge.stop(signal.SIGKILL)

    url = bridge.settings["database"] = on_postgres.new_database()
    subprocess.run([program("psql"), "-X", "-v", "ON_ERROR_STOP=1", url], input=dump, check=True, capture_output=True)
    await bridge.start()
    await slack.reply(thread, NOTICE)
    await slack.settle()
    assert len(bridge.events("prompt", message="once")) == len(bridge.events("prompt", message="report")) == 1
    assert len(slack.texts(None)) == 1


async def test_without_its_folder_a_state_keeps_its_threads_and_runs_nothing_again(encrypted, on_postgres, new_bridge):
    team = encrypted
    bridge = await with_password(new_bridge(team)).start()
    thread = await team.ask(f"@coder {script(['say', 'Busy'], ['gate', 'never'])}", "Busy")
    await team.ask("@coder queued", "Queued", thread)
    await bridge.stop(signal.SIGKILL)
    shutil.rmtree(bridge.folder / "state")
    await bridge.start()
    team.look_again()
    await team.reply(thread, NOTICE)
    assert not bridge.events("prompt", message="queued")
    await team.ask("!retry", "echo: queued", thread)


async def test_a_sqlite_state_moves_to_the_server_with_its_device_and_its_queue(encrypted, postgres, new_bridge):
    team = encrypted
    bridge = await new_bridge(team, database="sqlite:///state/state.db").start()
    thread = await team.ask(f"@coder {script(['say', 'Busy'], ['gate', 'never'])}", "Busy")
    await team.ask("@coder queued", "Queued", thread)
    await bridge.stop(signal.SIGKILL)
    bridge.settings["database"] = postgres.new_database()
    await bridge.start()
    await team.reply(thread, "echo: queued")
    assert ["Interrupted" in text for text in team.texts(thread)] == [True, False]
    assert not (bridge.folder / "state/state.db").exists()
    with closing(sqlite3.connect(await back_up(bridge))) as copy:
        assert copy.execute("SELECT count(*) FROM turns").fetchone() == (2,)
