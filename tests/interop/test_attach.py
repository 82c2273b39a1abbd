"""A person takes a thread over in a real agent's own terminal program, and hands it back."""

import asyncio
import re

import pytest

from tests.interop.agents import AGENTS
from tests.interop.model import ANSWER
from tests.support.bridge import make_repository
from tests.support.terminal import Terminal
from tests.support.waiting import until

pytestmark = [pytest.mark.timeout(300), pytest.mark.agents("claude", "codex", "opencode", "goose")]

READY = {"goose": "goose is ready"}
"""What each shows once it takes input. The others show the conversation so far."""
QUESTIONS = {"I trust this folder": "\x1b[B"}
"""What Claude asks as it opens, and the arrow key that leads to yes."""


async def enter(terminal, keys):
    """With a person's pauses: keys that come at once are dropped, or count as a paste."""
    for part in (keys, "\r"):
        await asyncio.sleep(1.5)
        terminal.type(part)


@pytest.mark.parametrize("autonomy", ["ask", "confined"])
async def test_what_is_said_in_the_terminal_is_known_in_the_thread(
    agent_name, autonomy, model, slack, new_bridge, tmp_path, cleanup
):
    home = tmp_path / "operator"
    settings = {"real": {"isolation": "worktree", "autonomy": autonomy}}
    entry = AGENTS[agent_name](model.url, home)
    bridge = new_bridge(slack, agents={"real": entry}, env={"HOME": str(home)}, per_agent=settings)
    make_repository(bridge.folder / "work")
    await bridge.start()
    thread = await slack.say("@real first-in-the-chat")
    await slack.reply(thread, ANSWER, limit=90)
    await slack.say("!session", thread)
    answer = (await slack.reply(thread, "sidekicks-bridge attach")).text

    terminal = Terminal(bridge, *re.search(r"attach \w+ --agent \w+", answer)[0].split())
    cleanup.push_async_callback(terminal.close)
    ready, questions = READY.get(agent_name, "scripted answer"), dict(QUESTIONS)
    while not terminal.has(ready):
        await until(lambda: any(map(terminal.has, (ready, *questions))), lambda: terminal.text[-3000:], 20)
        for question in list(filter(terminal.has, questions)):
            await enter(terminal, questions.pop(question))
    await enter(terminal, "said-in-the-terminal")
    await until(lambda: "said-in-the-terminal" in model.turns[-1].said("user"), lambda: terminal.text[-3000:], 20)
    assert "first-in-the-chat" in model.turns[-1].said("user")

    await slack.say("@real back-in-the-chat", thread)
    await slack.reply(thread, "open in a terminal")
    await enter(terminal, "/exit")
    assert await terminal.exited() == 0
    await until(lambda: len(bridge.logged("turn ended")) == 2, lambda: slack.texts(thread), 90)
    said = model.turns[-1].said("user")
    assert "back-in-the-chat" in said and "continued this session" in said
    assert "said-in-the-terminal" in said
