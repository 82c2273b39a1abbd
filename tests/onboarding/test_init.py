import json
from pathlib import Path

from sidekicks_bridge.config.env_file import read_env_file
from tests.onboarding.machine import KEY, read
from tests.support.bridge import make_repository


async def test_from_a_repository_to_a_healthy_team_that_needs_no_shell(machine, slack, on_slack):
    repository = machine.home / "project"
    make_repository(repository)
    machine.install("goose")
    machine.install("gptme-acp")
    machine.install("claude")
    done = await machine.run("init", *on_slack, cwd=repository, OPENAI_API_KEY=KEY, GOOSE_MODEL="m-1", OTHER_TOKEN="x")

    assert done.status == 0, done.text
    assert "never asks" in done.text and "needs claude-agent-acp" in done.text and "the shell of" in done.text
    (agent,), bridge = read(repository / "sidekicks.yaml")["agents"], read(repository / "bridge.yaml")
    assert (agent["name"], agent["command"], agent["workspace"]) == ("goose", str(machine.bin / "goose"), ".")
    assert agent["env"] == {"GOOSE_MODEL": "m-1"}
    assert bridge["agents"] == {"goose": {"isolation": "worktree"}}
    assert (bridge["slack"]["users"], bridge["slack"]["rooms"]) == ([], {"dev": "#dev"})
    secrets = Path(bridge["envFile"])
    assert secrets.stat().st_mode & 0o777 == 0o600 and not secrets.is_relative_to(repository)
    assert read_env_file(secrets).keys() == {"OPENAI_API_KEY", "OLLAMA_HOST", "SLACK_BOT_TOKEN", "SLACK_APP_TOKEN"}
    assert slack.secret not in done.text + (repository / "bridge.yaml").read_text()

    del machine.env["SLACK_BOT_TOKEN"], machine.env["SLACK_APP_TOKEN"]
    done = await machine.run("doctor", cwd=repository)
    assert done.status == 0 and "warning" not in done.text, done.text
    assert json.loads(machine.log.read_text().splitlines()[0])["env"]["OPENAI_API_KEY"] == KEY

    before = machine.files()
    done = await machine.run("init", *on_slack, cwd=repository)
    assert (done.status, machine.files()) == (2, before) and "overwrites nothing" in done.text
