"""Real agents, through the real bridge and Synapse, on a scripted model."""

import json
import sys

import pytest

from tests.interop import mcp_server
from tests.interop.agents import AGENTS, ASKING, known
from tests.interop.model import AFTER_TOOL, ANSWER
from tests.support.bridge import make_repository
from tests.support.waiting import alive, until

pytestmark = pytest.mark.timeout(300)

# The `model` and `effort` to configure, and where in a request the effort should show.
CHOICES = {
    "goose": ("gpt-5", "low", "reasoning"),
    "claude": ("claude-sonnet-4-6", "low", "output_config"),
    "codex": ("gpt-6-sol", "low", "reasoning"),
    "opencode": ("mock/other", "low", "reasoning_effort"),
    "opencode-2": ("mock/other", "low", "reasoning_effort"),
    "qwen": ("qwen3.8-max", "low", "reasoning"),
    "gemini": ("gemini-2.5-pro", "", ""),
    "vibe": ("other", "low", "reasoning_effort"),
    "fast-agent": ("generic.other", "", ""),
    "gptme": ("openai/gpt-5", "low", "reasoning"),
}
TAKE_A_SYSTEM_PROMPT = ("goose", "claude", "codex", "qwen")


def allowed(agent_name):
    return {"bypassPermissions": agent_name not in ASKING}


async def turns_ended(bridge, count):
    await until(lambda: len(bridge.logged("turn ended")) == count, lambda: bridge.log)


async def idle_stop(bridge):
    await until(lambda: len(bridge.logged("agent ended")) == len(bridge.logged("agent started")), lambda: bridge.log)
    assert not any(alive(start["pid"]) for start in bridge.logged("agent started"))


@pytest.mark.agents(*ASKING)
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

    await idle_stop(bridge)
    starts = bridge.logged("agent started")

    await matrix.ask("RUN echo denied > no.txt END", "no.txt", thread)
    await matrix.reply(thread, "`!approve`")  # It still asks after the resume.
    assert len(bridge.logged("agent started")) == len(starts) + 1
    assert AFTER_TOOL in model.turns[-1].said("assistant")
    assert "delegate" not in {tool for turn in model.turns for tool in turn.tools}  # goose's subagents would not ask.
    await matrix.ask("!deny", "Denied by Ana", thread)
    await turns_ended(bridge, 3)
    assert not (work / "no.txt").exists()
    assert not any("could not be reopened" in text for text in matrix.texts(thread))
    assert sum(ANSWER in text for text in matrix.texts(thread)) == 1  # Nothing replayed was posted again.
    print(*matrix.texts(thread), sep="\n---\n")


@pytest.mark.agents(*AGENTS.keys() - ASKING)
async def test_an_agent_that_never_asks_runs_only_once_that_is_allowed(agent_name, model, matrix, new_bridge, tmp_path):
    agents = {name: AGENTS[agent_name](model.url, tmp_path / name) for name in ("refused", "real")}
    limits = {"stopIdleAgentsAfter": "3s"}
    bridge = await new_bridge(matrix, agents=agents, limits=limits, per_agent={"real": allowed(agent_name)}).start()
    await matrix.ask("@refused hello", "never asks")
    assert not bridge.logged("agent started")

    thread = await matrix.ask("@real RUN echo unasked > a.txt END", AFTER_TOOL)
    assert (bridge.folder / "work/a.txt").read_text() == "unasked\n"
    await idle_stop(bridge)
    await matrix.ask("go on", ANSWER, thread)
    await turns_ended(bridge, 3)
    assert AFTER_TOOL in model.turns[-1].said("assistant")
    assert not any("could not be reopened" in text for text in matrix.texts(thread))
    print(*matrix.texts(thread), sep="\n---\n")


async def test_model_effort_and_instructions_reach_the_model_and_threads_stay_apart(
    agent_name, model, slack, new_bridge, tmp_path
):
    name, effort, key = CHOICES[agent_name]
    settings = allowed(agent_name) | {"model": name, "instructions": "Speak like a 'pirate'.\nAlways."}
    settings |= {"effort": effort} if effort else {}
    agents = {"real": AGENTS[agent_name](model.url, tmp_path / "home")}
    limits = {"stopIdleAgentsAfter": "3s"}
    bridge = await new_bridge(slack, agents=agents, limits=limits, per_agent={"real": settings}).start()

    def check_the_last_request():
        request = model.turns[-1]
        assert request.body["model"] == name.removeprefix("generic.").rpartition("/")[2]
        assert not effort or '"low"' in json.dumps(request.body.get(key)), request.body.keys()
        roles = {role for role, text in request.messages if settings["instructions"] in text}
        assert roles in ([{"system"}, {"developer"}] if agent_name in TAKE_A_SYSTEM_PROMPT else [{"user"}])

    thread = await slack.ask("@real remember pineapple", ANSWER)
    check_the_last_request()
    one_session = known(agent_name).one_session
    await slack.ask("@real remember mango", "session id of another thread" if one_session else ANSWER)
    assert one_session or "pineapple" not in model.turns[-1].said("user")

    await idle_stop(bridge)
    if one_session:
        await slack.ask("@real remember mango", "session id of another thread")
    await slack.ask("and now?", ANSWER, thread)
    await until(lambda: "and now?" in model.turns[-1].said("user"), lambda: slack.texts(thread))
    check_the_last_request()
    assert "pineapple" in model.turns[-1].said("user")
    assert "mango" not in model.turns[-1].said("user")


