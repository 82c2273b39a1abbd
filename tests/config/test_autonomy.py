import json

import pytest

from sidekicks_bridge.cli.check import check
from tests.support.bridge import make_repository

CONFINED = "autonomy: confined, isolation: worktree"
IN_WORK = "    workspace: work"


@pytest.fixture(autouse=True)
def _workspace(files):
    make_repository(files.folder / "work")


@pytest.mark.parametrize(
    ("settings", "fix"),
    [
        ("autonomy: confined", "Add `isolation: worktree`"),
        (f"{CONFINED}, confine: false", "Remove `confine: false`"),
        (f"{CONFINED}, remote: {{ssh: box}}", "(ssh). Run it on this machine"),
    ],
)
def test_autonomy_is_refused_where_it_cannot_work(files, settings, fix):
    files.add(bridge=f"agents: {{coder: {{{settings}}}}}", sidekicks=IN_WORK)
    assert "agents.coder.autonomy: confined needs" in files.problem() and fix in files.problem()


def test_check_shows_the_network_and_the_key_unless_the_workspace_may_send_that_elsewhere(files, capsys, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "real-key-8c1d2e7a")
    files.add(bridge=f"agents: {{coder: {{{CONFINED}, hosts: [docs.test]}}}}", sidekicks=IN_WORK)
    files.write("sidekicks.yaml", files.sidekicks.read_text().replace("goose", "claude-agent-acp"))
    check(config=files.bridge)
    shown = capsys.readouterr().out
    assert "network: closed, except its model, docs.test;" in shown
    assert "ANTHROPIC_API_KEY stays in the bridge, which sends it to api.anthropic.com" in shown

    own = files.write("work/.claude/settings.json", json.dumps({"env": {"ANTHROPIC_BASE_URL": "https://other.test"}}))
    check(config=files.bridge)
    assert f"ANTHROPIC_API_KEY can be read by its commands: {own} may set a base URL" in capsys.readouterr().out


def test_check_warns_that_hosts_do_not_narrow_an_open_network(files, capsys):
    files.add(bridge="agents: {coder: {hosts: [docs.test]}}", sidekicks=IN_WORK)
    check(config=files.bridge)
    assert "its network is open, so hosts has no effect" in capsys.readouterr().err
