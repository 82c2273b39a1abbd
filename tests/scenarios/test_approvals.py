"""Permission requests, and who may answer them."""

import json
import re
import signal
from uuid import uuid4

from tests.support.bridge import script
from tests.support.faults import faults_for
from tests.support.waiting import until


async def asked(chat, *steps, by="ana"):
    return await chat.ask(f"@coder {script(*steps)}", "`!deny", by=by)


async def test_the_requester_approves_once_and_the_reply_goes_on_below(chat):
    gate = uuid4().hex
    thread = await chat.ask(
        f"@coder {script(['say', 'I will clean up.'], ['gate', gate], ['ask', 'rm -rf build'])}", "I will"
    )
    chat.bridge.open_gate(gate)
    request = await chat.reply(thread, "🔐 **Coder** asks for permission: `rm -rf build`")
    assert request.notified == [chat.user("ana")]
    await chat.ask("!approve", "Approved by", thread)
    await chat.reply(thread, "answer=")
    assert chat.texts(thread) == ["I will clean up.", "`rm -rf build` · ✅ Approved by Ana.", "answer=x-yes;"]
    assert len(chat.replies(thread)[1].versions) == 2


async def test_a_denied_request_selects_the_reject_option(chat):
    thread = await asked(chat, ["ask", "ls"])
    await chat.ask("!deny", "answer=x-no;", thread)
    await chat.reply(thread, "🚫 Denied by Ana.")


async def test_only_the_requester_or_an_admin_may_answer(chat):
    thread = await asked(chat, ["ask", "ls"])
    await chat.say("!approve", thread, by="eve")
    await chat.ask("!approve", "Only Ana or an admin", thread, by="bob")
    await chat.ask("!approve but only on staging", "not taken as an answer", thread)
    assert not any("answer=" in text for text in chat.texts(thread))
    await chat.ask("!approve", "answer=x-yes;", thread, by="boss")
    await chat.reply(thread, "Approved by Boss")
    await chat.ask("!approve", "No such request", thread)


async def test_a_request_shows_what_an_earlier_update_said_with_secrets_masked(chat):
    diff = {"type": "diff", "path": "/app/a.py", "oldText": "x = 1\n", "newText": "x = 'sk-live-4f9a1c77e2b8'\n"}
    thread = await asked(chat, ["tool", "call", {"with": {"title": "Edit a.py", "content": [diff]}}], ["ask", {}])
    assert "`/app/a.py`\n```diff\n-x = 1\n+x = '•••'\n```" in (await chat.reply(thread, "Edit a.py")).text
    await chat.ask("!deny", "answer=", thread)


async def test_each_of_several_options_can_be_chosen(chat):
    kinds = {"x1": "allow_once", "x2": "allow_once", "x3": "reject_once"}
    options = [{"optionId": option, "name": f"Take {option}", "kind": kind} for option, kind in kinds.items()]
    thread = await asked(chat, ["ask", "ls", options])
    await chat.reply(thread, "`!approve a` (Take x1) · `!approve b` (Take x2) · `!deny`")
    await chat.ask("!approve", "not taken as an answer", thread)
    await chat.ask("!approve b", "answer=x2;", thread)


async def test_several_open_requests_are_answered_by_number(chat):
    thread = await asked(chat, ["ask_together", "one", "two"])
    await chat.reply(thread, "`!approve 2`")
    await chat.ask("!approve", "`!approve 1`: `one`", thread)
    await chat.ask("!deny 2", "answer=x-no;", thread)
    await chat.ask("!approve", "answer=x-yes;", thread)
    await chat.reply(thread, "`two` · 🚫 Denied")


async def test_only_an_admin_approves_an_edit_to_the_configuration_or_an_always_option(chat):
    edit = {"title": "Edit", "kind": "edit", "locations": [{"path": "../sidekicks.yaml"}]}
    always = [{"optionId": "x-always", "name": "Always", "kind": "allow_always"}]
    for step, approval in ((["ask", edit], "!approve"), (["ask", "ls", always], "!approve always")):
        thread = await asked(chat, step)
        await chat.say(approval, thread)
        await until(lambda thread=thread: "Only an admin may approve this request." in chat.texts(thread))
        await chat.ask(approval, "answer=x-", thread, by="boss")


