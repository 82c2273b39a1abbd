"""Stops, crowds and clocks."""

import asyncio
import os
import signal

from tests.support.bridge import make_repository, script
from tests.support.clock import HOUR, WallClock
from tests.support.waiting import host_pid, until


async def test_during_a_drain_a_mention_is_told_that_it_waits_stop_cancels_it_and_a_second_signal_ends_it(
    team, new_bridge
):
    bridge = await new_bridge(team, drainTimeout="1h").start()
    running = await team.ask(f"@coder {script(['say', 'Busy'], ['gate', 'never'])}", "Busy")
    bridge.process.send_signal(signal.SIGTERM)
    await until(lambda: bridge.logged("stopping"))
    kept = await team.ask("@coder kept", "runs once it is back")
    cancelled = await team.ask("@coder cancelled", "runs once it is back")
    await team.ask("!stop", "Stopped by Ana", cancelled)
    assert await bridge.stop() == 0
    await team.reply(running, "Interrupted")
    await bridge.start()
    await team.reply(kept, "echo: kept")
    assert [event["message"] for event in bridge.events("prompt")][1:] == ["kept"]


async def test_setups_queue_and_one_room_cannot_take_all_places(slack, new_bridge, tmp_path):
    other, log = await slack.new_room(), tmp_path / "script"
    setup = ["sh", "-c", f"echo >> {log}/begun; until [ -e {log}/gate-go ]; do sleep 0.1; done"]
    bridge = new_bridge(slack, per_agent={"coder": {"isolation": "worktree", "setup": setup}})
    bridge.settings["slack"]["rooms"] = {"dev": [slack.room, other]}
    make_repository(bridge.folder / "work")
    await bridge.start()
    threads = [await slack.say(f"@coder n{number}") for number in range(14)]
    for thread in threads:
        await slack.reply(thread, "Preparing")
    await slack.say("@coder elsewhere", room=other)
    await until(lambda: len((log / "begun").read_text()) >= 5)
    assert len((log / "begun").read_text()) == 5
    bridge.open_gate("go")
    for number, thread in enumerate(threads):
        await slack.reply(thread, f"echo: n{number}")


async def test_schedules_go_on_after_the_clock_steps_back(slack, new_bridge):
    schedule = {"cron": "* * * * * *", "room": "dev", "agent": "coder", "prompt": "tick", "owner": slack.user("bob")}
    bridge = new_bridge(slack, schedules=[schedule])
    clock = WallClock(bridge)
    await bridge.start()
    await bridge.event("prompt")
    clock.step(-2 * HOUR)
    before = len(bridge.events("prompt"))
    await until(lambda: len(bridge.events("prompt")) >= before + 4, lambda: bridge.log)


async def test_a_machine_that_sleeps_makes_no_agent_silent_and_times_no_request_out(slack, new_bridge):
    bridge = await new_bridge(slack, turnSilence="3s", approvalTimeout="4s").start()
    talking = await slack.ask(f"@coder {script(['count', 'w', 12, 4, 0.4], ['say', 'over'])}", "w.0")
    asking = await slack.ask(f"@coder {script(['ask', 'ls'])}", "`!approve`")
    agent = host_pid(bridge.events("started")[0]["pid"])
    for number in (signal.SIGSTOP, signal.SIGCONT):
        for pid in (bridge.process.pid, agent):
            os.kill(pid, number)
        if number == signal.SIGSTOP:
            await asyncio.sleep(5)
    await slack.ask("!approve", "answer=x-yes", asking)
    assert "Stopped" not in (await slack.reply(talking, "over")).text
