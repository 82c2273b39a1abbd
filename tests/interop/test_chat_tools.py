"""Real agents use the bridge's own tools, through the real bridge."""

import json
import sys

import pytest

from tests.interop import mcp_server
from tests.interop.agents import AGENTS
from tests.interop.test_asking import MCP_CALLS
from tests.interop.test_autonomy import questions, turn_ends
from tests.persona import model as persona_model
from tests.persona.rig import AGENT, PROGRAM, agent, write
from tests.support.bridge import make_repository
from tests.support.waiting import until

pytestmark = pytest.mark.timeout(400)

PREFIXES = {
    "claude": "mcp__sidekicks__",
    "codex": "mcp__sidekicks/",
    "goose": "sidekicks__",
    "opencode": "sidekicks_",
    "gemini": "mcp_sidekicks_",
}


def call(agent_name, tool, **arguments):
    if agent_name == "opencode-2":
        code = f"return await tools.sidekicks.{tool}({json.dumps(arguments)})"
        return f"CALL execute {json.dumps({'code': code})} END"
    if agent_name == "qwen":
        return f"CALL tool_call {json.dumps({'name': f'mcp__sidekicks__{tool}', 'arguments': arguments})} END"
    return f"CALL {PREFIXES[agent_name]}{tool} {json.dumps(arguments)} END"


@pytest.fixture
def real(agent_name, model, slack, new_bridge, tmp_path):
    def make(**settings):
        home = tmp_path / "operator"
        entry = AGENTS[agent_name](model.url, home)
        entry["env"]["GEMINI_CLI_TRUST_WORKSPACE"] = "true"
        return new_bridge(slack, agents={"real": entry}, env={"HOME": str(home)}, per_agent={"real": settings})

    return make


@pytest.mark.agents(*PREFIXES, "opencode-2", "qwen")
@pytest.mark.parametrize("autonomy", ["ask", "confined"])
async def test_it_searches_keeps_a_note_and_sets_a_reminder(agent_name, autonomy, real, model, slack):
    slack.fake.retries = False  # So that the bridge has to read it back.
    await slack.say("We decided to name the release Heron.", by="bob")
    slack.fake.retries = True
    bridge = real(autonomy=autonomy, isolation="worktree")
    make_repository(bridge.folder / "work")
    await bridge.start()
    thread = await slack.say(f"@real {call(agent_name, 'search_chat', query='decide release')}")
    await turn_ends(bridge, slack, thread, 1)
    assert "> We decided to name the release Heron." in model.turns[-1].said("tool")

    await bridge.restart()  # The session is resumed with another token.
    await slack.say(call(agent_name, "remember", text="Never deploy on Fridays."), thread)
    await turn_ends(bridge, slack, thread, 1)
    await slack.reply(thread, "added note 1: Never deploy on Fridays.")
    assert not questions(slack, thread)

    await slack.say(call(agent_name, "schedule", when="in 2 hours", prompt="Remind Ana to merge."), thread)
    await turn_ends(bridge, slack, thread, 2)
    await confirm_reminder(slack, thread)


async def confirm_reminder(slack, thread):
    await slack.reply(thread, "Set this reminder?")
    assert len(questions(slack, thread)) == 1
    await slack.ask("!approve", "Reminder 1 is set", thread)


async def test_a_persona_does_the_same(slack, new_bridge, cleanup, tmp_path):
    model = await cleanup.enter_async_context(persona_model.scripted_model())
    acme = {"provider": {"id": "acme", "base_url": f"{model.url}/v1", "key_required": False}}
    acme["models"] = [{"id": "m", "supports_tools": True}]
    files = {AGENT: agent(model={"provider": "acme"}), "providers/acme.toml": acme}
    definition = {"command": PROGRAM, "args": [str(write(tmp_path / "registry", files) / AGENT)]}
    await slack.say("We decided to name the release Heron.", by="bob")
    await new_bridge(slack, agents={"atlas": definition}).start()
    model.replies += [
        persona_model.call("mcp_sidekicks_search_chat", query="decide release"),
        persona_model.call("mcp_sidekicks_remember", text="Never deploy on Fridays."),
        persona_model.call("mcp_sidekicks_forget", number=9),
        persona_model.call("mcp_sidekicks_schedule", when="in 2 hours", prompt="Remind Ana to merge."),
        "All done.",
    ]
    thread = await slack.ask("@atlas go", "All done.")
    assert "> We decided to name the release Heron." in model.results[0]
    assert model.results[2].startswith("Error: This room has no note 9")
    await slack.reply(thread, "added note 1: Never deploy on Fridays.")
    await confirm_reminder(slack, thread)


@pytest.mark.agents("opencode", "opencode-2")
async def test_threads_in_one_folder_are_not_mixed_up_and_cut_no_call(agent_name, real, model, slack):
    server = {"name": "files", "command": sys.executable, "args": [mcp_server.__file__]}
    bridge = real(mcpServers=[server])
    made, gate = bridge.script_folder / "mcp.txt", bridge.script_folder / "gate-mcp"
    server["args"] += [str(made), str(gate)]
    await bridge.start()
    tool, arguments = MCP_CALLS[agent_name]
    first = await slack.say(f"@real CALL {tool} {json.dumps(arguments)} END")
    await slack.reply(first, "`!approve`", limit=90)
    await slack.say("!approve", first)
    await until(made.exists)

    second = await slack.say(f"@real {call(agent_name, 'remember', text='From Bob.')}", by="bob")
    await slack.reply(second, "added note 1: From Bob.", limit=60)
    await turn_ends(bridge, slack, second, 1)
    gate.touch()
    await turn_ends(bridge, slack, first, 2)
    assert "done" in model.turns[-1].said("tool")

    await slack.say(call(agent_name, "remember", text="From Ana."), first)
    await slack.reply(first, "added note 2: From Ana.", limit=60)
    listing = (await slack.reply(await slack.say("!notes"), "From Ana.")).text
    assert "From Bob. (real for Bob" in listing and "From Ana. (real for Ana" in listing
