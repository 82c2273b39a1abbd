"""A chat server in trouble, and the bridge's own limits."""

import asyncio
import signal
import sqlite3
from contextlib import closing

import psutil
import pytest

from tests.support.bridge import script
from tests.support.faults import faults_for
from tests.support.matrix import MatrixTeam
from tests.support.waiting import until


async def test_errors_limits_and_lost_answers_leave_one_whole_reply(team, new_bridge, cleanup):
    faults = await faults_for(team, cleanup)
    await new_bridge(team).start()
    for how in ("apply_then_drop", "error", "limited"):
        for operation in ("send", "edit"):
            faults.fail(operation, how)
    steps = script(["say", "One"], ["gate", "never-mind"])
    thread = await team.ask(f"@coder {steps}", "One")
    await team.ask("!stop", "Stopped", thread)
    second = await team.ask("@coder two", "echo: two")
    await team.settle()
    assert (team.texts(thread), team.texts(second)) == (["One\n\n⏹️ Stopped by Ana."], ["echo: two"])
    assert faults.pending() < 4


async def test_through_an_outage_nothing_spins_and_all_is_delivered_afterwards(team, new_bridge, cleanup):
    faults = await faults_for(team, cleanup)
    bridge = await new_bridge(team).start()
    running = await team.ask(f"@coder {script(['say', 'Before'], ['gate', 'go'], ['say', ' and after'])}", "Before")
    faults.set_down(True)
    before = faults.requests
    missed = await team.say("@coder during")
    bridge.open_gate("go")
    await asyncio.sleep(2)
    assert faults.requests - before < 40
    faults.set_down(False)
    await team.reply(running, "Before and after")
    await team.reply(missed, "echo: during")
    assert (len(team.replies(running)), len(team.replies(missed))) == (1, 1)


async def test_a_deleted_root_or_a_lost_room_holds_up_nothing(team, new_bridge, cleanup):
    faults = await faults_for(team, cleanup)
    other = await team.new_room()
    bridge = new_bridge(team)
    bridge.settings[team.platform]["rooms"]["dev"] = [team.room, other]
    await bridge.start()
    steps = script(["say", "Begun"], ["gate", "go"], ["say", " and ended"])
    rootless = await team.ask(f"@coder {steps}", "Begun")
    await team.ask(f"@coder {steps}", "Begun", room=other)
    await team.delete(rootless)
    await faults.remove_bot(other)
    bridge.open_gate("go")
    await team.reply(rootless, "Begun and ended")
    await until(lambda: bridge.logged("the bot may not post in a room"), lambda: bridge.log)
    await team.settle()
    await bridge.restart()
    await team.settle()
    assert bridge.logged("the chat refused") == []


async def test_a_room_whose_sends_hang_holds_up_no_other(matrix, new_bridge, cleanup):
    faults = await faults_for(matrix, cleanup)
    other = await matrix.new_room()
    bridge = new_bridge(matrix)
    bridge.settings["matrix"]["rooms"]["dev"] = [matrix.room, other]
    await bridge.start()
    faults.hanging_room = other
    for number in range(40):
        await matrix.say(f"@coder {number}", room=other)
    await matrix.reply(await matrix.say("@coder here"), "echo: here", limit=25)  # Sooner than a send times out.


async def test_a_platform_whose_token_is_revoked_stops_alone_and_the_last_ends_the_bridge(
    matrix, slack, new_bridge, cleanup
):
    faults = [await faults_for(team, cleanup) for team in (matrix, slack)]
    bridge = await new_bridge(matrix, slack).start()
    await matrix.settle()
    await slack.settle()
    assert len(bridge.events("started")) == 2  # One for each room.
    await faults[1].revoke()
    await slack.say("@coder hello?")
    await until(lambda: bridge.logged("a platform has stopped"), lambda: bridge.log)
    assert "slack.botToken" in bridge.log
    await matrix.settle()
    await faults[0].revoke()
    await matrix.say("@coder hello?")
    assert await bridge.exited() == 1
    assert "Matrix does not accept" in bridge.log.splitlines()[-1]


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_FSIZE"), reason="Only Linux can limit a running process")
async def test_when_the_state_cannot_be_written_the_bridge_says_so_and_pauses_without_losing_the_mention(
    team, new_bridge
):
    bridge = await new_bridge(team).start()
    await team.settle()
    process = psutil.Process(bridge.process.pid)
    process.rlimit(psutil.RLIMIT_FSIZE, (8_000, psutil.RLIM_INFINITY))
    thread = await team.say("@coder kept")
    (paused,) = await until(lambda: bridge.logged("the bridge is paused"))
    assert "cannot be used" in paused["reason"]
    process.rlimit(psutil.RLIMIT_FSIZE, (psutil.RLIM_INFINITY, psutil.RLIM_INFINITY))
    await team.reply(thread, "echo: kept")


