import json
import os

import pytest
from ruamel.yaml import YAML

SIDEKICKS = """\
# Ours.
version: 1
agents:
  - name: coder   # The first.
    command: goose
    workspace: work
channels:
  - {name: dev, agents: [coder]}
  - name: ops
"""
BRIDGE = """\
version: 1
slack:
  botToken: ${SLACK_BOT_TOKEN}
  appToken: xapp-written-out
  apiUrl: http://127.0.0.1:1/api/
"""
AGENT = """\
name = "coder"
description = "Writes: code # well\\u001b[2J"
[model]
provider = "anthropic"
model = "claude-sonnet-4-6"
system_prompt = "Write."
[metadata.routing]
aliases = ["write code", "${SLACK_BOT_TOKEN}"]
weak_aliases = ["yes"]
"""


@pytest.fixture
def registry(machine):
    (machine.home / "work").mkdir()
    (machine.home / "sidekicks.yaml").write_bytes(SIDEKICKS.replace("\n", "\r\n").encode("utf-8-sig"))
    (machine.home / "bridge.yaml").write_text(BRIDGE)
    (machine.home / "bridge.yaml").chmod(0o640)
    machine.env["SLACK_BOT_TOKEN"] = "xoxb-from-the-environment"
    long_id = "3d-" + "x" * 37
    shellb = {"id": long_id, "name": "Modeller", "avatar": "🧊", "systemPrompt": "Model.", "prompt": "Model."}
    files = {
        "coder/agent.toml": AGENT,
        "broken/agent.toml": "name = ",
        "other/agent.toml": AGENT.replace('"coder"', '"other"'),
        f"{long_id}/agent.json": json.dumps(shellb),
    }
    for name, text in files.items():
        (path := machine.home / "registry/agents" / name).parent.mkdir(parents=True)
        path.write_text(text)
    return machine.home / "registry"


async def test_part_of_a_registry_is_added_once_and_the_rest_of_the_files_stays(machine, registry):
    words, before = ["import", "registry", "--only", "coder,3d*", "--channel", "ops"], machine.files()
    done = await machine.run(*words)
    assert (done.status, machine.files()) == (2, before)
    assert "+   - name: coder-2" in done.text and "--yes is missing" in done.text and "broken/agent.toml" in done.text
    assert "xapp-" not in done.text and "\x1b" not in done.text

    done = await machine.run(*words, "--yes")
    assert done.status == 0, done.text
    saved = (machine.home / "sidekicks.yaml").read_bytes()
    assert saved.startswith(before[machine.home / "sidekicks.yaml"].partition(b"channels")[0])
    assert saved.count(b"\n") == saved.count(b"\r\n")
    sidekicks, bridge = (YAML(typ="safe").load(machine.home / name) for name in ("sidekicks.yaml", "bridge.yaml"))
    _, coder, modeller = sidekicks["agents"]
    assert (modeller["name"], modeller["title"]) == ("agent-3d-" + "x" * 23, "Modeller")
    assert coder["description"] == "Writes: code # well\x1b[2J" and os.access(coder["command"], os.X_OK)
    assert [channel["agents"] for channel in sidekicks["channels"]] == [["coder"], ["coder-2", modeller["name"]]]
    routing = {"aliases": ["write code"], "weakAliases": ["yes"], "passEnv": ["ANTHROPIC_API_KEY"]}
    assert bridge["agents"] == {"coder-2": routing, modeller["name"]: {"passEnv": ["OLLAMA_HOST"]}}
    assert (machine.home / "bridge.yaml").stat().st_mode & 0o777 == 0o640

    before = machine.files()
    done = await machine.run("import", registry / "agents/coder/agent.toml", "--yes")
    assert (done.status, machine.files()) == (0, before) and "is there already, as @coder-2" in done.text


async def test_an_import_that_would_be_invalid_is_taken_back(machine, registry):
    before = machine.files()
    done = await machine.run("import", registry, "--channel", "dev", "--workspace", "~", "--yes")
    assert (done.status, machine.files()) == (2, before) and "lies inside the workspace" in done.text
