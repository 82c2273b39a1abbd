import json
import os
import subprocess
import tomllib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sidekicks_bridge.agents.catalog import known_agents
from sidekicks_bridge.homes import formats
from sidekicks_bridge.homes.layout import layout_of
from sidekicks_bridge.homes.operator import OperatorSettingsError

TRIED = [known for known in known_agents() if known.tried]
KEY = "sk-dummy-7c1e9f42ab"
# Settings that must stay are marked `kept`, and all that must not `personal`. <> stands for a key.
SETTINGS = {
    "claude": {
        ".claude/settings.json": """{"model": "kept", // mine
            "permissions": {"allow": ["personal"], "deny": ["kept"], "defaultMode": "personal",},
            "hooks": {"Stop": "personal"}, "env": {"ANTHROPIC_API_KEY": "<>", "CLAUDE_CONFIG_DIR": "/personal"}}""",
        ".claude.json": '{"projects": {"/a": {"allowedTools": ["personal"]}}, "mcpServers": {"kept": {}}}',
        ".claude/skills/a/SKILL.md": "---\nallowed-tools:\n- personal\n\n- personal\nname: kept: so\n---\nhooks: kept",
        ".claude/agents/b.md": "---\r\npermissionMode: personal\r\nhooks:\r\n  Stop: personal\r\n---\r\nkept",
        ".claude/projects/-a/memory/MEMORY.md": "personal",
        ".claude/history.jsonl": "personal",
    },
    "codex": {
        ".codex/config.toml": 'model = "kept"\nnotify = ["personal"]\n[profiles.a]\napproval_policy = "personal"',
        ".codex/agents/a.toml": 'name = "kept"\nsandbox_mode = "personal"',
        ".codex/rules/default.rules": "personal",
        ".codex/auth.json": '{"OPENAI_API_KEY": "<>", "tokens": {"refresh_token": "personal"}}',
    },
    "opencode": {
        ".config/opencode/opencode.jsonc": '{/* a */ "model": "kept//x", "plugin": ["personal"]}',
        ".config/opencode/plugins/a.js": "personal",
        ".local/share/opencode/auth.json": """{"a": {"type": "api", "key": "<>"},
            "b": {"type": "oauth", "refresh": "personal"}}""",
    },
    "goose": {
        ".config/goose/config.yaml": "GOOSE_MODEL: kept\nGOOSE_MODE: personal",
        ".config/goose/permission.yaml": "user:\n  always_allow: [personal]\n  ask_before: []\n  never_allow: [kept]",
        ".config/goose/secrets.yaml": "OPENAI_API_KEY: <>",
        ".config/goose/chatgpt_codex/tokens.json": "personal",
    },
    "gemini": {
        ".gemini/settings.json": '{"tools": {"allowed": ["personal"], "exclude": ["kept"]}}',
        ".gemini/.env": "# mine\nexport GEMINI_API_KEY='<>'\nGEMINI_CLI_HOME=/personal",
        ".gemini/oauth_creds.json": "personal",
    },
    "qwen": {".qwen/settings.json": '{"permissions": {"allow": ["personal"]}, "env": {"A_KEY": "<>", "B": "kept"}}'},
    "vibe": {
        ".vibe/config.toml": '[tools.bash]\nallowlist = ["personal"]\ndenylist = ["kept"]',
        ".vibe/hooks.toml": "personal",
        ".vibe/.env": "MISTRAL_API_KEY=<>",
    },
    "fast-agent": {".fast-agent/fast-agent.secrets.yaml": "openai: {api_key: <>, base_url: kept}\nhome: personal"},
    "gptme": {".config/gptme/config.local.toml": 'hooks.scripts = ["personal"]\nenv = {MODEL="kept", A_KEY="<>"}'},
}


@pytest.mark.parametrize("agent_id", SETTINGS)
def test_settings_and_keys_carry_over_and_allow_lists_hooks_and_logins_do_not(homes, agent_id):
    files = {name: text.replace("<>", KEY) for name, text in SETTINGS[agent_id].items()}
    prepared = homes.prepare(agent_id, files)
    seen = homes.reachable(prepared).decode()
    assert seen.count("kept") == "".join(files.values()).count("kept")
    assert "personal" not in seen
    assert KEY in seen
    assert prepared.secrets == (KEY,)
    assert prepared.policy.write == (homes.room,)


def test_every_tried_agent_has_a_layout():
    assert all(layout_of(known).transcripts for known in TRIED)


def test_opencode_keeps_its_denials_and_asks_where_it_was_allowed(homes):
    rules = {"*": "allow", "read": "allow", "bash": {"*": "deny", "git *": "allow"}}
    homes.prepare("opencode", {".config/opencode/opencode.json": json.dumps({"permission": rules})})
    kept = json.loads(homes.text(".config/opencode/opencode.json"))["permission"]
    assert kept == {"read": "allow", "bash": {"*": "deny", "git *": "ask"}}


