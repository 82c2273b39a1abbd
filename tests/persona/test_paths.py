"""What the program reads and writes outside its workspace."""

import shutil
import subprocess
import sys

import pytest

from sidekicks_bridge.persona.paths import expand_home, paths_read
from tests.persona.model import call
from tests.persona.rig import AGENT, PROGRAM, agent, program, use, write

HAND = {"skills": ["lore"], "agent": {"base": "b"}}
NEEDED = {
    AGENT: agent(skills=["lore", "broken"], mcp_servers=["small"]),
    "aliases.toml": {"aliases": {"fast": "phi4"}},
    "mcp/small.toml": {"transport": {"command": "absent"}},
    "providers/local.toml": {"provider": {"id": "local"}},
    "skills/broken/skill.toml": "[",
    "skills/folder/SKILL.md": "---\nname: lore\n---\nLore.",
}
HOME = NEEDED | {
    "agents/b/agent.toml": agent("agent_send"),
    "hands/h/HAND.toml": HAND,
    "hands/h/SKILL.md": "Read forms.md.",
    "hands/h/forms.md": "Forms.",
    "HAND.toml": {"agent": {"system_prompt": "Loose."}},
    "SKILL.md": "Loose knowledge.",
    "plugins/p/plugin.toml": {"hooks": {"ingest": "ingest.sh"}},
    "plugins/p/ingest.sh": "",
    "skills/unnamed/SKILL.md": "Not loaded.",
    "project/forge.yaml": "templates: parts\ncustom_rules: '{{> rule}} {{> absent}}'",
    "project/parts/rule.md": "A rule.",
    "project/.forge/commands/fix.md": "Fix it.",
    "project/.forge/private.json": "{}",
    "private.txt": "Private.",
}
COMMON = ["aliases.toml", "providers/local.toml"]
OF_A = [*COMMON, AGENT, "mcp/small.toml", "skills/broken", "skills/folder"]
OF_FORGE = ["project/.forge/commands/fix.md", "project/forge.yaml", "project/parts/rule.md"]


def check(args, cwd):
    env = {"PATH": "/usr/bin:/bin", "HOME": str(cwd)}
    done = subprocess.run([PROGRAM, *args, "--check"], capture_output=True, text=True, env=env, cwd=cwd, timeout=60)
    return done.stdout, done.stderr


@pytest.mark.parametrize(
    ("args", "expected"),
    [
        (["~/agents/a", "--plugin=p"], [*OF_A, "plugins/p"]),
        (["agents/b/agent.toml"], [*COMMON, AGENT, "agents/b/agent.toml"]),
        (["--model", "fast", "hands/h"], [*COMMON, AGENT, "agents/b/agent.toml", "hands/h", "skills/folder"]),
        (["HAND.toml"], ["HAND.toml", "SKILL.md"]),
        (["assistant", "--forge", "project"], OF_FORGE),
        (["project/forge.yaml"], OF_FORGE),
        (["assistant", "--registry", ".", "--skill", "lore"], [""]),
    ],
)
def test_the_paths_read_are_all_that_the_program_needs_and_nothing_beside_them(tmp_path, args, expected):
    home, whole = write(tmp_path / "home", HOME), tmp_path / "whole"
    paths = paths_read(args, home, home)
    assert paths == sorted(home / name for name in expected)
    before = check(expand_home(args, home), home)
    home.rename(whole)
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        source = whole / path.relative_to(home)
        (shutil.copytree if source.is_dir() else shutil.copy)(source, path)
    assert "Model: " in before[0] and check(expand_home(args, home), home) == before


def test_a_registrys_links_open_nothing_outside_it(tmp_path):
    outside = write(tmp_path / "outside", {"SKILL.md": "Elsewhere.", "x.toml": ""})
    registry = write(tmp_path / "r", {AGENT: agent(skills=["lore"]), "skills/.keep": "", "agents/b/.keep": ""})
    for name, target in {
        "skills/lore": "",
        "providers": "",
        "aliases.toml": "x.toml",
        "agents/b/agent.toml": "x.toml",
    }.items():
        (registry / name).symlink_to(outside / target)
    assert paths_read(["r/agents/a"], tmp_path, tmp_path) == [registry / AGENT]
    assert paths_read(["r/agents/b"], tmp_path, tmp_path) == [registry / AGENT]


@pytest.mark.parametrize("args", [[], ["--help"], ["assistant"], ["absent"], ["assistant", "--nonsense"], ["a", "b"]])
def test_arguments_that_name_no_file_give_no_path(tmp_path, args, capsys):
    assert paths_read(args, write(tmp_path, NEEDED), tmp_path) == [] and capsys.readouterr() == ("", "")


def test_asking_for_the_paths_imports_no_sdk():
    code = "import sys, sidekicks_bridge.persona.paths; print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True, timeout=60)
    assert {"pydantic_ai", "openai", "mcp", "acp"}.isdisjoint(done.stdout.split())


async def test_sessions_and_memory_stay_under_home_and_nothing_is_written_beside_the_persona(tmp_path, model):
    files = {
        AGENT: agent("memory_*", skills=["s"], allowed_plugins=["p"]),
        "skills/s/skill.toml": {"skill": {}, "runtime": {"type": "python", "entry": "main.py"}},
        "skills/s/main.py": "import helper\ndef run(input):\n    return helper.WORD",
        "skills/s/helper.py": "WORD = 'helped'",
        "plugins/p/plugin.toml": {"hooks": {"ingest": "ingest.py"}, "on_hook_failure": "abort"},
        "plugins/p/ingest.py": "import helper",
        "plugins/p/helper.py": "print('{}')",
    }
    registry = write(tmp_path / "registry", files)
    before = set(tmp_path.rglob("*"))
    recall = call("memory_recall", key="day")

    def in_room(name):
        env = {"HOME": str(tmp_path / "homes" / name)}
        return program(tmp_path, registry / AGENT, "--base-url", f"{model.url}/v1", env=env)

    async with in_room("dev") as client:
        session = await client.open(scope="room")
        assert (await use(client, model, call("memory_store", key="day", value="Friday"), call("skill_s")))[
            1
        ] == "helped"
    async with in_room("dev") as client:
        await client.open("session/resume", scope="room", sessionId=session)
        assert await use(client, model, recall) == ["Friday"]
    async with in_room("ops") as client:
        await client.open(scope="room")
        assert await use(client, model, recall) == ["Nothing is remembered of that."]
    written = {path for path in set(tmp_path.rglob("*")) - before if path.is_file()}
    assert sorted((*path.relative_to(tmp_path).parts[:2], path.name) for path in written) == [
        ("homes", "dev", "state.db"),
        ("homes", "ops", "state.db"),
    ]


async def test_the_file_tools_reach_the_folders_that_the_client_adds(start, model, tmp_path):
    room = write(tmp_path / "room", {"inbox/note.txt": "A note.", "private.txt": "Private."})
    (room / "inbox/link").symlink_to(room / "private.txt")
    client = await start()
    assert "additionalDirectories" in client.hello["agentCapabilities"]["sessionCapabilities"]
    await client.open(additionalDirectories=[str(room / "inbox"), str(room / "outbox")])
    reads = [call("file_read", path=str(room / name)) for name in ("inbox/note.txt", "private.txt", "inbox/link")]
    results = await use(client, model, *reads, call("file_write", path=str(room / "outbox/a.txt"), content="A."))
    assert results == ["A note.", *["Error: That path is outside the workspace."] * 2, "Wrote 2 bytes."]
