import json
import re
from pathlib import Path

import pytest

from sidekicks_bridge.persona.readers import find
from tests.persona.rig import AGENT, agent, setup_of, write

SHELLB = {"name": "Atlas", "systemPrompt": "Plan\ntrips.", "avatar": "🧭"}


def test_a_registry_gives_what_import_needs_and_a_broken_file_hides_nothing(tmp_path):
    routing = {"aliases": ["fix bug"], "weak_aliases": ["patch"]}
    own = agent(model={"provider": "groq"}, mcp_servers=["db"], metadata={"routing": routing}, name="code-fixer")
    hand = {"id": "h", "icon": "lucide:x", "routing": routing, "agent": {"system_prompt": "Hi."}}
    files = {
        AGENT: own | {"fallback_models": [{"api_key_env": "GEMINI_API_KEY"}]},
        "agents/atlas/agent.json": SHELLB,
        "agents/broken/agent.toml": "name = ",
        "agents/.old/agent.toml": "name = ",
        "hands/h/HAND.toml": hand | {"requires": [{"requirement_type": "api_key", "check_value": "H_TOKEN"}]},
        "mcp/db.toml": {"transport": {"command": "db"}, "required_env": [{"name": "DB_URL"}]},
        "providers/bad.toml": {"provider": {"id": "bad"}, "models": [{"id": "m", "context_window": "big"}]},
    }
    found = find(write(tmp_path, files))
    assert [
        (p.kind, p.id, p.title, p.icon, list(p.aliases), list(p.weak_aliases), p.variables) for p in found.personas
    ] == [
        ("agent", "code-fixer", "Code Fixer", "", ["fix bug"], ["patch"], ["GROQ_API_KEY", "DB_URL"]),
        ("shellb", "atlas", "Atlas", "🧭", [], [], []),
        ("hand", "h", "h", "", ["fix bug"], ["patch"], ["H_TOKEN"]),
    ]
    assert [(problem.file.name, problem.key) for problem in found.problems] == [
        ("agent.toml", ()),
        ("bad.toml", ("models", 0, "context_window")),
    ]
    for persona in found.personas:
        assert find(persona.path).personas == find(persona.path.parent).personas == [persona]
        assert find(persona.path).personas[0].registry == tmp_path


@pytest.mark.parametrize(
    ("name", "content", "problem"),
    [
        ("agent.json", {"name": "A"}, "systemPrompt: is missing"),
        ("agent.json", SHELLB | {"temperature": 3}, "temperature: .* 2"),
        ("agent.json", SHELLB | {"effort": "max"}, "effort: .*'off'"),
        ("agent.json", '{"name": "A", "name": "B"}', "name is set twice"),
        ("agent.json", "[]", "holds no keys"),
        ("agent.json", "[" * 100_000, "is not valid JSON"),
        ("agent.toml", {"name": "a"}, "model.system_prompt: is missing"),
        ("agent.toml", agent(capabilities={"network": "*"}), "capabilities.network: must be a list"),
        ("agent.toml", "#" * 1_100_000, "larger than 1 MB"),
        ("HAND.toml", {"id": "h"}, "agent: is missing"),
        ("HAND.toml", {"agents": {"qa": {"base": "absent"}}}, "agents.qa.base: names an agent"),
        ("forge.yaml", "a: [", "forge.yaml:1: "),
        ("forge.yaml", {"templates": "../*/*"}, "templates: leads out"),
        ("forge.yaml", {"compact": {"eviction_window": 1.1}}, "compact.eviction_window: "),
        *(
            ("forge.yaml", {key: value}, f"{key}: ")
            for key, values in {
                "temperature": (-1, 2.1, True),
                "top_p": (-0.1, 1.1),
                "top_k": (0, 1001),
                "max_tokens": (0, 100_001),
            }.items()
            for value in values
        ),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_broken_file_gives_file_key_and_cause(tmp_path, name, content, problem):
    found = find(write(tmp_path, {f"one/{name}": content, "other/secret": ""}) / "one")
    assert not found.personas and found.problems[0].file.name == name
    assert re.search(problem, str(found.problems[0])), found.problems[0]


def test_a_script_must_lie_in_its_own_folder(tmp_path):
    skill = {"skill": {"name": "s"}, "runtime": {"type": "shell", "entry": "../../x.sh"}}
    files = {AGENT: agent(), "skills/s/skill.toml": skill, "plugins/p/plugin.toml": {"hooks": {"ingest": "/bin/sh"}}}
    assert [problem.key for problem in find(write(tmp_path, files)).problems] == [
        ("runtime", "entry"),
        ("hooks", "ingest"),
    ]


def test_files_saved_on_windows_read_the_same(tmp_path):
    files = {
        AGENT: 'skills = ["s"]\n[model]\nsystem_prompt = """One\ntwo"""\n',
        "skills/s/SKILL.md": "---\nname: s\ndescription: Does: this.\n---\nOne\ntwo",
        "agents/b/agent.json": json.dumps(SHELLB, indent=1),
        "forge.yaml": "custom_rules: |-\n  One\n  two\n",
    }
    write(tmp_path, {name: "\ufeff" + text.replace("\n", "\r\n") for name, text in files.items()})
    setup = setup_of(tmp_path / AGENT, forge=tmp_path / "forge.yaml")
    (role,) = setup.persona.roles
    (skill,) = setup.skills(role)
    assert role.prompt == skill.template == setup.forge.workflow.custom_rules == "One\ntwo"
    assert skill.description == "Does: this." and find(tmp_path / "agents/b").personas[0].title == "Atlas"


def test_assistant_is_built_in_unless_a_persona_has_that_path(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path, {"assistant/__init__.py": ""}))
    assert find(Path("assistant")).personas[0].title == "Assistant"
    write(tmp_path, {"assistant/agent.json": SHELLB})
    assert find(Path("assistant")).personas[0].title == "Atlas"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"skill": ("typo",)}, "--skill typo"),
        ({"base_url": "localhost:8000"}, "--base-url is not a web address"),
        ({"allow_private": ("intranet",)}, "--allow-private"),
        ({"set": ("depth=1",)}, "has no such setting"),
    ],
)
def test_a_wrong_option_is_named(options, cause):
    with pytest.raises(ValueError, match=cause):
        setup_of("assistant", **options)


