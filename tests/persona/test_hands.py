import pytest
from acp import RequestError

from tests.persona.model import call
from tests.persona.rig import AGENT, agent, use

HAND = "hands/team/HAND.toml"
SETTINGS = [
    {"key": "depth", "label": "Depth", "setting_type": "select", "default": "deep", "description": "How far."}
    | {"options": [{"value": "quick", "label": "Quick"}, {"value": "deep", "label": "Deep"}]},
    {"key": "verify", "setting_type": "toggle", "default": True},
    {"key": "repo", "setting_type": "text", "default": ""},
    {"key": "pages", "setting_type": "number", "default": "5"},
    {"key": "service_key", "setting_type": "text", "env_var": "SERVICE_KEY"},
]


def hand(*tools, **more):
    return {"name": "Team", "tools": list(tools), "agent": {"system_prompt": "You are the hand."}} | more


async def test_the_march_shape_sets_the_model_and_ends_after_max_iterations(start, model):
    own = {"system_prompt": "Keep {{this}}.", "model": "phi4", "max_tokens": 77, "temperature": 0, "max_iterations": 2}
    client = await start({HAND: hand("file_list", agent=own), "hands/team/SKILL.md": "---\nname: x\n---\nLore."})
    model.replies += [call("file_list")] * 3
    assert (await client.prompt("go")).stop == "max_turn_requests" and len(model.requests) == 2
    assert [model.last.body[key] for key in ("model", "max_tokens", "temperature")] == ["phi4", 77, 0]
    assert model.last.system.startswith("Keep {{this}}.\n\n## Reference Knowledge\n\nLore.")


async def test_settings_are_config_options_and_reach_the_prompt(start, model):
    client = await start({HAND: hand(settings=SETTINGS)}, env={"SERVICE_KEY": "hush-0123456789"}, set=("pages=9",))
    await client.open()
    depth, *others = client.opened["configOptions"][3:]
    assert (depth["name"], depth["description"], depth["options"][0]) == (
        "Depth",
        "How far.",
        {"value": "quick", "name": "Quick"},
    )
    assert {item["id"]: item["currentValue"] for item in others} == {"verify": "true", "repo": "", "pages": "9"}
    await client.choose("depth", "quick")
    await client.choose("verify", False)
    for option, value in (("depth", "other"), ("pages", "many"), ("service_key", "x")):
        with pytest.raises(RequestError, match=option):
            await client.choose(option, value)
    assert "`repo`: a/b" in (await client.prompt("/settings repo a/b")).text
    await client.prompt("go")
    configuration = "- Depth (depth): quick\n- verify (verify): false\n- repo (repo): a/b\n- pages (pages): 9\n"
    assert configuration in model.last.system and "hush" not in str(model.last.body)
    await client.initialize(session={"configOptions": {"boolean": {}}})
    await client.open()
    assert [item["currentValue"] for item in client.opened["configOptions"][3:5]] == ["deep", True]


async def test_what_a_hand_requires_is_checked_and_its_variables_reach_its_commands(start, model, work):
    install = {"manual_url": "https://example.org/get", "windows": "winget"}
    requires = [
        {"key": "a", "label": "Frob", "check_value": "frobnicate", "description": "It frobs.", "install": install},
        {"key": "b", "check_value": "absent-extra", "optional": True},
        {"key": "c", "check_value": "sh"},
        {"key": "d", "requirement_type": "any_env_var", "check_value": "FIRST,SECOND"},
        {"key": "all", "requirement_type": "env_var", "check_value": "*", "optional": True},
        {"key": "e", "requirement_type": "package", "check_value": "pydantic"},
        {"key": "f", "requirement_type": "service", "check_value": model.url},
        {"key": "g", "requirement_type": "service", "check_value": f"touch {work}/ran"},
        {"key": "h", "requirement_type": "api_key", "check_value": "ABSENT_TOKEN"},
    ]
    client = await start({HAND: hand("shell_exec", requires=requires)}, env={"SECOND": "two", "THIRD": "three"})
    model.replies.append(call("shell_exec", command="echo $SECOND $THIRD"))
    text = (await client.prompt("go")).text
    assert "frobnicate (Frob)  \nIt frobs.  \nmanual_url: https://example.org/get\n" in text and "ABSENT_TOKEN" in text
    assert text.count("not found") == 2 and "frobnicate" in model.last.system
    assert model.results == ["two\n"] and not (work / "ran").exists()
    assert "Optional, and not found: absent-extra" in (await client.prompt("/about")).text


