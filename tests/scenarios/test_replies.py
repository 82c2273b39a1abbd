"""How a reply reads, while it grows and at its end."""

import re
from uuid import uuid4

import pytest

from tests.support.bridge import script


async def test_a_reply_grows_in_one_message_with_a_progress_line_that_folds(chat):
    gate = uuid4().hex
    plan = [{"content": "Read", "status": "completed"}, {"content": "Test", "status": "in_progress"}]
    steps = script(
        ["update", {"sessionUpdate": "agent_thought_chunk", "content": {"type": "text", "text": "HIDDEN"}}],
        ["say", "Check"],
        ["say", "ing."],
        ["update", {"sessionUpdate": "plan", "entries": plan}],
        ["tool", "t1", {"with": {"title": "pytest -q", "status": "in_progress"}}],
        ["gate", gate],
        ["update", {"sessionUpdate": "tool_call_update", "toolCallId": "t1", "status": "failed"}],
        ["tool", "t2", {"with": {"title": "ls", "status": "completed"}}],
        ["say", "Done."],
    )
    on_slack = chat.platform == "slack"  # There the plan is a message of its own, and the reply goes on below it.
    progress = "🔧 `pytest -q`" if on_slack else "Checking.\n\n📋 1/2 Test · 🔧 `pytest -q`"
    thread = await chat.ask(f"@coder {steps}", progress)
    chat.bridge.open_gate(gate)
    await chat.reply(thread, "Done.\n\n🔧 2 tool calls")
    texts = [text for text in chat.texts(thread) if not text.startswith("📋 1/2 Test\n")]
    assert len(texts) == (2 if on_slack else 1)
    assert "\n\n".join(texts) == "Checking.\n\nDone.\n\n🔧 2 tool calls, 1 failed"


async def test_a_thousand_chunks_arrive_in_order_in_far_fewer_edits(chat):
    thread = await chat.ask(f"@coder {script(['stream', 1000, 1000])}", "w999")
    (reply,) = chat.replies(thread)
    assert reply.text.split() == [f"w{number}" for number in range(1000)]
    assert len(reply.versions) < 100


async def test_a_long_reply_continues_in_further_messages_with_its_fences_and_characters_whole(chat):
    code = [f"print({number}, '<&>')" for number in range(3000)]
    family = "👨‍👩‍👧"
    long = chat.bridge.script_folder / "long"
    long.write_text("```python\n" + "\n".join(code) + "\n```\n" + f"漢字{family}" * 3000 + "\n\nTHE END")
    thread = await chat.ask(f"@coder {script(['say_file', str(long), 997])}", "THE END")
    texts = chat.texts(thread)
    assert len(texts) > 3
    assert all(text.count("```") % 2 == 0 for text in texts)
    fenced = (block for text in texts for block in re.findall(r"```python\n(.*?)```", text, re.DOTALL))
    assert "".join(fenced).splitlines() == code
    assert sum(text.count(family) for text in texts) == sum(text.count("漢") for text in texts) == 3000


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([], "The agent ended its turn without a reply."),
        ([["say", "Half"], ["end", "max_tokens"]], "Half\n\n⚠️ The reply was cut: the model reached its token limit."),
        ([["end", "refusal"]], "⚠️ The agent refused to go on."),
        ([["say", "Hi"], ["end", "lunch"]], "Hi\n\n⚠️ The agent ended its turn with `lunch`."),
        (
            [["say", "So far"], ["fail", -32603, "Boom", {"why": "HTTP 400"}]],
            'So far\n\n⚠️ The agent reported an error:\n```\nBoom\n{"why": "HTTP 400"}\n```',
        ),
    ],
)
async def test_an_empty_cut_refused_or_failed_turn_says_so_and_the_session_goes_on(chat, steps, expected):
    thread = await chat.ask(f"@coder {script(*steps)}", expected)
    await chat.ask("more", "echo: more", thread)
    assert chat.texts(thread) == [expected, "echo: more"]
    failed, next_one = chat.bridge.events("prompt")[-2:]
    assert (failed["pid"], failed["session"]) == (next_one["pid"], next_one["session"])


async def test_text_after_the_result_joins_its_own_turn(chat):
    thread = await chat.ask(f"@coder {script(['say', 'Early'], ['late', ' and late.', 0.2])}", "Early and late.")
    assert chat.texts(thread) == ["Early and late."]
    thread = await chat.ask(f"@coder {script(['late', 'Only late.', 0.2])}", "Only late.")
    assert chat.texts(thread) == ["Only late."]


async def test_a_secret_is_masked_even_when_it_comes_a_few_letters_at_a_time(chat):
    steps = script(["say", "Key: "], ["say_variable", "MY_API_KEY", 3, 0.15], ["say", " end"])
    thread = await chat.ask(f"@coder {steps}", " end")
    (reply,) = chat.replies(thread)
    assert reply.text == "Key: ••• end"
    assert not any("sk-l" in text for _, text in reply.versions)


async def test_a_character_split_between_chunks_is_whole(chat):
    await chat.ask(
        "@coder " + script(["say", "a \ud83e"], ["sleep", 0.3], ["say", "\udd16 b \ud83e c\0"]), "a 🤖 b � c�"
    )


async def test_a_turn_of_over_30_seconds_ends_by_notifying_the_requester(chat):
    thread = await chat.say(f"@coder {script(['say', 'Slow'], ['sleep', 30.5])}", by="bob")
    assert (await chat.reply(thread, "**Coder** has finished", limit=90)).notified == [chat.user("bob")]
    assert chat.texts(thread)[0] == "Slow"
