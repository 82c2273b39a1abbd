"""`maxSessions` and `maxMemory`, through the real program."""

import sys

from tests.support.bridge import script
from tests.support.waiting import until


def closed(bridge):
    heard = (event["message"] for event in bridge.events("heard"))
    return [message["params"]["sessionId"] for message in heard if message.get("method") == "session/close"]


async def test_the_longest_idle_session_is_closed_and_reopened_but_never_one_at_work(slack, new_bridge):
    bridge = await new_bridge(slack, per_agent={"coder": {"maxSessions": 3}}).start()
    await slack.ask(f"@coder {script(['say', 'busy'], ['gate', 'never'])}", "busy")
    first, second = await slack.ask("@coder a", "echo: a"), await slack.ask("@coder b", "echo: b")
    await slack.ask("@coder c", "echo: c", first)
    await slack.ask("@coder d", "echo: d")
    await slack.ask("@coder e", "echo: e", second)
    session = {event["message"]: event["session"] for event in bridge.events("prompt")}
    assert closed(bridge) == [session["b"], session["a"]]
    assert session["e"] == session["b"] and bridge.calls().count("session/resume") == 1


async def test_an_agent_that_has_grown_too_large_restarts_once_its_turns_are_over(slack, new_bridge):
    bridge = await new_bridge(slack, per_agent={"coder": {"maxMemory": "100MB"}}).start()
    other = await slack.ask(f"@coder {script(['say', 'other'], ['gate', 'go'], ['say', ' ends'])}", "other")
    await slack.settle()
    grow = (
        f"{sys.executable} -c \"import time; x = b'x' * 150_000_000; open('../script/gate-big', 'w'); time.sleep(300)\""
    )
    await slack.ask(f"@coder {script(['spawn', grow], ['gate', 'big'], ['say', 'grown'])}", "grown")
    await until(lambda: bridge.logged("an agent has grown"))
    bridge.open_gate("go")
    await slack.reply(other, "other ends")
    await slack.ask("@coder again", "echo: again", other)
    assert [event["pid"] for event in bridge.events("prompt")] == [
        bridge.events("started")[life]["pid"] for life in (0, 0, 0, 1)
    ]


async def test_a_session_that_could_not_be_reopened_is_not_closed(slack, new_bridge):
    agents = {"coder": {"options": {"reopen": []}}}
    bridge = await new_bridge(slack, agents=agents, per_agent={"coder": {"maxSessions": 1}}).start()
    first = await slack.ask("@coder a", "echo: a")
    await slack.settle()
    await slack.ask("@coder b", "echo: b", first)
    assert (closed(bridge), slack.texts(first)) == ([], ["echo: a", "echo: b"])
