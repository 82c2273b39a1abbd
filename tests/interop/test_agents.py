"""Real agents, through the real bridge and Synapse, on a scripted model."""

from tests.interop.agents import AGENTS
from tests.interop.model import AFTER_TOOL, ANSWER
from tests.support.bridge import make_repository
from tests.support.waiting import alive, until


async def test_a_mention_a_request_a_tool_call_an_idle_stop_and_a_resumed_follow_up(
    agent_name, model, matrix, new_bridge, tmp_path
):
    entry = AGENTS[agent_name](model.url, tmp_path / "home")
    bridge = await new_bridge(matrix, agents={"real": entry}, limits={"stopIdleAgentsAfter": "3s"}).start()
    work = bridge.folder / "work"

    thread = await matrix.ask("@real remember the word pineapple", ANSWER)

    await matrix.ask("RUN echo approved > yes.txt END", "`!approve`", thread)
    assert "echo approved > yes.txt" in matrix.texts(thread)[-1]
    assert not (work / "yes.txt").exists()
    await matrix.ask("!approve", AFTER_TOOL, thread)
    assert (work / "yes.txt").read_text() == "approved\n"

    await until(lambda: len(bridge.logged("agent ended")) == len(bridge.logged("agent started")), lambda: bridge.log)
    starts = bridge.logged("agent started")
    assert not any(alive(start["pid"]) for start in starts)

    await matrix.ask("RUN echo denied > no.txt END", "no.txt", thread)
    await matrix.reply(thread, "`!approve`")  # It still asks after the resume.
    assert len(bridge.logged("agent started")) == len(starts) + 1
    assert AFTER_TOOL in model.turns[-1].said("assistant")
    await matrix.ask("!deny", "Denied by Ana", thread)
    await until(lambda: len(bridge.logged("turn ended")) == 3, lambda: bridge.log)
    assert not (work / "no.txt").exists()
    assert not any("could not be reopened" in text for text in matrix.texts(thread))
    assert sum(ANSWER in text for text in matrix.texts(thread)) == 1  # Nothing replayed was posted again.
    print(*matrix.texts(thread), sep="\n---\n")


async def test_from_an_alert_to_a_reviewed_change(agent_name, model, team, new_bridge, tmp_path):
    names = ("coder", "reviewer")
    agents = {name: AGENTS[agent_name](model.url, tmp_path / name) for name in names}
    settings = {name: {"isolation": "worktree", "approvers": [team.user("bob")]} for name in names}
    bridge = new_bridge(team, agents=agents, per_agent=settings)
    make_repository(bridge.folder / "work")
    await bridge.start()

    thread = await team.say_as_bot("ALERT: requests are refused")
    request = "@coder RUN echo LIMIT=9 > app.py END THEN SAY @reviewer please check it END"
    await team.attach(request, "server.log", b"limit of 1 reached", thread)
    assert (await team.reply(thread, "`!approve`")).notified == [team.user("bob")]
    assert all(words in model.turns[-1].said("user") for words in ("ALERT: requests are refused", "inbox/server.log"))
    await team.say("!approve", thread, by="bob")
    await until(
        lambda: any(said.author == "reviewer" and ANSWER in said.text for said in team.replies(thread)),
        lambda: team.texts(thread),
    )
    assert "please check it" in model.turns[-1].said("user")
    await team.ask("!diff", "-LIMIT = 1\n+LIMIT=9", thread)
    assert (bridge.folder / "work" / "app.py").read_text() == "LIMIT = 1\n"
    print(*team.texts(thread), sep="\n---\n")


async def test_a_message_sent_during_a_turn_reaches_the_model(agent_name, model, slack, new_bridge, tmp_path):
    """Steered where the agent can be, and else as the next turn."""
    await new_bridge(slack, agents={"real": AGENTS[agent_name](model.url, tmp_path / "home")}).start()
    thread = await slack.ask("@real RUN echo hi > a.txt END", "`!approve`")
    await slack.ask("remember pineapple", "Passed on" if agent_name in ("claude", "codex") else "Queued", thread)
    await slack.say("!approve", thread)
    await until(lambda: any("pineapple" in str(turn.body) for turn in model.turns), lambda: slack.texts(thread))
    await slack.ask("!mode", "It offers", thread)
    print(*slack.texts(thread), sep="\n---\n")
