"""Work that an agent leaves running, and what it does by itself when that ends."""

import asyncio

from tests.support.bridge import script
from tests.support.waiting import until

BRIEF_IDLE = {"stopIdleAgentsAfter": "0.1s"}


def job(*steps):
    return f"@coder {script(['job', 'go', *steps], ['say', 'Started.'])}"


async def test_what_follows_a_job_is_a_turn_with_approvals_a_budget_and_a_ping(team, new_bridge):
    bridge = await new_bridge(team, limits=BRIEF_IDLE).start()
    after = [["command", "make install", 0, "", True], ["say", "Installed."], ["cost", 0.5]]
    thread = await team.ask(job(*after), "1 job in the background")
    await asyncio.sleep(0.5)
    assert not bridge.events("ended")
    bridge.open_gate("go")
    await team.reply(thread, "`!approve`")
    await team.ask("!approve", "Only Ana or an admin", thread, by="bob")
    await team.ask("!approve", "Installed.", thread)
    await until(lambda: bridge.events("ended"))
    await until(lambda: team.replies(thread)[-1].notified == [team.user("ana")])
    assert team.texts(thread)[0] == "Started.\n\n🔧 1 command · 1 job in the background"
    await team.ask("!usage", "2 turns, 0.50 USD", thread)


async def test_stop_ends_a_job_and_also_the_turn_that_follows_one(slack, new_bridge):
    bridge = await new_bridge(slack).start()
    waiting = await slack.ask(job(["command", "make install", 0, "", True]), "1 job")
    await slack.ask("!stop", "background work of **coder** was stopped", waiting)
    await until(lambda: "session/close" in bridge.calls())
    working = await slack.ask(job(["say", "Going on"], ["tool", "t", {"with": {"title": "slow"}}]), "1 job")
    bridge.open_gate("go")
    await slack.reply(working, "Going on")
    await slack.ask("!stop", "Stopped by Ana", working)
    assert "session/cancel" in bridge.calls()
    assert [event["ran"] for event in bridge.events("command", line="make install")] == [False]


async def test_a_spent_budget_ends_the_work_in_place_of_a_turn(slack, new_bridge):
    bridge = await new_bridge(slack, budgets=[{"person": "*", "turns": 1, "per": "month"}]).start()
    thread = await slack.ask(job(["command", "make unasked"], ["command", "make install", 0, "", True]), "1 job")
    bridge.open_gate("go")
    await slack.reply(thread, "is spent")
    await bridge.event("command", line="make unasked")
    await slack.ask("!log", "✓ `make unasked`", thread)
    await slack.reply(thread, "was stopped")
    assert (await bridge.event("command", line="make install"))["ran"] is False


async def test_the_thread_is_told_when_the_limit_another_agent_or_a_stop_of_the_bridge_ends_a_job(slack, new_bridge):
    agents, settings = {"coder": {}, "brief": {}}, {"brief": {"maxBackgroundTime": "1s"}}
    bridge = await new_bridge(slack, agents=agents, per_agent=settings, limits={"maxRunningAgents": 1}).start()
    evicted = await slack.ask(job(), "1 job")
    await slack.ask(job().replace("@coder", "@brief"), "went on for more than 1 s")
    await slack.reply(evicted, "with its session or process")
    last = await slack.ask(job(), "1 job")
    await bridge.stop()
    await slack.reply(last, "with its session or process")