def test_a_registry_in_its_later_layout_lists_each_persona_once(tmp_path):
    files = {
        "agent-types/a/agent.toml": agent(description="New.", mcp_servers=["db"]),
        AGENT: agent(description="Old."),
        "agents/b/agent.toml": agent(),
        "hands/h/HAND.toml": {"agents": {"qa": {"base": "a"}}},
        "hands/h/agent.toml": "left = 'behind'",
        "mcp/db/MCP.toml": {"transport": {"command": "db"}},
        "workflows/w.toml": "not read",
    }
    found = find(write(tmp_path, files))
    assert [(persona.id, persona.roles[0].description) for persona in found.personas] == [
        ("a", "New."),
        ("b", ""),
        ("h", "New."),
    ]
    assert not found.problems and setup_of(tmp_path / "agent-types/a").integrations["db"].id == "db"


def test_no_link_brings_a_file_from_elsewhere_into_a_prompt(tmp_path):
    files = {"secret": "hidden", "r/hands/h/HAND.toml": {"agent": {"system_prompt": "Hi."}}, "r/forge.yaml": {}}
    write(tmp_path, files | {"r/skills/s/x": "", "r/.forge/commands/._good.md": "", "r/.forge/commands/good.md": "Go."})
    for name in ("hands/h/SKILL.md", "skills/s/SKILL.md", ".forge/commands/c.md"):
        (tmp_path / "r" / name).symlink_to(tmp_path / "secret")
    forge = setup_of(tmp_path / "r/forge.yaml").forge
    problems = [*find(tmp_path / "r").problems, *forge.problems]
    assert (
        len(problems) == 3
        and all("leads out" in str(problem) for problem in problems)
        and list(forge.commands) == ["good"]
    )


def test_a_forge_project_may_be_given_by_its_folder_and_have_only_commands(tmp_path):
    write(tmp_path, {"bare/.forge/commands/go.md": "Go.", "full/forge.yaml": {"top_k": 3}})
    assert list(setup_of(tmp_path / "bare").forge.commands) == ["go"]
    assert list(setup_of("assistant", forge=tmp_path / "bare").forge.commands) == ["go"]
    assert setup_of("assistant", forge=tmp_path / "full").forge.workflow.top_k == 3


def test_an_avatar_may_be_a_plain_symbol(tmp_path):
    assert find(write(tmp_path, {"agent.json": SHELLB | {"avatar": "$"}})).personas[0].heading == "$ Atlas"


@pytest.mark.parametrize("page", ["SKILL.md", "prompt_context.md"])
def test_a_prompt_skills_text_may_lie_beside_its_manifest(tmp_path, page):
    found = find(write(tmp_path, {"skills/s/skill.toml": {"skill": {"name": "s"}}, f"skills/s/{page}": "Lore."}))
    assert not found.problems and found.registry.skills.get("s").template == "Lore."
