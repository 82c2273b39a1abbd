"""The status line, the plan block, forms and buttons, through the real program."""

import json
import signal
from uuid import uuid4

import pytest

from sidekicks_bridge.chat.events import Thread
from sidekicks_bridge.chat.outgoing import Author, Content, Plan, PlanStep
from sidekicks_slack import status
from tests.support.bridge import script
from tests.support.forges.site import git
from tests.support.waiting import until

SET_STATUS = "assistant.threads.setStatus"
SCHEMA = {
    "properties": {
        "name": {"type": "string", "title": "Name", "description": "Of the release.", "minLength": 3},
        "count": {"type": "integer", "default": 2},
        "where": {"type": "string", "oneOf": [{"const": "s", "title": "Staging"}, {"const": "p", "title": "Live"}]},
        "tags": {"type": "array", "items": {"enum": ["a, b", "c"]}},
        "sure": {"type": "boolean"},
        "note": {"type": "string"},
    },
    "required": ["name", "where"],
}


def plan(*states):
    entries = [{"content": f"Step {number} <!here>", "status": state} for number, state in enumerate(states)]
    return ["update", {"sessionUpdate": "plan", "entries": entries}]


def question(schema):
    return ["question", {"with": {"message": "Release?", "requestedSchema": schema}}]


async def whispered(chat, name, press):
    """What the person alone is told of a click."""
    before = len(chat.ephemerals(name))
    await press
    return (await until(lambda: chat.ephemerals(name)[before:]))[0]


async def test_the_status_is_under_the_agents_name_and_is_gone_while_it_asks_and_when_it_is_done(shared_slack):
    chat, first, second = shared_slack, uuid4().hex, uuid4().hex
    thread = await chat.say(f"@coder {script(['gate', first], ['ask', 'ls'], ['gate', second])}")
    assert await until(lambda: chat.status(thread)) == "Coder is working…"
    assert chat.texts(thread) == []
    chat.bridge.open_gate(first)
    await chat.reply(thread, "`!deny`")
    await chat.ask("!deny", "answer=x-no;", thread)
    await until(lambda: chat.status(thread))
    chat.bridge.open_gate(second)
    await until(lambda: not chat.status(thread))
    assert "deprecated" not in chat.bridge.log


async def test_a_status_that_slack_takes_is_not_trusted_for_over_30_seconds_of_silence(shared_slack):
    thread = await shared_slack.ask(f"@coder {script(['gate', 'never'])}", "Working…")
    assert any(call.params["thread_ts"] == thread for call in shared_slack.fake.called(SET_STATUS) if call.answer)
    await shared_slack.click(shared_slack.replies(thread)[0].id, "Stop")
    await shared_slack.reply(thread, "Stopped by Ana")


@pytest.mark.filterwarnings("ignore:assistant.threads.setStatus is deprecated")
async def test_a_status_costs_a_call_only_when_it_changes_or_lapses(slack, adapter, monkeypatch):
    thread, one, two = Thread("slack", slack.room, await slack.say("root")), Author("One"), Author("Two")

    async def after(author, text):
        assert await adapter.status(thread, author, text)
        return slack.status(thread.root), len(slack.fake.called(SET_STATUS))

    assert [await after(author, "works") for author in (one, two, one)] == [("One works", 1)] * 3
    assert await after(one, "") == ("Two works", 2)
    await adapter.send(thread, Content("Hello"), "key")
    assert slack.status(thread.root) is None
    monkeypatch.setattr(status, "_RENEW_AFTER", 0)
    assert [await after(two, "works") for _ in range(2)] == [("Two works", 3), ("Two works", 4)]
    assert [await after(two, "") for _ in range(2)] == [(None, 5)] * 2

    assert not await adapter.status(Thread("slack", await slack.direct_room(), None), one, "works")
    for refusal in ("invalid_thread_ts", ("ratelimited", 60)):
        slack.fake.fail(SET_STATUS, refusal)
        assert [await adapter.status(thread, one, "works") for _ in range(2)] == [False, False]
        await adapter.status(thread, one, "")
    assert len(slack.fake.called(SET_STATUS)) == 7


