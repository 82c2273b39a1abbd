"""The ACP SDK takes half a second to load, which commands that start no agent do not pay."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize("command", ["--help", "check", "agents"])
def test_a_command_that_starts_no_agent_does_not_load_the_sdk(command, configure, tmp_path):
    configure(**{name: ([name, "acp"], {}, {}) for name in ("goose", "opencode", "codex-acp", "claude-agent-acp")})
    argv = [sys.executable, "-X", "importtime", "-m", "sidekicks_bridge", command]
    run = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    loaded = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert run.returncode == 0
    assert "cyclopts" in loaded
    assert "acp" not in loaded
