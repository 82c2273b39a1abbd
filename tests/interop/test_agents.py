"""Real agents, through the real bridge and Synapse, on a scripted model."""

from tests.interop.agents import AGENTS
from tests.interop.model import AFTER_TOOL, ANSWER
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
