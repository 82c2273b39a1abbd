import pytest

from tests.persona.model import Refusal, call
from tests.persona.rig import AGENT, agent, write
from tests.support.waiting import until


async def test_sampling_rules_templates_and_commands_reach_the_model(start, model, tmp_path):
    beside = {
        "parts/style.md": "Be terse. {{> sign}}",
        "parts/sign.hbs": "Sign it.",
        ".forge/commands/ship.md": "---\nname: release\ndescription: Ships.\n---\n"
        "Release {{parameters}}. {{> sign.hbs }}",
    }
    write(tmp_path / "project", beside)
    commands = [
        {"name": "fixme", "description": "Fixes.", "prompt": "Fix all."},
        {"name": "commit", "description": "Commit it."},
    ]
    sampling = {"temperature": 0, "top_p": 0.8, "top_k": 30, "max_tokens": 2048}
    forge = sampling | {
        "commands": commands,
        "custom_rules": "{{> style.md}}",
        "templates": "parts/*",
        "compact": None,
        "updates": {"frequency": "daily"},
    }
    client = await start({AGENT: agent("file_list", model={"temperature": 1, "max_tokens": 5})}, forge=forge)
    for command, prompt in {
        "/fixme in app.py": "Fix all.\n\nin app.py",
        "/commit": "Commit it.",
        r"/release v2 \1 {{> sign}}": r"Release v2 \1 {{> sign}}. Sign it.",
    }.items():
        await client.prompt(command)
        assert model.last.said("user")[-1] == prompt
    assert sampling.items() <= model.last.body.items() and list(model.last.tools) == ["file_list"]
    assert model.last.system.startswith("You are the test agent.\n\n## Rules\nBe terse. Sign it.")
    (offer,) = await until(lambda: client.heard("available_commands_update"))
    assert [item["description"] for item in offer["availableCommands"][1:]] == ["Fixes.", "Commit it.", "Ships."]
    assert "updates: it concerns Forge's own binary" in (await client.prompt("/about")).text


async def test_without_tool_support_none_is_offered_or_run(start, model):
    client = await start(forge={"tool_supported": False})
    model.replies.append(call("file_list"))
    await client.prompt("go")
    assert not model.last.tools and "not available" in model.results[0]


async def test_a_turn_ends_at_its_limit_of_requests_or_of_failures(start, model):
    client = await start(forge={"max_requests_per_turn": 3, "max_tool_failure_per_turn": 2})
    model.replies += [call("file_list")] * 3 + [call("file_read", path="absent")] * 2
    assert (await client.prompt("one")).stop == "max_turn_requests" and len(model.requests) == 3
    assert "the tool file_read failed 2 times" in (await client.prompt("two")).text and len(model.requests) == 5


@pytest.mark.parametrize(
    ("rule", "kept"),
    [
        ({"message_threshold": 5}, ["three"]),
        ({"turn_threshold": 3}, ["three"]),
        ({"token_threshold": 2000}, ["three"]),
        ({"message_threshold": 5, "retention_window": 3}, ["two", "2", "three"]),
        ({"on_turn_end": True, "retention_window": 3}, ["two", "2", "three"]),
        ({"message_threshold": 5, "eviction_window": 0.2}, ["1", "two", "2", "three"]),
        ({"message_threshold": 5, "eviction_window": 0}, None),
        ({"message_threshold": 6, "turn_threshold": 4, "token_threshold": 3000}, None),
    ],
)
async def test_compaction_follows_its_thresholds_and_windows(start, model, rule, kept):
    client = await start(forge={"compact": {"eviction_window": 1} | rule})
    model.replies += ["1", "2", "The gist."]
    await client.prompt("one")
    model.usage = {"prompt_tokens": 2000, "completion_tokens": 1, "total_tokens": 2001}
    await client.prompt("two")
    await client.prompt("three")
    first, *rest = (text for _, text in model.last.messages[1:])
    if kept:
        assert first.endswith("The gist.") and rest == kept and "User: one" in model.requests[2].said("user")[0]
    else:
        assert [first, *rest] == ["one", "1", "two", "2", "three"]


async def test_the_summary_has_its_own_model_limit_tag_and_template_and_is_kept(start, model, tmp_path):
    write(tmp_path / "project", {"t/forge-system-prompt-context-summarizer.md": "Boil it down."})
    rule = {"message_threshold": 5, "eviction_window": 1, "retention_window": 3, "model": "cheap", "max_tokens": 50}
    forge = {"compact": rule | {"summary_tag": "gist"}, "templates": "t/*.md"}
    client = await start(forge=forge)
    model.replies += [call("file_list"), "Empty.", Refusal(404), "Well. <gist>Asked to look.</gist>", "Fine."]
    await client.prompt("look")
    assert (await client.prompt("next")).text == "Fine."
    cheap, usual = model.requests[2:4]
    assert (cheap.body["model"], cheap.body["max_tokens"], usual.body["model"]) == ("cheap", 50, "llama3.2")
    assert cheap.system == "Boil it down.\nPut the summary in <gist> tags." and not cheap.tools
    # The retention window begins at a tool's result, so its call stays too.
    assert [role for role, _ in model.last.messages] == [
        "system",
        "user",
        "assistant",
        "call",
        "tool",
        "assistant",
        "user",
    ]
    later = await start()
    await later.open("session/resume", sessionId=client.session)
    await later.prompt("last")
    assert model.last.said("user") == ["A summary of the conversation so far:\n\nAsked to look.", "next", "last"]
