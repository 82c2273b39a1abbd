"""`!session` and `attach`, with an agent that has no terminal program, so that a shell opens."""

import asyncio
import re

from tests.support.bridge import make_repository
from tests.support.terminal import Terminal
from tests.support.waiting import until


async def attach(team, bridge, thread, cleanup):
    await team.say("!session", thread)
    answer = (await team.reply(thread, "sidekicks-bridge attach")).text
    terminal = Terminal(bridge, *re.search(r"attach \w+ --agent \w+", answer)[0].split())
    cleanup.push_async_callback(terminal.close)
    await terminal.shows("The thread waits")
    return answer, terminal


async def test_a_thread_waits_for_a_confined_shell_and_its_agent_is_told_what_changed(team, new_bridge, cleanup):
    bridge = new_bridge(team, per_agent={"coder": {"isolation": "worktree"}})
    make_repository(bridge.folder / "work")
    (marker := bridge.folder / "marker").write_text("OUTSIDE")
    await bridge.start()
    thread = await team.say("@coder hello")
    await team.reply(thread, "echo: hello")
    answer, terminal = await attach(team, bridge, thread, cleanup)
    branch = re.search(r"sidekicks/\w+", answer)[0]
    terminal.type(f"git branch --show-current; cat {marker}; echo LIMIT = 2 > app.py; stty size\n")
    await terminal.shows("40 120")
    assert terminal.has(branch) and not terminal.has("OUTSIDE")

    await team.say("@coder go on", thread)
    await team.reply(thread, "open in a terminal")
    await team.ask("@coder another thread", "echo: another thread")
    terminal.resize(30, 99)
    terminal.type("until stty size | grep 99; do sleep 0.1; done; sleep 600\n")
    await terminal.shows("30 99")
    assert not bridge.events("prompt", message="go on")
    while not terminal.has("alive"):
        terminal.type("\x03")
        await asyncio.sleep(0.1)
        terminal.type("echo al''ive\n")
        await asyncio.sleep(0.2)
    terminal.type("exit 3\n")
    assert await terminal.exited() == 3
    assert [row["detail"] for row in bridge.command("audit") if row["action"] == "attach"] == ["shell"]
    assert terminal.settings == terminal.settings_before
    assert '- "app.py": +1 -1' in (await bridge.event("prompt", message="go on"))["text"]
    await team.ask("@coder and again", "echo: and again", thread)
    assert "terminal" not in (await bridge.event("prompt", message="and again"))["text"].partition("\n")[0]


async def test_a_thread_goes_on_when_attach_is_killed_and_mistakes_are_named(slack, new_bridge, cleanup):
    bridge = await new_bridge(slack).start()
    await slack.ask("!session", "has no session")
    thread = await slack.say("@coder hello")
    await slack.reply(thread, "echo: hello")
    answer, terminal = await attach(slack, bridge, thread, cleanup)
    name = re.search(r"attach (\w+)", answer)[1]
    for words, problem in (([name], "another terminal"), (["0123456789ab"], "No thread with a session")):
        second = Terminal(bridge, "attach", *words)
        cleanup.push_async_callback(second.close)
        await second.shows(problem)
        assert await second.exited() == 2
    assert "needs a terminal" in (await bridge.call("attach", name)).stderr
    terminal.process.kill()
    await slack.say("@coder go on", thread)
    assert "in a terminal" in (await bridge.event("prompt", message="go on"))["text"]
    await until(lambda: not list(bridge.folder.glob("state/terminals/*.json")))
