"""An agent that hangs, loses a session or lacks a login does not fail its threads for good."""

import os
import signal

from tests.support.bridge import script
from tests.support.waiting import alive, host_pid, until


async def test_a_process_that_hangs_between_turns_is_replaced_and_the_prompts_run(slack, new_bridge):
    bridge = await new_bridge(slack).start()
    thread = await slack.ask("@coder one", "echo: one")
    hung = bridge.events("started")[0]["pid"]
    os.kill(host_pid(hung), signal.SIGSTOP)
    other = await slack.say("@coder elsewhere")
    await slack.ask("two", "echo: two", thread)
    await slack.reply(other, "echo: elsewhere")
    sessions = {event["message"]: event["session"] for event in bridge.events("prompt")}
    assert sessions["one"] == sessions["two"]
    assert (len(bridge.events("started")), alive(hung)) == (2, False)


async def test_a_session_that_the_agent_has_lost_is_reopened_and_the_turn_counts_once(slack, new_bridge):
    bridge = await new_bridge(slack).start()
    thread = await slack.ask(f"@coder {script(['say', 'one'], ['lose_session'])}", "one")
    await slack.say("an aside", thread, by="bob")
    await slack.ask("@coder two", "echo: two", thread)
    first, second = bridge.events("prompt")
    assert (second["session"], "an aside" in second["text"]) == (first["session"], True)
    assert slack.texts(thread) == ["one", "echo: two"]
    await slack.ask("!usage", "2 turns", thread)


async def test_a_session_that_is_lost_during_a_turn_is_not_prompted_twice(slack, new_bridge):
    bridge = await new_bridge(slack).start()
    steps = script(["say", "begun"], ["lose_session"], ["fail", -32002, "Resource not found"])
    thread = await slack.ask(f"@coder {steps}", "Resource not found")
    await slack.ask("next", "echo: next", thread)
    assert len(bridge.events("prompt")) == 2


async def test_after_a_login_retry_tries_a_new_process(slack, new_bridge):
    bridge = await new_bridge(slack, agents={"coder": {"options": {"needs_login": True}}}).start()
    thread = await slack.ask("@coder hello", "not signed in")
    await until(lambda: bridge.events("ended"))
    bridge.open_gate("login")
    await slack.ask("!retry", "echo: hello", thread)


async def test_a_full_context_is_explained_with_the_ways_out(chat):
    thread = await chat.ask(f"@coder {script(['fail', -32603, 'Internal error: Prompt is too long'])}", "context")
    assert "`!coder:compact` shortens it, and `!new`" in chat.texts(thread)[0]
