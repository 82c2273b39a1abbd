import json
from pathlib import Path

from sidekicks_bridge.config.env_file import read_env_file
from tests.onboarding.machine import KEY, NO_LANDLOCK, read
from tests.support.bridge import make_repository


async def test_from_a_repository_to_a_healthy_team_that_needs_no_shell(machine, slack, on_slack):
    repository = machine.home / "project"
    make_repository(repository)
    machine.log = machine.home / "agents.jsonl"
    machine.log.touch()
    machine.install("goose")
    machine.install("gptme-acp")
    machine.install("claude")
    done = await machine.run("init", *on_slack, cwd=repository, OPENAI_API_KEY=KEY, GOOSE_MODEL="m-1", OTHER_TOKEN="x")

    assert done.status == 0, done.text
    assert "never asks" in done.text and "needs claude-agent-acp" in done.text and "will be confined" in done.text
    assert "login" not in done.text.replace(str(machine.home), "")
    (agent,), bridge = read(repository / "sidekicks.yaml")["agents"], read(repository / "bridge.yaml")
    assert (agent["name"], agent["command"], agent["workspace"]) == ("goose", str(machine.bin / "goose"), ".")
    assert agent["env"] == {"GOOSE_MODEL": "m-1"}
    is_closed = "confined by bubblewrap" in done.text
    autonomy = {"autonomy": "confined"} if is_closed else {}
    assert bridge["agents"] == {"goose": {"isolation": "worktree", **autonomy}}
    assert (bridge["slack"]["users"], bridge["slack"]["rooms"]) == ([], {"dev": "#dev"})
    secrets = Path(bridge["envFile"])
    assert secrets.stat().st_mode & 0o777 == 0o600 and not secrets.is_relative_to(repository)
    assert read_env_file(secrets).keys() == {"OPENAI_API_KEY", "OLLAMA_HOST", "SLACK_BOT_TOKEN", "SLACK_APP_TOKEN"}
    assert slack.secret not in done.text + (repository / "bridge.yaml").read_text()

    del machine.env["SLACK_BOT_TOKEN"], machine.env["SLACK_APP_TOKEN"]
    with (repository / "bridge.yaml").open("a") as file:
        file.write(f"    confine: {{write: [{machine.log}]}}\n")
    done = await machine.run("doctor", cwd=repository)
    assert done.status == 0 and "warning" not in done.text, done.text
    assert json.loads(machine.log.read_text().splitlines()[0])["env"]["OPENAI_API_KEY"] == KEY
    assert "Its commands can read the key in OPENAI_API_KEY: it is not written as a plain key." in done.text
    assert ("Its network is closed" in done.text) == is_closed

    before = machine.files()
    done = await machine.run("init", *on_slack, cwd=repository)
    assert (done.status, machine.files()) == (2, before) and "overwrites nothing" in done.text


async def test_it_says_first_that_agents_cannot_be_confined_and_last_how_to_sign_in(machine, on_slack):
    machine.install("goose")
    machine.prefix = NO_LANDLOCK
    done = await machine.run("init", *on_slack)
    assert done.status == 0 and done.text.startswith("Warning: until this is fixed"), done.text
    assert done.text.index("Install bubblewrap") < done.text.index("Found:")
    assert "sidekicks-bridge login goose\n" in done.text.partition("Next:")[2]