async def test_a_plan_is_one_message_above_the_answer_and_no_step_runs_on_after_the_turn(shared_slack):
    chat, gate = shared_slack, uuid4().hex
    begun, half = plan("in_progress", "pending"), plan("completed", "in_progress")
    thread = await chat.ask(f"@coder {script(begun, ['gate', gate], begun, half, ['say', 'Done.'])}", "[in_progress]")
    chat.bridge.open_gate(gate)
    await chat.reply(thread, "Done.")
    shown = await chat.reply(thread, "here>\n[complete] Step 0 <\u2060!here>\n[pending] Step 1")
    assert shown.text.startswith("📋 1/2 Step 1") and shown.author == "🤖 Coder"
    assert (chat.texts(thread), chat.pings(shown.id), chat.buttons(shown.id)) == ([shown.text, "Done."], [], [])


async def test_after_a_crash_a_plan_stops_running_and_a_form_has_expired(slack, new_bridge):
    bridge = await new_bridge(slack).start()
    thread = await slack.say(f"@coder {script(plan('in_progress'), question(SCHEMA))}")
    running, card = await slack.reply(thread, "[in_progress]"), await slack.reply(thread, "Release?")
    await slack.click(card.id, "Answer…")
    await bridge.restart(signal.SIGKILL)
    assert (await slack.reply(thread, "[pending]")).id == running.id
    assert "expired" in await whispered(slack, "ana", slack.submit({"Name": "late", "where": "Live"}))
    assert "expired" in await whispered(slack, "ana", slack.click(card.id, "Answer…"))
    assert (sum("📋" in text for text in slack.texts(thread)), slack.fake.refusals) == (1, [])


async def test_a_plan_block_that_slack_refuses_becomes_a_list_and_is_not_tried_again(slack, adapter):
    slack.fake.refused_blocks.add("plan")
    thread = Thread("slack", slack.room, await slack.say("root"))
    steps = Plan("0/2 *Read*", (PlanStep("*Read*", "in_progress"), PlanStep("Test", "pending")))
    sent = await adapter.send(thread, Content(plan=steps), "first")
    await adapter.edit(thread, sent, Content(plan=steps.halted()), "second")
    assert slack.texts(thread.root) == ["0/2 \\*Read\\*\n\n- ☐ \\*Read\\*\n- ☐ Test"]
    assert len(slack.fake.refusals) == 1


async def test_a_form_is_checked_like_a_typed_answer_and_keeps_what_was_entered(shared_slack):
    chat, refusals = shared_slack, len(shared_slack.fake.refusals)
    thread = await chat.ask(f"@coder {script(question(SCHEMA))}", "Release?")
    (card,) = chat.replies(thread)
    assert chat.buttons(card.id) == ["Answer…", "Deny"]

    async def fill_in(entered, by="ana"):
        await chat.click(card.id, "Answer…", by)
        assert await chat.submit(entered, by)

    for name, words in (("eve", "not among those"), ("bob", "Only Ana or an admin")):
        assert words in await whispered(chat, name, fill_in({"Name": "theirs", "where": "Live"}, name))
    chat.fake.fail("views.open", "expired_trigger_id")
    assert "`!answer" in await whispered(chat, "ana", chat.click(card.id, "Answer…"))
    entered = {"Name": "v2", "where": "Staging", "tags": ["a, b", "c"], "sure": "No"}
    assert "too short" in await whispered(chat, "ana", fill_in(entered))
    await fill_in({"Name": "**v2** count=9: `é`."})
    answer = json.loads((await chat.reply(thread, "answer=")).text.removeprefix("answer=").removesuffix(";"))
    expected = {"name": "**v2** count=9: `é`.", "count": 2, "where": "s", "tags": ["a, b", "c"], "sure": False}
    assert answer == {"action": "accept", "content": expected}
    await chat.reply(thread, "Answered by Ana")
    assert "expired" in await whispered(chat, "ana", fill_in({}))
    assert (chat.buttons(card.id), chat.fake.refusals[refusals:]) == ([], [])


