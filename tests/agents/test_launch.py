"""What an agent is started with, and which definitions are refused."""

import shlex
from contextlib import nullcontext

import pytest

from sidekicks_bridge.agents.launch import AgentLaunch
from sidekicks_bridge.language import UserFacingError

# The line, its `env`, its settings, and what the refusal names.
BYPASSES = [
    ("gemini --acp --yolo", {}, {}, "--yolo"),
    ("gemini -dy --acp", {}, {}, "-y"),
    ("npx -y @google/gemini-cli --approval-mode auto_edit", {}, {}, "--approval-mode=auto_edit"),
    ("qwen --acp --approvalMode=auto", {}, {}, "--approvalMode=auto"),
    ("qwen --allowed-tools run_shell_command", {}, {}, "--allowed-tools"),
    ("claude-agent-acp --dangerously-skip-permissions", {}, {}, "--dangerously-skip-permissions"),
    ("claude-agent-acp", {}, {"mode": "acceptEdits"}, "mode: acceptEdits"),
    ("goose acp", {"GOOSE_MODE": "smart_approve"}, {}, "GOOSE_MODE=smart_approve"),
    ("goose acp", {}, {"passEnv": ["GOOSE_MODE"]}, "GOOSE_MODE=auto"),
    ("env GOOSE_MODE=auto goose acp", {}, {}, "GOOSE_MODE=auto"),
    ("docker exec -ie GOOSE_MODE=auto box goose acp", {}, {}, "GOOSE_MODE=auto"),
    ("sh -c 'export GOOSE_MODE=auto; goose acp'", {}, {}, "GOOSE_MODE=auto"),
    ("codex-acp", {"INITIAL_AGENT_MODE": "agent-full-access"}, {}, "INITIAL_AGENT_MODE=agent-full-access"),
    ("codex-acp -c approval_policy=never", {}, {}, "-c=approval_policy=never"),
    ("codex-acp", {"CODEX_CONFIG": '{"key": "s3", "approval_policy": "never"}'}, {}, "CODEX_CONFIG"),
    ("vibe-acp", {"VIBE_BYPASS_TOOL_PERMISSIONS": "true"}, {}, "VIBE_BYPASS_TOOL_PERMISSIONS"),
    ("opencode acp", {"OPENCODE_PERMISSION": '{"*": "allow"}'}, {}, "OPENCODE_PERMISSION"),
    ("opencode acp", {"OPENCODE_CONFIG_CONTENT": '{"permission": "allow"}'}, {}, "OPENCODE_CONFIG_CONTENT"),
    ("env -i opencode acp", {}, {}, "OPENCODE_CONFIG_CONTENT"),
    ("cline --acp --auto-approve true", {}, {}, "--auto-approve"),
    ("devin --permission-mode bypass acp", {}, {}, "--permission-mode=bypass"),
    ("kimi acp", {}, {"mode": "yolo"}, "mode: yolo"),
    ("deno run -A npm:@google/gemini-cli --acp -y", {}, {}, "-y"),
    ("ssh box 'my-agent --yolo'", {}, {}, "--yolo"),
]
HARMLESS = [
    ("npx -y @google/gemini-cli --acp --yolo=false --approval-mode default", {}, {}),
    ("qwen --acp --append-system-prompt 'never use --yolo'", {}, {}),
    ("goose acp", {}, {}),
    ("cline --acp --auto-approve false", {}, {}),
    ("kimchi --mode acp", {}, {}),
    ("copilot --acp", {"COPILOT_ALLOW_ALL": "0"}, {}),
    ("env -u DEBUG opencode acp", {"OPENCODE_PERMISSION": '{"bash": {"git status": "allow"}}'}, {}),
    ("deno run --allow-all agent.ts", {}, {}),
    ("/opt/codex-5-acp", {}, {}),
    ("/opt/claude-4.sh", {}, {}),
    ("my-agent -y", {"YOLO": "1"}, {"mode": "careful"}),
]


@pytest.fixture
def launches(configure):
    def make(cases, **more):
        config = configure(
            **{f"a{at}": (shlex.split(case[0]), case[1], case[2] | more) for at, case in enumerate(cases)}
        )
        return [AgentLaunch(agent, config) for agent in config.agents.values()]

    return make


def refusal(launch):
    try:
        launch.refuse_if_unsafe()
    except UserFacingError as refused:
        return str(refused)
    return ""