async def test_the_dashboard_shows_what_was_remembered_in_this_scope(start, model):
    values = {"number": "1234567", "currency": 12.5, "percentage": "93", "text": "*up*", "unset": None}
    metrics = [{"label": kind.title(), "memory_key": f"m_{kind}", "format": kind} for kind in values]
    client = await start({HAND: hand("memory_store", dashboard={"metrics": metrics})})
    await use(client, model, *(call("memory_store", key=f"m_{k}", value=v) for k, v in values.items() if v))
    shown = (await client.prompt("/dashboard")).text
    assert shown == "- Number: 1,234,567\n- Currency: $12.50\n- Percentage: 93%\n- Text: \\*up\\*\n- Unset: –"
    await client.open(scope="elsewhere")
    assert "12.50" not in (await client.prompt("/dashboard")).text


async def test_the_coordinator_delegates_to_roles_that_inherit_from_their_base(start, model):
    roles = {
        "qa": {
            "base": "a",
            "invoke_hint": "Checks things",
            "tool_blocklist": ["file_write"],
            "model": {"max_tokens": 9},
        },
        "pm": {"coordinator": True, "system_prompt": "You lead.", "capabilities": {"agent_message": ["q*"]}},
        "ops": {"system_prompt": "You run things."},
    }
    base = agent("web_fetch", model={"temperature": 0.1, "max_tokens": 500}, capabilities={"shell": ["make *"]})
    files = {
        HAND: {"tools": ["file_write", "shell_exec"], "agents": roles},
        AGENT: base,
        "hands/team/SKILL-qa.md": "Doubt.",
    }
    client = await start(files)
    sends = [call("agent_send", agent=name, message="Is it good?") for name in ("qa", "ops")]
    model.replies += [sends[0], call("shell_exec", command="ls"), "It is good.", sends[1], "QA agrees."]
    reply = await client.prompt("Ship?")
    lead, qa, refused, *_ = model.requests
    assert lead.system.startswith("You lead.") and lead.tools["agent_send"]["description"].endswith(
        "- qa: Checks things"
    )
    assert (
        qa.system.startswith("You are the test agent.") and "Doubt." in qa.system and qa.said("user") == ["Is it good?"]
    )
    assert (qa.body["temperature"], qa.body["max_tokens"], list(qa.tools)) == (0.1, 9, ["shell_exec"])
    assert "not allowed" in refused.said("tool")[0]
    assert model.results[0] == "It is good." and "no such agent" in model.results[1]
    assert reply.text == "QA agrees." and reply.answer["usage"]["totalTokens"] == 5500


async def test_an_agent_lists_its_peers_and_spawns_helpers_that_cannot_spawn(start, model):
    own = agent("file_list", "agent_list", capabilities={"agent_spawn": True})
    client = await start({AGENT: own, "agents/b/agent.toml": agent(description="The other.")})
    await use(
        client, model, call("agent_list"), call("agent_spawn", instructions="You count.", message="To 2."), "1, 2"
    )
    helper = model.requests[2]
    assert helper.system.startswith("You count.") and list(helper.tools) == ["file_list"]
    assert model.results == ["- b: The other.", "1, 2"]


async def test_a_hand_shows_its_facts_and_its_roles_narrow_its_skills(start, model):
    roles = {
        "lead": {"system_prompt": "Lead.", "skills": ["a", "c"]},
        "bare": {"system_prompt": "Bare.", "skills_disabled": True},
    }
    facts = {"description": "Does things.", "category": "devops", "version": "1.2", "icon": "🚀"}
    metadata = {"token_consumption": "high", "activation_warning": "It is costly.", "frequency": "continuous"}
    own = hand(agents=roles, skills=["a", "b"], metadata=metadata, settings=[{"key": "bot_token"}], **facts)
    files = {HAND: own} | {f"skills/{name}/SKILL.md": "Lore." for name in "abc"}
    client = await start(files, set=("bot_token=0123456789abc",))
    await use(client, model, call("agent_send", agent="bare", message="Hi."), "Hello.")
    assert [list(request.tools) for request in model.requests[:2]] == [["agent_send", "skill_a"], []]
    about = (await client.prompt("/about")).text
    assert all(fact in about for fact in (*facts.values(), "high", "It is costly.", "unused: metadata.frequency"))
    assert (await client.prompt("/settings")).text == "- `bot_token`: ••• (text)"


async def test_a_roles_own_tools_narrow_the_hands(start, model):
    roles = {
        "lead": {"system_prompt": "Lead."},
        "reader": {"system_prompt": "Read.", "capabilities": {"tools": ["file_read", "web_fetch"]}},
    }
    client = await start({HAND: hand("file_*", "shell_exec", agents=roles)})
    await use(client, model, call("agent_send", agent="reader", message="Hi."), "Hello.")
    assert list(model.requests[1].tools) == ["file_read"]