async def test_choices_that_say_it_all_are_buttons_with_no_form(shared_slack):
    chat = shared_slack
    yes_or_no, letters = ({"properties": {"it": field}} for field in ({"type": "boolean"}, {"enum": ["x", "y"]}))
    thread = await chat.say(f"@coder {script(question(yes_or_no), question(letters))}")
    for words, labels, answer in (("`yes`", ["Yes", "No"], '"it": false'), ("`b` y", ["x", "y"], '"it": "y"')):
        card = await chat.reply(thread, words)
        assert chat.buttons(card.id) == [*labels, "Deny"]
        await chat.click(card.id, labels[1])
        await chat.reply(thread, answer)


async def test_the_models_and_the_safe_modes_are_buttons(shared_slack):
    chat = shared_slack
    thread = await chat.ask("@reviewer hello", "echo: hello")
    await chat.ask("@coder hello again", "echo: hello again", thread)
    await chat.ask("@reviewer !model", "`large`", thread)
    models = chat.replies(thread)[-1]
    assert chat.buttons(models.id) == ["small", "large"]
    await chat.click(models.id, "large")
    await until(lambda: len(chat.replies(thread)) == 4)
    await chat.ask(f"@reviewer {(mark := uuid4().hex)}", mark, thread)
    assert (await chat.bridge.event("prompt", message=mark))["model"] == "large"


async def test_a_finished_turn_has_only_the_buttons_that_would_do_something(shared_slack, cleanup):
    chat, folder = shared_slack, shared_slack.bridge.folder

    async def finished(*steps, thread=None, agent="checker", room=None, in_thread=True):
        sent = await chat.say(f"@{agent} {script(*steps, ['say', mark := uuid4().hex])}", thread, room=room)
        thread = (thread or sent) if in_thread else None
        await chat.bridge.event("done", message=script(*steps, ["say", mark]))
        reply = await chat.reply(thread, mark, room)
        await until(lambda: "Stop" not in chat.buttons(reply.id))
        return thread, reply.id

    thread, talk = await finished()
    _, ran = await finished(["command", "make first"], thread=thread)
    change = ["command", "make second"], ["shell", "echo LIMIT = 2 > app.py"]
    _, changed = await finished(*change, thread=thread)
    assert [chat.buttons(reply) for reply in (talk, ran, changed)] == [[], ["Log"], ["Log", "Diff"]]
    await chat.ask("@coder hello", "echo: hello", thread)  # The buttons still mean their own agent and turn.
    assert "not among those" in await whispered(chat, "eve", chat.click(changed, "Diff", by="eve"))
    await chat.click(ran, "Log")
    assert "make second" not in (await chat.reply(thread, "✓ `make first`")).text
    await chat.click(changed, "Diff", by="bob")
    await chat.reply(thread, "+LIMIT = 2")

    direct = await chat.direct_room()
    _, private = await finished(["command", "make third"], agent="coder", room=direct, in_thread=False)
    await chat.click(private, "Log")
    await chat.reply(None, "✓ `make third`", direct)

    await git(folder, "clone", "--bare", "repository", "buttons.git")
    await git(folder / "repository", "remote", "add", "origin", str(folder / "buttons.git"))
    cleanup.push_async_callback(git, folder / "repository", "remote", "remove", "origin")
    thread, pushable = await finished(*change)
    assert chat.buttons(pushable) == ["Log", "Diff", "Pull request"]
    await chat.click(pushable, "Pull request")
    await chat.reply(thread, "Pushed")