async def test_under_synapses_default_limit_all_replies_are_whole_and_the_log_gives_the_fix(
    synapse, new_bridge, cleanup
):
    team = MatrixTeam(synapse)
    cleanup.push_async_callback(team.close)
    bridge = await new_bridge(await team.open(limited=True, appservice=False)).start()
    threads = [await team.say(f"@coder number {number}.") for number in range(12)]
    for number, thread in enumerate(threads):
        await team.reply(thread, f"echo: number {number}.")
    (warning,) = bridge.logged("the chat server limits")
    assert "/override_ratelimit" in warning["fix"]


async def test_limits_are_refused_with_their_reason(matrix, new_bridge):
    bridge = await new_bridge(matrix, mentionsPerMinute=12).start()
    thread = await matrix.ask(f"@coder {script(['say', 'Busy'], ['gate', 'never'])}", "Busy")
    for number in range(11):
        await matrix.say(f"@coder {number}", thread)
    await matrix.reply(thread, "10 turns are already waiting in this thread")
    await matrix.ask("@coder one too many", "you have sent 12 messages")
    await matrix.settle()
    assert len(bridge.events("prompt")) == 2


async def test_a_silent_turn_is_stopped_but_waiting_for_a_person_is_not_silence(matrix, new_bridge):
    await new_bridge(matrix, turnSilence="1s").start()
    asking = await matrix.ask(f"@coder {script(['ask', 'ls'])}", "`!approve`")
    await matrix.ask(
        f"@coder {script(['say', 'Hm'], ['gate', 'never'])}", "Hm\n\n⚠️ Stopped: the agent was silent for 1 s"
    )
    await matrix.ask("!approve", "answer=x-yes;", asking)


async def test_a_reply_past_a_megabyte_is_stopped_and_says_so(shared_matrix):
    thread = await shared_matrix.ask(
        f"@coder {script(['say', 'abcdefg ', 140_000], ['gate', 'never'])}", "went past 1 MB"
    )
    assert sum(text.count("abcdefg") for text in shared_matrix.texts(thread)) == 2**20 // 8


async def test_message_text_is_gone_from_the_state_after_the_retention(matrix, new_bridge):
    bridge = await new_bridge(matrix, retention="1s").start()
    thread = await matrix.ask("@coder pineapple", "echo: pineapple")
    files = list((bridge.folder / "state").glob("state.db*"))
    await until(lambda: not any(b"pineapple" in file.read_bytes() for file in files))
    await matrix.ask("!retry", "no turn to run again", thread)
    await matrix.ask("still there", "echo: still there", thread)
    with closing(sqlite3.connect(bridge.folder / "state" / "state.db")) as state:
        assert state.execute("SELECT count(*) FROM turns").fetchone() == (2,)


async def test_past_a_thousand_waiting_turns_a_mention_is_refused(slack, new_bridge):
    bridge = await new_bridge(slack, per_agent={"coder": {"maxConcurrentTurns": 1}}).start()
    await slack.ask(f"@coder {script(['say', 'Busy'], ['gate', 'never'])}", "Busy")
    for number in range(1000):
        await slack.say(f"@coder {number}")
    await slack.ask("@coder one too many", "1000 turns are already waiting in all")
    await bridge.stop(signal.SIGKILL)
