"""Answers, limits and edits when the bridge's wall clock jumps."""

import pytest

from tests.support.bridge import script
from tests.support.clock import HOUR, WallClock
from tests.support.faults import faults_for
from tests.support.waiting import until


async def test_an_answer_finds_its_request_but_no_later_one_when_the_clock_jumps(team, new_bridge, cleanup):
    faults = await faults_for(team, cleanup)
    bridge = new_bridge(team)
    clock = WallClock(bridge)
    await bridge.start()
    thread = await team.ask(f"@coder {script(*(['ask', name] for name in ('one', 'two', 'three', 'four')))}", "`one`")
    clock.step(-2 * HOUR)
    assert 0 < (status := bridge.command("status"))["approvals"][0]["expires"] - status["at"] <= 600
    await team.ask("!approve", "`two`", thread)
    clock.step(4 * HOUR)
    await team.ask("yes", "`three`", thread)

    faults.fail("send", "error", 1000)
    await team.say("!deny", thread)
    await until(lambda: bridge.logged("a message is delayed"))
    await team.say("yes", thread)
    await team.say("!approve", thread)
    await team.say("@coder past it")
    await bridge.event("prompt", message="past it")
    clock.step(-2 * HOUR)
    faults.clear()
    await team.reply(thread, "`four`")
    await team.ask("!deny", "`four` · 🚫 Denied", thread)


@pytest.mark.parametrize("step", [-2 * HOUR, 2 * HOUR])
async def test_a_jump_neither_lifts_the_rate_limit_nor_ages_a_message(slack, new_bridge, step):
    bridge = new_bridge(slack, mentionsPerMinute=2)
    bridge.settings["slack"]["users"] = ["members"]
    clock = WallClock(bridge)
    await bridge.start()
    slack.fake.fail("users.info", ("ratelimited", 1))
    thread = await slack.say("@coder one")
    await until(lambda: not slack.fake.faults["users.info"])
    clock.step(step)
    await slack.reply(thread, "echo: one")
    await slack.ask("@coder two", "echo: two")
    await slack.ask("@coder three", "within a minute")


async def test_what_is_old_neither_comes_along_nor_runs_when_edited(team, new_bridge):
    bridge = new_bridge(team)
    clock = WallClock(bridge)
    await bridge.start()
    thread = await team.say("fix it")
    await team.settle()
    await team.attach("", "old.txt", b"old")
    await team.settle()
    clock.step(2 * HOUR)
    await team.ask("@coder what is new?", "echo: what is new?")
    assert "old.txt" not in bridge.events("prompt")[-1]["text"]
    await team.edit(thread, "@coder fix it")
    await team.reply(thread, "more than 1 h old")
    await team.ask("!retry", "echo: fix it", thread)
