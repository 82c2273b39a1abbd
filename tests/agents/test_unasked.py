"""Which requests are approved unasked with `autonomy: confined`. Their shapes are those of the real agents."""

import pytest

from sidekicks_bridge.agents.launch import AgentLaunch
from sidekicks_bridge.config.mcp import McpServer
from sidekicks_bridge.confinement.backends import ConfinementBackend
from sidekicks_bridge.confinement.network import ClosedNetwork
from sidekicks_bridge.confinement.policy import Policy
from sidekicks_bridge.confinement.runtime import ConfinedRuntime

CLOSED = ClosedNetwork("receiver", "ticket", 1)
SERVERS = {"mcpServers": [{"name": "files", "command": "server"}]}
COMMAND = {"kind": "execute", "title": "make mcp", "rawInput": {"command": "make mcp"}}


@pytest.fixture
def quirks_of(configure):
    def make(command, settings, network=CLOSED):
        config = configure(a=([command], {"SIDEKICKS_NETWORK": "closed"}, settings))
        launch = AgentLaunch(config.agents["a"], config)
        runtime = ConfinedRuntime(launch.runtime, ConfinementBackend("bubblewrap", ""), Policy(), {}, network)
        return launch.quirks(launch.agent, runtime)

    return make


def stays_inside(quirks, call, mode=None, **params):
    return quirks.read_request({"sessionId": "s", "toolCall": {"toolCallId": "c", **call}, **params}, mode).stays_inside


@pytest.mark.parametrize(
    ("command", "inside", "outside"),
    [
        ("claude-agent-acp", {"kind": "fetch"}, {"kind": "switch_mode"}),
        ("claude-agent-acp", COMMAND, {"kind": "other", "name": "mcp__files__touch"}),
        ("goose", {"kind": "other", "title": "shell · make"}, {"kind": "execute", "title": "files: shell · make"}),
        ("opencode", {"kind": "edit"}, {"kind": "search", "title": "context7_resolve_library_id"}),
        ("qwen", COMMAND, {"kind": "read", "_meta": {"toolName": "mcp__files__read"}}),
        ("gemini", COMMAND, {"kind": "fetch"}),
        ("sidekicks-agent", {"kind": "fetch"}, {"kind": "other", "title": "mcp_files_touch"}),
    ],
)
def test_an_agents_own_tools_go_unasked_and_others_do_not(quirks_of, command, inside, outside):
    quirks = quirks_of(command, SERVERS)
    assert stays_inside(quirks, inside) and not stays_inside(quirks, outside)
    assert not stays_inside(quirks, inside, "plan")
    assert not stays_inside(quirks_of(command, SERVERS, network=None), inside)


def test_an_unknown_agent_asks_for_everything_once_it_has_an_mcp_server(quirks_of):
    assert stays_inside(quirks_of("unknown", {}), COMMAND)
    assert not stays_inside(quirks_of("unknown", {}), {"title": "make"})
    assert not stays_inside(quirks_of("unknown", SERVERS), COMMAND)


def test_a_request_that_only_names_a_call_goes_by_that_sessions_update(quirks_of):
    quirks = quirks_of("vibe-acp", SERVERS)
    quirks.note_update({"sessionId": "s", "update": {"toolCallId": "c", "kind": "execute"}})
    assert stays_inside(quirks, {}) and not stays_inside(quirks, {}, sessionId="other")


def test_codex_gets_full_access_only_while_it_has_no_mcp_server(quirks_of):
    assert quirks_of("codex-acp", {}).confined_mode == "agent-full-access"
    assert quirks_of("codex-acp", {}, network=None).confined_mode is None
    quirks = quirks_of("codex-acp", SERVERS)
    assert quirks.confined_mode is None and "require_escalated" in quirks.system_prompt()
    assert not stays_inside(quirks, {"kind": "execute"}, _meta={"is_mcp_tool_approval": True})


def test_an_mcp_program_is_told_of_the_proxy(quirks_of):
    server = quirks_of("codex-acp", {}).mcp_server(McpServer(name="files", command="server"))
    assert {"name": "HTTPS_PROXY", "value": "http://127.0.0.1:1"} in server["env"]
