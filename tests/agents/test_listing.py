"""Detection, and `sidekicks-bridge agents`."""

import json
import subprocess

import pytest

from sidekicks_bridge.agents.detection import installed
from tests.support.bridge import PROGRAM


@pytest.fixture
def path(tmp_path):
    (folder := tmp_path / "bin").mkdir()
    for name in ("aider", "amp-acp", "claude", "codex", "codex-acp", "goose", "kimi"):
        (folder / name).touch(0o755)
    (folder / "gemini").touch(0o644)
    return str(folder)


def test_installed_agents_are_found_best_first_with_what_they_lack(path):
    assert [(agent.known.id, agent.usable, agent.missing) for agent in installed(path)] == [
        ("codex", True, ()),
        ("goose", True, ()),
        ("kimi", True, ()),
        ("claude", False, ("claude-agent-acp",)),
        ("amp", False, ("amp",)),
        ("aider", False, ()),
    ]
    assert (installed(path)[2].command, installed(path)[2].args) == ("kimi", ("acp",))


def test_agents_are_listed_without_a_configuration_with_one_and_with_a_faulty_one(path, configure, tmp_path):
    def run(*words, **env):
        env |= {"PATH": path, "HOME": str(tmp_path / "home")}
        return subprocess.run([PROGRAM, "agents", *words], cwd=tmp_path, env=env, capture_output=True, text=True)

    bare = run()
    assert (bare.returncode, bare.stderr) == (0, "")
    assert "No agent is configured" in bare.stdout
    assert "needs claude-agent-acp: npm install -g @agentclientprotocol/claude-agent-acp" in bare.stdout
    assert "no known ACP mode" in bare.stdout

    configure(wild=(["gemini", "--yolo"], {}, {}), own=(["mine"], {}, {}))
    rows = json.loads(run("--json", CHAT_TOKEN="syt_not_a_real_token").stdout)
    assert [(row["name"], row["id"], row["asks"], row["problem"]) for row in rows[:2]] == [
        ("wild", "gemini", "yes", "refused: `--yolo` needs bypassPermissions"),
        ("own", None, "unknown", None),
    ]
    states = {row["id"]: row["state"] for row in rows[2:]}
    assert (states["goose"], states["gemini"], states.get("crush")) == ("installed", "installable", None)

    faulty = run()
    assert faulty.returncode == 2
    assert "CHAT_TOKEN" in faulty.stderr
    assert "goose acp" in faulty.stdout