def test_a_bypass_is_refused_by_name_unless_it_is_allowed(launches, monkeypatch):
    monkeypatch.setenv("GOOSE_MODE", "auto")
    for launch, case in zip(launches(BYPASSES), BYPASSES, strict=True):
        assert f"`{case[3]}`" in refusal(launch), case
    assert {refusal(launch) for launch in launches(BYPASSES, bypassPermissions=True)} == {""}
    harmless = launches(HARMLESS)
    assert [refusal(launch) for launch in harmless] == [""] * len(HARMLESS)
    assert harmless[2].variables()["GOOSE_MODE"] == "approve"


def test_a_program_with_no_acp_mode_is_never_launched(launches):
    claude, aider = launches([("claude", {}, {}), ("uvx aider-chat", {}, {})], bypassPermissions=True)
    assert "has no known ACP mode" in refusal(aider)
    assert "`npm install -g @agentclientprotocol/claude-agent-acp`" in refusal(claude)
    assert "command to `claude-agent-acp`" in refusal(claude)


def test_a_line_that_lacks_the_acp_option_is_noticed(launches):
    lines = ["goose", "npx -y @google/gemini-cli", "gemini --experimental-acp", "hermes-acp", "codex-acp", "mine"]
    missing = [bool(launch.missing_acp_option()) for launch in launches([(line, {}, {}) for line in lines])]
    assert missing == [True, True, False, False, False, False]


def test_an_agent_that_ignores_the_sessions_folder_gets_no_other_than_its_own(launches):
    cases = [("gptme-acp", {}, {"workspaces": {"dev": "work"}}), ("gptme-acp", {}, {})]
    elsewhere, at_home = launches(cases, bypassPermissions=True)
    assert "works only in the folder where it starts" in refusal(elsewhere)
    assert not refusal(at_home)


def test_a_stricter_mode_on_the_line_is_kept(launches):
    cases = [("gemini --approval-mode plan", {}, {}), ("goose acp", {"GOOSE_MODE": "chat"}, {}), ("qwen", {}, {})]
    assert [launch.home_mode for launch in launches(cases)] == ["plan", "chat", "default"]


def test_options_are_added_only_where_they_arrive(launches):
    lines = ["qwen --acp", "sh -c 'qwen --acp'", "qwen -m mine", "gptme-acp", "env -i gptme-acp"]
    plain, scripted, chosen, gptme, cleared = launches([(line, {}, {}) for line in lines], model="m", instructions="-x")
    assert plain.argv() == ("qwen", "--acp", "--model=m", "--append-system-prompt=-x")
    assert (plain.starts_with_instructions, scripted.starts_with_instructions) == (True, False)
    assert (scripted.argv(), list(chosen.options)) == (("sh", "-c", "qwen --acp"), ["instructions"])
    assert (gptme.variables()["GPTME_MODEL"], cleared.options) == ("m", {})
    (other,) = launches([(lines[0], {}, {})], model="n", instructions="-x")
    assert not plain.starts_like(other)
    (long,) = launches([(lines[0], {}, {})], instructions="x" * 200_000)
    assert (long.argv(), long.starts_with_instructions) == (("qwen", "--acp"), False)


@pytest.mark.parametrize(
    ("line", "version", "is_refused"),
    [
        ("opencode acp", "1.0.3", False),
        ("opencode acp", "v2.9.0", False),
        ("opencode acp", "3.0.0", True),
        ("opencode acp", "12.0.0", True),
        ("opencode acp", "", True),
        ("claude-agent-acp", "0.200.0", False),
        ("claude-agent-acp", "1.0.0", True),
        ("kimi acp", "9.0.0", False),
        ("mine", "9.0.0", False),
    ],
)
def test_an_untried_major_version_is_refused_unless_it_need_not_ask(launches, line, version, is_refused):
    (allowed,) = launches([(line, {}, {})], bypassPermissions=True)
    allowed.refuse_if_untried(version)
    (launch,) = launches([(line, {}, {})])
    with pytest.raises(UserFacingError, match="has not been tried") if is_refused else nullcontext():
        launch.refuse_if_untried(version)


def test_our_own_agent_gets_no_provider_variables(launches, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    ours, codex = launches([("sidekicks-agent a.yaml", {}, {}), ("codex-acp", {}, {})])
    assert (ours.known.asks, ours.variables(), codex.variables()["OPENAI_API_KEY"]) == ("yes", {}, "dummy")
