"""The manual's examples work, and its links lead somewhere."""

import json
import re
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator
from ruamel.yaml import YAML

from sidekicks_bridge.config.load import load
from sidekicks_bridge.config.schema import schemas
from sidekicks_bridge.config.variables import REFERENCE
from tests.support.bridge import make_repository, script
from tests.support.waiting import until

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
MATRIX = {"homeserver": "https://matrix.example.org", "user": "@bot:example.org", "accessToken": "${TOKEN}"}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "yaml")], ids=lambda page: page.name)
def test_every_example_configuration_loads_and_suits_the_schemas(page, tmp_path, monkeypatch):
    """A page's examples build on each other. What they leave out is filled in."""
    agents = [{"name": name, "command": "goose", "workspace": "work"} for name in ("coder", "reviewer")]
    files = {"sidekicks": {"version": 1, "agents": agents}, "bridge": {"version": 1}}
    make_repository(tmp_path / "team/work")
    (tmp_path / "team/secrets.env").touch()
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    for text in blocks(page, "yaml"):
        example = YAML(typ="safe").load(text)
        files["sidekicks" if isinstance(example.get("agents"), list) else "bridge"] |= example
    if files["bridge"].keys().isdisjoint({"matrix", "slack"}):
        files["bridge"]["matrix"] = MATRIX
    for name in REFERENCE.findall(json.dumps(files)):
        prefix = {"SLACK_BOT_TOKEN": "xoxb-", "SLACK_APP_TOKEN": "xapp-"}.get(name, "")
        monkeypatch.setenv(name, f"{prefix}an-example-of-{name}")
    for name, content in files.items():
        Draft202012Validator(schemas()[f"{name}.schema.json"]).validate(content)
        (tmp_path / f"team/{name}.yaml").write_text(json.dumps(content))
    assert list(load(tmp_path / "team/bridge.yaml").agents) == [each["name"] for each in files["sidekicks"]["agents"]]


def test_every_link_leads_to_a_file_and_a_heading():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


async def test_the_example_adapter_carries_a_thread_with_an_approval_across_a_restart(new_bridge, tmp_path):
    page, package, room = ROOT / "docs/architecture.md", tmp_path / "package", tmp_path / "room"
    (package / "folder_chat-1.dist-info").mkdir(parents=True)
    room.mkdir()
    (package / "folder_chat.py").write_text(blocks(page, "python")[0])
    (package / "folder_chat-1.dist-info/METADATA").write_text("Name: folder-chat\nVersion: 1\n")
    entry_points = blocks(page, "toml")[0].replace("project.entry-points.", "").replace('"', "")
    (package / "folder_chat-1.dist-info/entry_points.txt").write_text(entry_points)
    bridge = new_bridge(env={"PYTHONPATH": str(package)})
    bridge.settings["folder"] = {"users": [room.owner()], "rooms": {"dev": [str(room)]}}
    await bridge.start()

    async def ask(name, text, words):
        (tmp_path / "draft").write_text(text)
        (tmp_path / "draft").rename(room / f"{name}.txt")
        await until(lambda: any(words in file.read_text() for file in room.glob("a.*.md")), lambda: bridge.log)

    await ask("a", f"@coder {script(['ask', 'ls'])}", "`!approve`")
    await ask("a.2", "!approve", "answer=x-yes")
    await until(lambda: bridge.logged("turn ended"))
    await bridge.restart()
    await ask("a.3", "again", "echo: again")
    first, second = bridge.events("prompt")
    assert first["session"] == second["session"]