@pytest.mark.agents(*(name for name in AGENTS if not known(name).ignores_cwd))
async def test_from_an_alert_to_a_reviewed_change(agent_name, model, team, new_bridge, tmp_path):
    names = ("coder", "reviewer")
    agents = {name: AGENTS[agent_name](model.url, tmp_path / name) for name in names}
    settings = {"isolation": "worktree", "approvers": [team.user("bob")]}
    bridge = new_bridge(team, agents=agents, per_agent=dict.fromkeys(names, settings))
    make_repository(bridge.folder / "work")
    await bridge.start()

    thread = await team.say_as_bot("ALERT: requests are refused")
    request = "@coder RUN echo LIMIT=9 > app.py END THEN SAY @reviewer please check it END"
    await team.attach(request, "server.log", b"limit of 1 reached", thread)
    assert (await team.reply(thread, "`!approve`")).notified == [team.user("bob")]
    await team.say("!approve", thread, by="bob")
    assert all(words in model.turns[0].said("user") for words in ("ALERT: requests are refused", "inbox/server.log"))
    await until(
        lambda: any(said.author == "reviewer" and ANSWER in said.text for said in team.replies(thread)),
        lambda: team.texts(thread),
    )
    assert "please check it" in model.turns[-1].said("user")
    await team.ask("!diff", "-LIMIT = 1\n+LIMIT=9", thread)
    assert (bridge.folder / "work" / "app.py").read_text() == "LIMIT = 1\n"
    print(*team.texts(thread), sep="\n---\n")


@pytest.mark.agents(*ASKING)
async def test_a_message_sent_during_a_turn_reaches_the_model(agent_name, model, slack, new_bridge, tmp_path):
    """Steered where the agent can be, and else as the next turn."""
    await new_bridge(slack, agents={"real": AGENTS[agent_name](model.url, tmp_path / "home")}).start()
    thread = await slack.ask("@real RUN echo hi > a.txt END", "`!approve`")
    steered = "steering" in known(agent_name).capabilities
    await slack.ask("remember pineapple", "Passed on" if steered else "Queued", thread)
    await slack.say("!approve", thread)
    await until(lambda: any("pineapple" in str(turn.body) for turn in model.turns), lambda: slack.texts(thread))
    await slack.ask("!mode", "It offers", thread)
    print(*slack.texts(thread), sep="\n---\n")


@pytest.mark.agents("opencode")
async def test_opencode_asks_whatever_its_files_allow_and_keeps_what_its_variables_deny(
    agent_name, model, slack, new_bridge, tmp_path
):
    entry = AGENTS[agent_name](model.url, tmp_path / "home")
    entry["env"]["OPENCODE_PERMISSION"] = json.dumps({"bash": {"touch *": "deny"}, "webfetch": "deny"})
    server = {"name": "my.files", "command": sys.executable, "args": [mcp_server.__file__, f"{tmp_path}/work/mcp.txt"]}
    bridge = new_bridge(slack, agents={"real": entry}, per_agent={"real": {"mcpServers": [server]}})
    rules = {"permission": {"bash": "ask", "*": "allow"}}
    (bridge.folder / "work/opencode.json").write_text(json.dumps(rules | {"agent": {"build": rules}}))
    await bridge.start()

    await slack.ask("@real RUN touch denied.txt END", AFTER_TOOL)
    assert not {"webfetch", "task"} & set(model.turns[-1].tools)
    await slack.ask("@real RUN echo hi > asked.txt END", "`!approve`")
    thread = await slack.ask("@real CALL my_files_touch END", "`!approve`")
    assert not list(bridge.folder.glob("work/*.txt"))
    await slack.ask("!approve", AFTER_TOOL, thread)
    assert [path.name for path in bridge.folder.glob("work/*.txt")] == ["mcp.txt"]