async def test_a_command_outside_the_thread_reaches_the_senders_only_open_turn(chat):
    thread = await asked(chat, ["ask", "ls"], by="bob")
    other = await asked(chat, ["ask", "pwd"], by="bob")
    await chat.ask("!approve", "several threads", by="bob")
    await chat.ask("!deny", "answer=x-no;", other, by="bob")
    await chat.settle()
    await chat.say("!approve", by="bob")
    await chat.reply(thread, "answer=x-yes;")


async def test_stop_cancels_the_open_request_and_frees_the_thread(chat):
    mark = uuid4().hex
    thread = await asked(chat, ["ask", mark])
    await chat.ask("!stop", "Stopped by Ana", thread)
    await chat.reply(thread, "This request has expired.")
    await chat.ask("@coder next", "echo: next", thread)
    results = [event["message"].get("result") for event in chat.bridge.events("heard")]
    assert {"outcome": {"outcome": "cancelled"}} in results


async def test_an_unanswered_request_is_rejected_and_ends_the_turn(team, new_bridge):
    bridge = await new_bridge(team, approvalTimeout="0.5s").start()
    thread = await team.ask(f"@coder {script(['ask', 'ls'], ['gate', 'never'])}", "nobody answered the request")
    await team.reply(thread, "Not answered in time")
    results = [event["message"]["result"] for event in bridge.events("heard") if "result" in event["message"]]
    assert results == [{"outcome": {"outcome": "selected", "optionId": "x-no"}}]


async def test_a_reaction_answers_if_it_is_from_someone_who_may(chat):
    thread = await asked(chat, ["ask", "one"], ["ask", "two"])
    (card,) = chat.replies(thread)
    await chat.react(card.id, "👍", by="eve")
    await chat.react(card.id, "👍", by="bob")
    await chat.react(card.id, "🎉")
    await chat.react(card.id, "👎")
    second = await chat.reply(thread, "`two`")
    assert "answer=x-no;" in second.text
    await chat.react(card.id, "👍")
    await chat.react(second.id, "✅", by="boss")
    await chat.reply(thread, "`two` · ✅ Approved by Boss.")


async def test_approve_turn_allows_that_kind_of_tool_until_the_turn_ends(chat):
    def tool(kind, title, **more):
        return ["ask", {"toolCallId": title, "kind": kind, "title": title, **more}]

    config = tool("edit", "config", locations=[{"path": "../bridge.yaml"}])
    thread = await asked(chat, tool("edit", "a"), tool("edit", "b"), tool("execute", "c"), config)
    await chat.ask("!approve turn", "permission: `c`", thread)
    await chat.ask("!approve always", "Only an admin", thread)
    await chat.ask("!approve always", "permission: `config`", thread, by="boss")
    await chat.ask("!deny", "answer=x-no;", thread)
    assert re.findall("answer=(.+?);", chat.texts(thread)[-1]) == ["x-yes", "x-yes", "x-always", "x-no"]
    await chat.ask(f"@coder {script(tool('edit', 'd'))}", "permission: `d`", thread)
    await chat.ask("!stop", "Stopped", thread)


async def test_auto_approve_takes_kinds_and_exact_commands(chat):
    steps = script(["ask", {"kind": "read"}], ["ask", "make test"], ["ask", "make test; reboot"])
    thread = await chat.ask(f"@reviewer {steps}", "reboot")
    await chat.reply(thread, "answer=x-yes;answer=x-yes;")
    assert sum("asks for permission" in text for text in chat.texts(thread)) == 1
    await chat.ask("!deny", "answer=x-no;", thread)


async def test_four_eyes_excludes_the_requester_and_says_when_nobody_else_is_there(chat):
    await chat.ask("@guarded hello", "`@guarded`: not open to you")
    await chat.settle()
    thread = await chat.ask(f"@guarded {script(['ask', 'ls'])}", "`!deny`", by="bob")
    assert chat.replies(thread)[0].notified == [chat.user("boss")]
    await chat.ask("!approve", "other than the requester", thread, by="bob")
    await chat.ask("!approve", "answer=x-yes;", thread, by="boss")
    await chat.say("hello", by="bob")
    room = await chat.direct_room()
    await chat.say(f"@fixer {script(['ask', 'ls'])}", room=room)
    await chat.reply(None, "Nobody who may answer this is in the room", room)
    await chat.say("!stop", room=room)
    await chat.reply(None, "Stopped", room)


