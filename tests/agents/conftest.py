import json

import pytest

from sidekicks_bridge.config.load import load


@pytest.fixture
def configure(tmp_path, monkeypatch):
    """Writes and loads a configuration. Each agent is a command line's words, its `env`, and its settings."""
    monkeypatch.setenv("CHAT_TOKEN", "syt_not_a_real_token")

    def write(**agents):
        matrix = {"homeserver": "http://127.0.0.1:1", "user": "@bot:example.org", "accessToken": "${CHAT_TOKEN}"}
        definitions = [
            {"name": name, "command": words[0], "args": words[1:], "env": env, "workspace": "work"}
            for name, (words, env, _) in agents.items()
        ]
        channels = [{"name": "dev", "agents": list(agents)}]
        settings = {name: own for name, (_, _, own) in agents.items()}
        (tmp_path / "work").mkdir(exist_ok=True)
        (tmp_path / "sidekicks.yaml").write_text(
            json.dumps({"version": 1, "agents": definitions, "channels": channels})
        )
        bridge = {"version": 1, "stateDir": "state", "matrix": matrix, "agents": settings}
        (tmp_path / "bridge.yaml").write_text(json.dumps(bridge))
        return load(tmp_path / "bridge.yaml")

    return write
