"""Downtime, kills and stops: nothing is lost, and nothing runs twice."""

import asyncio
import signal
import subprocess

from tests.support.bridge import PROGRAM, script
from tests.support.faults import faults_for
from tests.support.waiting import alive, until


async def test_all_that_was_said_during_downtime_is_answered_once_and_in_order(team, new_bridge, cleanup):
    await faults_for(team, cleanup)
    bridge = await new_bridge(team).start()
    known = await team.ask("@coder before", "echo: before")
    await bridge.stop(signal.SIGKILL)
    threads = [await team.say(f"@coder number {number}.") for number in range(25)]
    for number in range(40):  # More than one sync holds.
        await team.say(f"chatter {number}", by="bob")
    for number in range(3):
        await team.say(f"@coder follow-up {number}", known)
    direct = await team.direct_room()
    await team.say("in private", room=direct)
    await bridge.start()
    await team.reply(known, "echo: follow-up 2")
    await team.reply(None, "echo: in private", direct)
    await bridge.restart()
    await team.settle()
    assert [team.texts(thread) for thread in threads] == [[f"echo: number {number}."] for number in range(25)]
    assert [text for text in team.texts(known) if "follow-up" in text] == [f"echo: follow-up {n}" for n in range(3)]
    messages = [event["message"] for event in bridge.events("prompt")]
    assert len(messages) == len(set(messages)) == 31


async def test_a_mention_older_than_catch_up_is_offered_a_retry(team, new_bridge, cleanup):
    await faults_for(team, cleanup)
    bridge = await new_bridge(team, catchUp="3s").start()
    await bridge.stop()
    thread = await team.say("@coder old news")
    await asyncio.sleep(4)
    await bridge.start()
    await team.reply(thread, "more than 3 s old")
    assert bridge.events("prompt") == []
    await team.ask("!retry", "echo: old news", thread)


async def test_after_a_kill_each_turn_ends_as_far_as_it_had_got(team, new_bridge, cleanup):
    faults = await faults_for(team, cleanup)
    agents = {"coder": {"afterStop": ["sh", "-c", "echo ran >> after"], "options": {"linger": 300}}}
    bridge = await new_bridge(team, agents=agents).start()
    steps = script(
        ["spawn", "exec sleep 300", {"with": {"start_new_session": True}}], ["say", "Half"], ["gate", "half"]
    )
    running = await team.ask(f"@coder {steps}", "Half")
    await team.say("@coder queued", running)
    asking = await team.ask(f"@coder {script(['ask', 'ls'])}", "`!approve`")
    finished = await team.say(f"@coder {script(['gate', 'go'], ['say', 'Whole'])}")
    await bridge.event("gate", name="go")
    faults.fail("send", "error", 10_000)
    faults.fail("edit", "error", 10_000)
    bridge.open_gate("go")
    await until(lambda: bridge.logged("turn ended"))
    left = [bridge.events("started")[0]["pid"], bridge.events("spawned")[0]["child"]]

    await bridge.stop(signal.SIGKILL)
    faults.clear()
    assert all(map(alive, left))
    await bridge.start()
    assert not any(map(alive, left))
    assert (bridge.folder / "work" / "after").read_text() == "ran\n"
    await team.reply(running, "echo: queued")
    await team.reply(asking, "Interrupted")
    await team.reply(finished, "Whole")
    interrupted = "⚠️ Interrupted: the bridge stopped during this turn. `!retry` runs it again."
    assert team.texts(running) == [f"Half\n\n{interrupted}", "echo: queued"]
    assert team.texts(asking) == ["🔐 **coder** asks for permission: `ls`\n\nThis request has expired.", interrupted]
    assert team.texts(finished) == ["Whole"]
    assert len(bridge.events("prompt")) == 4
    await team.ask("!approve", "No such request", asking)
    await team.ask("!retry", "Answer with", asking)
    bridge.open_gate("half")
    await team.say("!retry", running)  # The turn that was interrupted, not the later one that succeeded.
    await until(lambda: len(bridge.events("prompt", message=steps)) == 2)


async def test_sigterm_lets_turns_finish_then_interrupts_them_and_keeps_those_that_wait(team, new_bridge):
    bridge = await new_bridge(team, drainTimeout="2s").start()
    quick = await team.ask(f"@coder {script(['say', 'Quick'], ['gate', 'go'], ['say', ' and done'])}", "Quick")
    slow = await team.ask(f"@coder {script(['say', 'Slow'], ['gate', 'never'])}", "Slow")
    await team.say("@coder waiting", quick)
    second = subprocess.run([PROGRAM, "run"], cwd=bridge.folder, env=bridge.env, capture_output=True, text=True)
    assert (second.returncode, "Another bridge is using" in second.stderr) == (1, True)
    bridge.process.terminate()
    await until(lambda: bridge.logged("stopping"))
    bridge.open_gate("go")
    assert await bridge.exited() == 0
    await team.reply(slow, "Slow\n\n⚠️ Interrupted")
    await team.reply(quick, "Quick and done")
    assert not bridge.events("prompt", message="waiting")
    await bridge.start()
    await team.reply(quick, "echo: waiting")
    assert team.texts(quick) == ["Quick and done", "echo: waiting"]


async def test_access_that_was_removed_ends_for_a_queued_turn_too(matrix, new_bridge):
    bridge = await new_bridge(matrix).start()
    thread = await matrix.ask(f"@coder {script(['say', 'Busy'], ['gate', 'never'])}", "Busy")
    await matrix.say("@coder from bob", thread, by="bob")
    await matrix.settle()
    bridge.settings["matrix"]["users"].remove(matrix.user("bob"))
    await bridge.restart()
    await matrix.reply(thread, "no longer available")
    assert not bridge.events("prompt", message="from bob")


async def test_after_a_restart_a_waiting_turn_still_answers_below_what_was_posted_meanwhile(slack, new_bridge):
    bridge = await new_bridge(slack).start()
    thread = await slack.ask(f"@coder {script(['say', 'Busy'], ['gate', 'never'])}", "Busy")
    await slack.ask("@coder next", "Queued", thread, by="bob")
    await slack.ask("!agents", "Agents here", thread)
    await bridge.restart()
    await slack.reply(thread, "echo: next")
    assert slack.texts(thread)[-1] == "echo: next"