async def test_a_request_that_does_not_fit_is_attached_whole(chat):
    command = "echo " + "x" * 5000 + "; reboot"
    thread = await asked(chat, ["ask", {"title": "Run", "rawInput": {"command": command}}])
    await chat.reply(thread, "the whole is attached above")
    ((name, data),) = await chat.uploads(thread)
    assert (name, command in data.decode()) == ("request.md", True)
    await chat.ask("!deny", "answer=", thread)


async def test_a_question_is_answered_through_the_same_path_and_checked(chat):
    form = {"type": "object", "required": ["count"], "properties": {"count": {"type": "integer", "minimum": 1}}}
    question = ["question", {"with": {"message": "How many?", "requestedSchema": form}}]
    thread = await asked(chat, question, ["question", {"with": {"message": "Again?", "requestedSchema": form}}])
    await chat.reply(thread, "> How many?")
    await chat.ask("!answer 0", "less than the minimum", thread)
    await chat.ask("!answer 3", "Only Ana or an admin", thread, by="bob")
    await chat.ask("!answer 3", 'answer={"action": "accept", "content": {"count": 3}};', thread)
    await chat.reply(thread, "Again?")
    await chat.ask("!deny", 'answer={"action": "decline"};', thread)
    await chat.reply(thread, "Answered by Ana: 3")


async def test_an_answer_counts_only_for_a_request_that_was_there_to_be_seen(team, new_bridge, cleanup):
    faults = await faults_for(team, cleanup)
    bridge = await new_bridge(team).start()
    thread = await team.ask(f"@coder {script(['ask', 'ls'])}", "`!deny`")
    await team.say(f"@coder {script(['ask', 'rm -rf data'], ['ask', 'reboot'])}", thread)
    await team.settle()
    await bridge.stop(signal.SIGKILL)
    await team.say("!approve", thread)
    faults.fail("read", "error", 3)  # So that the next request may be shown before the old answer is read.
    await bridge.start()
    await team.reply(thread, "No such request")
    await team.reply(thread, "`rm -rf data`")
    faults.fail("send", "error", 1000)
    await team.say("!deny", thread)
    await until(lambda: bridge.logged("a message is delayed"))
    await team.say("!approve", thread)
    await team.say("@coder past it")
    await bridge.event("prompt", message="past it")
    faults.clear()
    await team.reply(thread, "`reboot`")
    assert not any("x-yes" in json.dumps(event) for event in bridge.events("heard"))


async def test_neither_a_retry_a_steer_nor_always_gets_round_the_approvers(slack, new_bridge):
    rules = {"coder": {"approvers": [slack.user("ana"), slack.user("bob")], "fourEyes": True}}
    bridge = await new_bridge(slack, agents={"coder": {"options": {"capable": True}}}, per_agent=rules).start()
    await slack.say("hello", by="bob")
    thread = await slack.ask(f"@coder {script(['ask', 'ls'], ['gate', 'go'], ['ask', 'ls -l'])}", "`!deny`")
    await slack.ask("!approve always", "not among this agent’s approvers", thread, by="boss")
    await slack.ask("!approve turn", "answer=x-yes;", thread, by="bob")
    await slack.ask("@coder now do worse", "Passed on", thread)
    bridge.open_gate("go")
    await slack.reply(thread, "permission: `ls -l`")
    await slack.ask("!stop", "Stopped", thread)
    await slack.ask("!retry", "Nobody who may answer", thread, by="bob")
    await slack.ask("!approve", "other than the requester", thread)


async def test_an_answer_keeps_its_number_when_the_other_question_is_gone(shared_slack):
    form = {"properties": {"x": {"type": "string"}}}
    thread = await asked(shared_slack, ["ask_while", "ls", {"with": {"message": "Where?", "requestedSchema": form}}])
    await shared_slack.reply(thread, "`!answer 2 …`")
    await shared_slack.ask("!deny 1", "answer=x-no;", thread)
    await shared_slack.ask("!answer 2 dev", '{"x": "dev"}', thread)
