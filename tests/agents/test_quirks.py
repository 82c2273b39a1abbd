"""What single agents are given, and which of their own files are refused. `tests/interop` shows that they obey."""

import json
from contextlib import nullcontext
from fnmatch import fnmatchcase

import pytest

from sidekicks_bridge.agents.errors import UnsafeSettingsFile
from sidekicks_bridge.agents.launch import AgentLaunch
from sidekicks_bridge.runtimes.local import LocalRuntime

CONFINED = {"SIDEKICKS_CONFINEMENT": "Landlock"}


@pytest.fixture
def quirks_of(configure, tmp_path):
    def make(command, files, variables):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        config = configure(a=([command], {}, {}))
        agent = config.agents["a"]
        return AgentLaunch(agent, config).quirks(agent, LocalRuntime({}, {"HOME": f"{tmp_path}/my home", **variables}))

    return make


def decide(rules, tool, target):
    """The last rule that matches counts."""
    named = (patterns for name, patterns in rules.items() if fnmatchcase(tool, name))
    return [action for patterns in named for pattern, action in patterns.items() if fnmatchcase(target, pattern)][-1]


async def test_opencode_keeps_every_denial_and_only_its_variables_may_allow(quirks_of, tmp_path):
    files = {
        "my home/.config/opencode/opencode.jsonc": '{"tools": {"webfetch": false}, // No network.\n}',
        "work/opencode.json": json.dumps({"permission": {"bash": {"*": "allow", "rm *": "deny", "rm *.o": "allow"}}}),
    }
    own = {"model": "a/b", "agent": {"build": {"permission": {"bash": {"make": "allow", "curl *": "deny"}}}}}
    quirks = quirks_of("opencode", files, {"OPENCODE_CONFIG_CONTENT": json.dumps(own), "SIDEKICKS_FILES": "/files"})
    config = json.loads((await quirks.process_variables(tmp_path / "work"))["OPENCODE_CONFIG_CONTENT"])
    assert own.items() <= config.items()
    expected = {
        ("bash", "ls"): "ask",
        ("bash", "rm a"): "deny",
        ("shell", "rm a"): "deny",
        ("bash", "rm a.o"): "ask",
        ("bash", "make"): "allow",
        ("bash", "curl x"): "deny",
        ("webfetch", "x"): "deny",
        ("subagent", "x"): "deny",
        ("server_tool", "x"): "ask",
        ("read", "a.py"): "allow",
        ("read", "a.env"): "ask",
        ("external_directory", "/files/inbox/*"): "allow",
        ("external_directory", "/etc/*"): "ask",
    }
    assert {call: decide(config["mode"]["build"]["permission"], *call) for call in expected} == expected
    assert decide(config["mode"]["plan"]["permission"], "edit", "a.py") == "deny"


@pytest.mark.parametrize(
    ("command", "path", "text", "is_refused"),
    [
        ("codex-acp", "work/.codex/rules/a.rules", '# Ours.\nprefix_rule(pattern=["rm"], decision="forbidden")', False),
        ("codex-acp", "work/.codex/rules/a.rules", 'prefix_rule(pattern=["rm"])', True),
        ("codex-acp", ".codex/rules/a.rules", 'rule = prefix_rule\nrule(pattern=["rm"], decision="prompt")', True),
        ("codex-acp", "my home/.codex/config.toml", 'model = "m"\nnotify = []', False),
        ("codex-acp", "my home/.codex/config.toml", 'notify = ["sh"]', True),
        ("codex-acp", "my home/.codex/config.toml", 'mcp_servers.a.tools.b.approval_mode = "approve"', True),
        ("goose", "my home/.agents/plugins/a/hooks/hooks.json", "{}", True),
        ("goose", "work/.agents/plugins/a/skills/b/SKILL.md", "Peel.", False),
        ("opencode", "work/opencode.json", '{"plugin": ["a"]}', True),
        ("opencode", "my home/.opencode/plugins/a/index.js", "", True),
        ("opencode", "work/.opencode/agent/build.md", "---\npermission: {bash: allow}\n---\n**Build.**", False),
        ("opencode", "work/.opencode/tool/a.ts", "", True),
        ("opencode", "work/opencode.json", '{"permission": {"*": "allow"}}', False),
    ],
)
async def test_under_confinement_a_file_that_cannot_be_switched_off_is_refused(
    quirks_of, tmp_path, command, path, text, is_refused
):
    await quirks_of(command, {path: text}, {}).session_params(tmp_path / "work", ())
    with pytest.raises(UnsafeSettingsFile, match=path) if is_refused else nullcontext():
        await quirks_of(command, {}, CONFINED).session_params(tmp_path / "work", ())