@pytest.mark.parametrize("homes", ["local"], indirect=True)
@pytest.mark.parametrize("known", TRIED, ids=lambda known: known.id)
def test_what_the_agent_wrote_over_its_settings_is_gone_at_the_next_start(homes, known):
    prepared = homes.prepare(known.id)
    for path in prepared.policy.protected:
        assert path.exists() and not path.is_symlink()
        (path / "planted" if path.is_dir() else path).write_text("planted")
    (homes.room / "notes").write_text("its own")
    assert b"planted" in homes.reachable()
    homes.prepare(known.id)
    assert b"planted" not in homes.reachable()
    assert homes.text("notes") == "its own"


@pytest.mark.parametrize("planted", [".claude", ".claude/skills", ".claude/settings.json", ".config"])
def test_a_link_in_the_home_is_replaced_and_not_followed(homes, planted):
    outside = homes.folder / "outside"
    homes.write(outside, {"settings.json": "marker", "skills/a": "marker"})
    homes.write(homes.room, {planted: outside / "settings.json" if planted.endswith(".json") else outside})
    homes.prepare("claude", {".claude/skills/b/SKILL.md": "b", ".claude/skills/b/run.sh": "b"})
    left = {path.name: path.read_text() for path in outside.rglob("*") if not path.is_dir()}
    assert left == {"settings.json": "marker", "a": "marker"}
    assert homes.text(".claude/skills/b/run.sh") == "b"


def test_an_agent_cannot_block_its_next_start(homes):
    homes.write(homes.room, {".codex/rules/a/b": "planted", ".codex/config.toml/c": "planted"})
    os.mkfifo(homes.room / ".gitconfig")
    for name in (".codex/rules/a", ".codex"):
        (homes.room / name).chmod(0)
    homes.prepare("codex")
    assert b"planted" not in homes.reachable()


def test_variables_name_the_source_and_do_not_lead_out_of_the_home(homes):
    files = {"c/settings.json": '{"model": "a"}', "c/.claude.json": '{"mcpServers": {}}', "x/git/ignore": "*.log"}
    prepared = homes.prepare("claude", files, CLAUDE_CONFIG_DIR="~/c", XDG_CONFIG_HOME=str(homes.operator / "x"))
    assert json.loads(homes.text(".claude/settings.json")) == {"model": "a"}
    assert json.loads(homes.text(".claude/.claude.json")) == {"mcpServers": {}, "hasCompletedOnboarding": True}
    assert homes.text(".config/git/ignore") == "*.log"
    assert prepared.variables == {
        "HOME": str(homes.room),
        "CLAUDE_CONFIG_DIR": f"{homes.room}/.claude",
        "XDG_CONFIG_HOME": f"{homes.room}/.config",
    }


def test_dotfile_links_imports_and_named_files_keep_working(homes):
    prepared = homes.prepare(
        "claude",
        {
            "dotfiles/claude/settings.json": '{"apiKeyHelper": "sh ~/bin/key.sh"}',
            "dotfiles/claude/CLAUDE.md": "See @style.md and @~/notes/team.md",
            "dotfiles/claude/style.md": "style",
            "dotfiles/claude/skills/a": Path("../../shared/a"),
            "dotfiles/claude/skills/everything": homes.operator,
            "dotfiles/claude/skills/loop": Path("loop"),
            "dotfiles/shared/a/SKILL.md": "skill",
            "dotfiles/shared/a/scripts/run.sh": "script",
            ".claude": Path("dotfiles/claude"),
            "notes/team.md": "team",
            "notes/diary.md": "personal",
            "bin/key.sh": "helper",
        },
    )
    names = [".claude/style.md", "notes/team.md", ".claude/skills/a/SKILL.md", ".claude/skills/a/scripts/run.sh"]
    assert [homes.text(name) for name in (*names, "bin/key.sh")] == ["style", "team", "skill", "script", "helper"]
    assert set(prepared.policy.read) == {homes.operator / "dotfiles/shared/a", homes.operator / "bin/key.sh"}


def test_nothing_in_a_workspace_widens_what_the_agent_reads(homes):
    work, private = homes.folder / "work", homes.operator / "private"
    homes.write(private, {"SKILL.md": "marker", "key": "marker"})
    homes.write(work, {"a/SKILL.md": "skill", "a/key": private / "key", "b": private, "r.md": f"@{private}/SKILL.md"})
    files = {".claude/skills/a": work / "a", ".claude/skills/b": work / "b", ".claude/CLAUDE.md": work / "r.md"}
    assert b"marker" not in homes.reachable(homes.prepare("claude", files, untrusted=[work]))
    assert homes.text(".claude/skills/a/SKILL.md") == "skill"
    assert b"marker" in homes.reachable(homes.prepare("claude"))


