"""`sidekicks-bridge login`, with scripts that stand in for the agents' own sign-ins."""

import json
import stat

import pytest

from sidekicks_bridge.config.load import load
from sidekicks_bridge.homes.logins import login_advice


@pytest.fixture
def bridge_with(new_bridge, slack, tmp_path):
    def make(program, script="", args=(), env=None, **settings):
        (tmp_path / program).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / program).chmod(0o755)
        own = {"HOME": str(tmp_path / "operator"), **(env or {})}
        agents = {"coder": {"command": "env", "args": [str(tmp_path / program), *args], "env": own}}
        bridge = new_bridge(slack, agents=agents, per_agent={"coder": settings})
        bridge.write()
        return bridge

    return make


async def test_only_the_login_is_kept_and_a_second_provider_is_added(bridge_with):
    script = """
        [ "$1 $2" = "auth login" ] && [ "$3" != broken ] || exit 3
        mkdir -p ~/.local/share/opencode && cd ~/.local/share/opencode && touch log
        [ "$3" = nothing ] || echo "{\\"$3\\": {}}" > auth.json
    """
    bridge = bridge_with("opencode", script, ["acp"])
    results = [await bridge.call("login", "coder", "--", word) for word in ("first", "second", "broken", "nothing")]
    assert [done.returncode for done in results] == [0, 0, 1, 1]
    assert "status 3" in results[2].stderr and "saved no login" in results[3].stderr
    folder, login = sorted((bridge.folder / "state/logins").rglob("*"))
    assert (folder.name, login.name) == ("coder", "auth.json")
    assert json.loads(login.read_text()) == {"first": {}, "second": {}}
    assert [stat.S_IMODE(path.stat().st_mode) for path in (folder, login)] == [0o700, 0o600]


@pytest.mark.parametrize(
    ("program", "name", "settings", "words"),
    [
        ("codex-acp", "nobody", {}, "no agent named nobody. Choose one of: coder"),
        ("qwen", "coder", {}, "knows no sign-in for coder. Give it OPENAI_API_KEY"),
        ("my-agent", "coder", {}, "knows no sign-in for coder"),
        ("codex-acp", "coder", {"confine": False}, "`confine: false`"),
        ("codex-acp", "coder", {"remote": {"ssh": "box.invalid"}}, "runs elsewhere (ssh box.invalid)"),
    ],
)
async def test_a_refusal_names_its_cause(bridge_with, program, name, settings, words):
    done = await bridge_with(program, **settings).call("login", name)
    assert done.returncode == 2
    assert words in done.stderr


async def test_the_advice_is_given_while_only_the_operator_has_a_subscription(bridge_with, tmp_path, monkeypatch):
    def advice(**more):
        bridge = bridge_with("codex-acp", **more)
        return login_advice(load(bridge.folder / "bridge.yaml"), "coder")

    for name in ("OPENAI_API_KEY", "CODEX_API_KEY", "CODEX_HOME"):
        monkeypatch.delenv(name, raising=False)
    own = tmp_path / "operator/.codex/auth.json"
    own.parent.mkdir(parents=True)
    own.write_text('{"OPENAI_API_KEY": "dummy", "tokens": null}')
    assert advice() is None
    own.write_text('{"tokens": {"refresh_token": "dummy"}}')
    assert "Run `sidekicks-bridge login coder`" in advice()
    assert advice(confine=False) is None
    assert advice(env={"OPENAI_API_KEY": "dummy-key"}) is None

    bridge = bridge_with("codex-acp", "echo {} > ~/.codex/auth.json")
    assert (await bridge.call("login", "coder")).returncode == 0
    assert login_advice(load(bridge.folder / "bridge.yaml"), "coder") is None
