"""A copy of the whole state folder is put back, seals and all. Only the chat server knows what has happened since."""

import shutil
import signal
import sqlite3
from contextlib import closing

import psutil
import pytest

from sidekicks_bridge.store.database import open_database
from sidekicks_bridge.store.restore_markers import RestoreMarkers
from sidekicks_bridge.store.sqlite import copy_file
from sidekicks_bridge.store.store import Store
from tests.matrix.test_device import devices
from tests.store.story import NOTICE
from tests.support.bridge import script
from tests.support.faults import faults_for
from tests.support.matrix import PASSWORD, MatrixTeam
from tests.support.waiting import until

RESTORED = "the state is restored"
SQLITE = "sqlite:///state/state.db"


def take_snapshot(bridge):
    """Copy the folder at one instant, as a machine's snapshot does."""
    process = psutil.Process(bridge.process.pid)
    process.suspend()
    try:
        while process.status() != psutil.STATUS_STOPPED:
            pass
        ignore = shutil.ignore_patterns("*.sock", "wake")
        shutil.copytree(bridge.folder / "state", bridge.folder / "snapshot", symlinks=True, ignore=ignore)
    finally:
        process.resume()


def put_snapshot_back(bridge):
    shutil.rmtree(bridge.folder / "state")
    shutil.copytree(bridge.folder / "snapshot", bridge.folder / "state", symlinks=True)


def with_password(bridge):
    if "matrix" in bridge.settings:
        del bridge.settings["matrix"]["accessToken"]
        bridge.settings["matrix"]["password"] = PASSWORD
    return bridge


@pytest.fixture
async def encrypted(synapse, cleanup):
    team = MatrixTeam(synapse)
    cleanup.push_async_callback(team.close)
    return await team.open(encrypted=True)


async def test_mentions_since_an_idle_snapshot_do_not_run_again_however_often_it_is_put_back(team, new_bridge):
    bridge = await with_password(new_bridge(team, database=SQLITE)).start()
    await team.ask("@coder before", "echo: before")
    take_snapshot(bridge)
    thread = await team.ask("@coder once", "echo: once")
    for times in (1, 2):
        await team.settle()
        await bridge.stop(signal.SIGKILL)
        put_snapshot_back(bridge)
        await bridge.start()
        await until(lambda: sum(NOTICE in text for text in team.texts(thread)) == times, lambda: bridge.log)  # noqa: B023
    await team.settle()
    await bridge.restart()
    await team.ask("@coder and on", "echo: and on", thread)
    assert not bridge.logged(RESTORED)
    assert len(bridge.events("prompt", message="once")) == 1


async def test_a_turn_that_the_snapshot_shows_as_queued_does_not_run_again(team, new_bridge):
    bridge = await with_password(new_bridge(team, database=SQLITE)).start()
    thread = await team.ask(f"@coder {script(['say', 'Half'], ['gate', 'go'], ['say', ' and all'])}", "Half")
    await team.ask("@coder queued", "Queued", thread)
    take_snapshot(bridge)
    bridge.open_gate("go")
    await team.reply(thread, "echo: queued")
    await bridge.stop()
    shown = team.texts(thread)
    put_snapshot_back(bridge)
    await bridge.start()
    notice = await team.reply(thread, NOTICE)
    await team.settle()
    assert team.texts(thread) == [*shown, notice.text]
    assert len(bridge.events("prompt", message="queued")) == 1


def olm_sessions(bridge):
    with closing(sqlite3.connect(bridge.folder / "state/matrix/keys.db")) as keys:
        return set(keys.execute("SELECT session_id FROM olmsessions"))


@pytest.mark.parametrize("keys_alone", [False, True], ids=["whole folder", "keys alone"])
async def test_olm_sessions_that_have_gone_back_are_not_used_again(encrypted, new_bridge, keys_alone):
    team = encrypted
    bridge = await with_password(new_bridge(team, database=SQLITE)).start()
    await team.ask("@coder before", "echo: before")
    take_snapshot(bridge)
    team.ana.discard_key(team.room)
    await team.ask("@coder once", "echo: once")
    (old,), used = await devices(team), olm_sessions(bridge)
    await bridge.stop()
    if keys_alone:
        shutil.rmtree(bridge.folder / "state/matrix")
        shutil.copytree(bridge.folder / "snapshot/matrix", bridge.folder / "state/matrix")
    else:
        put_snapshot_back(bridge)
    await bridge.start()
    ((new, signed),) = (await devices(team)).items()
    assert used
    assert (new != old, signed, olm_sessions(bridge) & used) == (True, True, set())
    team.look_again()
    await team.ask("@coder and on", "echo: and on")
    await bridge.restart()
    assert list(await devices(team)) == [new]
    assert len(bridge.events("prompt", message="once")) == 1


async def test_a_kill_after_a_send_of_unknown_outcome_is_no_restore(team, new_bridge, cleanup):
    faults = await faults_for(team, cleanup)
    bridge = await new_bridge(team).start()
    faults.fail("send", "apply_then_drop", 50)
    thread = await team.ask("@coder posted", "echo: posted")
    await bridge.stop(signal.SIGKILL)
    faults.clear()
    await team.say("@coder missed", thread)
    await bridge.start()
    await team.reply(thread, "echo: missed")
    assert not bridge.logged(RESTORED)


def test_a_power_cut_that_loses_every_commit_that_was_not_durable_leaves_no_stamp_unknown(tmp_path):
    given, disks = [], []
    with open_database(tmp_path / "state.db") as db:
        store, stamps = Store(db), RestoreMarkers(db, "p")
        stamps.current()
        for number, durable in enumerate([True, False, False, True, True, False]):
            with store.transaction(durable=durable):
                store.values.set("p", "k", str(number))
            if durable:
                disks.append(tmp_path / f"{number}.db")
                copy_file(tmp_path / "state.db", disks[-1])
            given.append(stamps.current())
            with open_database(disks[-1]) as after_the_cut:
                assert RestoreMarkers(after_the_cut, "p").highest_unknown(given) is None
        assert stamps.highest_unknown(given) is None
    for disk in disks[:-1]:
        with open_database(disk) as snapshot:
            assert RestoreMarkers(snapshot, "p").highest_unknown(given) is not None


def test_a_start_that_posts_nothing_hides_no_restore_and_other_stamps_mean_nothing(database):
    with open_database(database) as db:
        state_id, _, number = RestoreMarkers(db, "p").current().partition("-")
    later = int(number) + 1
    for _ in range(2):
        with open_database(database) as db:
            stamps = RestoreMarkers(db, "p")
            Store(db).values.set("p", "k", "v")
            assert stamps.highest_unknown([f"{state_id}-{later}"]) == later
            assert stamps.highest_unknown(["", f"another-{later}", f"{state_id}-x", f"{state_id}-{'9' * 5000}"]) is None