def test_git_has_the_identity_and_no_logins_or_programs(homes):
    config = """
        [user]
        name = "Ana \\"A\\" Lima"
        signingkey = personal
        [commit]
        gpgsign
        [include]
        path = missing
        path = .config/more
        [includeIf "gitdir:~/work/"]
        path = ~/at-work
        [credential]
        helper = personal
        [url "https://personal@git.example.org/"]
        insteadOf = https://git.example.org/
        [http]
        extraHeader = personal
        proxy = http://ana:personal@proxy.example.org
        [core]
        hooksPath = personal
        excludesFile = ~/ignored
        [filter "lfs"]
        clean = git-lfs clean -- %f
    """
    files = {".config/more": "[user]\nemail = ana@example.org", "at-work": "[user]\nemail = work@example.org"}
    prepared = homes.prepare(None, {".gitconfig": config, "ignored": "*.log", "work/a": "", **files})

    def git(folder, *words):
        variables = {"PATH": os.defpath, "GIT_CONFIG_NOSYSTEM": "1", **prepared.variables}
        return subprocess.check_output(["git", *words], cwd=folder, env=variables, text=True).strip()

    for folder, email in ((homes.room, "ana"), (homes.operator / "work", "work")):
        git(folder, "init", "-q")
        git(folder, "commit", "-qm", "a", "--allow-empty")
        assert git(folder, "log", "--format=%an %ae") == f'Ana "A" Lima {email}@example.org'
    assert git(homes.room, "config", "filter.lfs.clean") == "git-lfs clean -- %f"
    assert git(homes.room, "check-ignore", "a.log") == "a.log"
    assert b"personal" not in homes.reachable(prepared)


def test_registries_carry_over_without_their_tokens(homes):
    url, plain = "https://ana:personal@packages.example.org/", "https://packages.example.org/"
    files = {
        ".npmrc": f"; mine\nregistry={url}\n  @a:registry = {url}\n//example.org/:_authToken=personal\nprefix=/a",
        ".config/uv/uv.toml": f'cache-dir = "/personal"\n[[index]]\nurl = "{url}"\ndefault = true',
        ".pip/pip.conf": f"[global]\nindex-url = {url}\ncache-dir: /personal",
    }
    homes.prepare(None, files)
    assert homes.text(".npmrc") == f"registry={plain}\n@a:registry={plain}\n"
    assert tomllib.loads(homes.text(".config/uv/uv.toml")) == {"index": [{"url": plain, "default": True}]}
    assert homes.text(".config/pip/pip.conf") == f"[global]\nindex-url={plain}\n"


@pytest.mark.parametrize(
    ("agent_id", "name", "text", "problem"),
    [
        ("claude", ".claude/settings.json", f'{{\n"a": {KEY}}}', "is not valid JSON at line 2"),
        ("goose", ".config/goose/secrets.yaml", f"a: b: {KEY}", "is not valid YAML at line 1"),
        ("gemini", ".gemini/settings.json", "[1]", "does not hold keys and values"),
        (None, ".gitconfig", "[user", "cannot be read"),
    ],
)
def test_a_broken_file_is_named_and_not_quoted(homes, agent_id, name, text, problem):
    with pytest.raises(OperatorSettingsError, match=f"{name} {problem}") as raised:
        homes.prepare(agent_id, {name: text})
    assert KEY not in str(raised.value)


def test_a_login_is_linked_and_masked_but_not_copied(homes):
    homes.write(homes.login, {"auth.json": json.dumps({"tokens": {"refresh_token": KEY}})})
    homes.write(homes.room, {".codex/auth.json": "planted"})
    prepared = homes.prepare("codex")
    assert (homes.room / ".codex/auth.json").readlink() == homes.login / "auth.json"
    assert prepared.policy.write == (homes.room, homes.login)
    assert prepared.secrets == (KEY,)

    (homes.login / "auth.json").unlink()
    assert homes.prepare("codex").policy.write == (homes.room,)
    assert not os.path.lexists(homes.room / ".codex/auth.json")


def test_a_link_in_the_login_folder_is_not_read(homes):
    homes.write(homes.folder, {"other.json": json.dumps({"token": KEY})})
    homes.write(homes.login, {"auth.json": homes.folder / "other.json"})
    assert homes.prepare("codex").secrets == ()


VALUES = st.recursive(
    st.text() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats(allow_nan=False) | st.dates(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.dictionaries(st.text(), VALUES, max_size=3))
def test_toml_is_read_back_as_it_was_written(table):
    assert formats.parse(formats.dump(table, "toml"), "toml") == table
