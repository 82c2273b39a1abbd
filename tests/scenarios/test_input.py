"""What people really type: formatted commands, plain answers, misspelt names and edits."""

import signal
from uuid import uuid4

from tests.support.bridge import script
from tests.support.waiting import until

WHERE = {"properties": {"where": {"type": "string", "enum": ["staging", "production"]}}, "required": ["where"]}
ASK_WHERE = ["question", {"with": {"message": "Where?", "requestedSchema": WHERE}}]


def word():
    return uuid4().hex[:10]


async def asked(chat, *steps, agent="coder"):
    return await chat.ask(f"@{agent} {script(*steps)}", "`!deny")


def is_answered(chat, thread):
    return any(text.startswith("answer=") for text in chat.texts(thread))


async def test_a_command_survives_what_clients_and_phones_add(chat):
    typed = ["`!approve`", "```!approve```", "**!Approve** 👍", "“！\u00a0approve\u200b.”", "`@coder !approve turn.`"]
    thread = await asked(chat, *(["ask", f"step {number}"] for number in range(len(typed))), ASK_WHERE)
    for number, text in enumerate(typed):
        await chat.reply(thread, f"`step {number}`")
        await chat.say(text, thread)
        await chat.reply(thread, f"`step {number}` · ✅ Approved by Ana")
    await chat.reply(thread, "with all of its kind")
    await chat.reply(thread, "Where?")
    await chat.ask("_!answer Staging._", '{"where": "staging"}', thread)


async def test_talk_about_a_command_is_passed_on_with_a_reminder(chat):
    thread = await asked(chat, ["ask", "ls"], agent="capable")
    talk = ["should I type `!approve`?", "`!approve`?", "> !approve", "`!deny` would reject it", "~!approve~"]
    for text in talk:
        await chat.ask(text, f"steered: {text}", thread)
    await until(lambda: sum("`ls` is still open" in text for text in chat.texts(thread)) == len(talk))
    assert not is_answered(chat, thread)
    await chat.ask("!deny", "answer=x-no;", thread)


async def test_yes_no_or_an_option_answers_the_one_open_request(chat):
    thread = await asked(chat, ["ask", "one"], ["ask", "two"], ASK_WHERE)
    await chat.ask("Yes.", "`two`", thread)
    await chat.ask("non", "Where?", thread, by="boss")
    await chat.ask("Staging", '{"where": "staging"}', thread)
    for outcome in ("`one` · ✅ Approved by Ana.", "`two` · 🚫 Denied by Boss.", "Answered by Ana: staging"):
        await chat.reply(thread, outcome)
    assert not any("Queued" in text for text in chat.texts(thread))


async def test_yes_is_no_answer_once_anyone_has_written(chat):
    for name in ("bob", "eve", "ana"):
        thread = await asked(chat, ["ask", "ls"])
        await chat.say("lunch, anyone?", thread, by=name)
        await chat.ask("@coder yes", "Queued", thread)
        await chat.reply(thread, "`ls` is still open. Answer with `!approve`")
        await chat.ask("!deny", "echo: yes", thread)
        assert "answer=x-no;" in chat.texts(thread)


async def test_yes_is_no_answer_once_another_agent_has_written(chat):
    gate = word()
    image = {"sessionUpdate": "agent_message_chunk", "content": {"type": "image", "mimeType": "a/b", "data": "AAAA"}}
    steps = script(["say", "Hm."], ["gate", gate], ["update", image], ["say", "Shall I?"])
    thread = await chat.ask(f"@reviewer {steps}", "Hm.")
    await chat.ask(f"@coder {script(['ask', 'ls'])}", "`!deny`", thread)
    chat.bridge.open_gate(gate)
    await chat.reply(thread, "Shall I?")
    await chat.ask("yes", "is still open", thread)
    await chat.ask("!deny", "answer=x-no;", thread)


async def test_the_askers_own_words_do_not_come_between(chat):
    thread = await asked(chat, ["late", "Still here.", 1], ["ask", "ls"])
    await chat.reply(thread, "Still here.")
    await chat.ask("yes", "answer=x-yes;", thread)


async def test_yes_is_no_answer_from_others_for_others_or_among_several_requests(chat):
    threads = [await asked(chat, ["ask", "ls"]) for _ in range(5)]
    await chat.say("yes", threads[0], by="bob")
    await chat.say("yes", threads[1], by="eve")
    await chat.say_as_bot("yes", threads[2])
    await chat.ask("@reviewer yes", "echo: yes", threads[3])
    await chat.mention_person("bob", "yes", threads[4])
    threads.append(await asked(chat, ["ask_together", "one", "two"]))
    await chat.reply(threads[-1], "`!approve 2`")
    await chat.ask("yes", "is still open", threads[-1])
    threads.append(await chat.ask(f"@guarded {script(['ask', 'ls'])}", "`!deny`", by="bob"))
    await chat.ask("yes", "is still open", threads[-1], by="bob")
    await chat.settle()
    assert not any(is_answered(chat, thread) for thread in threads)
    for thread in threads:
        await chat.ask("!stop", "Stopped", thread, by="boss")


async def test_yes_waits_for_no_lookup_and_sees_a_message_that_does(slack, new_bridge):
    bridge = new_bridge(slack)
    bridge.settings["slack"]["users"] = ["members"]
    await bridge.start()
    thread = await slack.ask(
        f"@coder {script(['say', 'Busy'], ['gate', 'go'], ['ask', 'one'], ['ask', 'two'])}", "Busy"
    )
    slack.fake.fail("users.info", ("ratelimited", 3600))
    await slack.say("@coder me too", thread, by="bob")
    await until(lambda: not slack.fake.faults["users.info"])
    bridge.open_gate("go")
    await slack.reply(thread, "`one`")
    await slack.ask("yes", "`two`", thread)
    await slack.say("@coder is it lunch time?", thread, by="bob")
    await slack.say("yes", thread)
    await slack.ask("!deny", "`two` · 🚫 Denied by Ana.", thread)


async def test_the_requests_past_50_are_refused_with_one_notice(chat):
    thread = await asked(chat, ["ask_together", *map(str, range(53))])
    await until(lambda: "".join(chat.texts(thread)).count("answer=x-no;") == 3)
    await chat.reply(thread, "50 requests are already open")
    await chat.ask("!stop", "Stopped", thread)
    assert sum("already open" in text for text in chat.texts(thread)) == 1


async def test_only_a_users_near_miss_gets_a_suggestion(chat):
    silent = [
        await chat.say("@codre fix it", by="eve"),
        await chat.say_as_bot("@codre fix it"),
        await chat.say("@carol fix it"),
        await chat.say("@coders, lunch?"),
        await chat.say("ask @codre"),
        await chat.say("@outsidre fix it"),
        await chat.say("@gaurded fix it"),
    ]
    thread = await chat.ask("@Codre fix it", "Did you mean @coder?")
    await chat.settle()
    assert [chat.texts(each) for each in silent] == [[]] * len(silent)
    assert len(chat.texts(thread)) == 1


async def test_a_persons_name_gets_no_suggestion_and_chatter_costs_no_call(team, new_bridge):
    await new_bridge(team, agents={"coder": {}, "bosse": {}}).start()
    await team.settle()
    before = len(team.fake.calls) if team.platform == "slack" else 0
    silent = [await team.say("@boss lunch?"), await team.say("@carol lunch?", by="bob")]
    await team.settle()
    assert [team.texts(thread) for thread in silent] == [[], []]
    if team.platform == "slack":
        assert "users.info" not in {call.method for call in team.fake.calls[before:]}
    await team.ask("@bosze lunch?", "Did you mean @bosse?")


async def test_a_message_edited_to_address_an_agent_runs_once(team, new_bridge):
    bridge = await new_bridge(team, agents={"coder": {}, "reviewer": {}}).start()
    thread = await team.ask("@codre fix it", "Did you mean")
    await bridge.restart()
    await team.edit(thread, "@coder fix it")
    await team.edit(thread, "@coder fix it")
    await team.reply(thread, "echo: fix it")
    await team.edit(thread, "fix it")
    await team.settle()
    await bridge.restart(signal.SIGKILL)
    await team.edit(thread, "@coder @reviewer fix it")
    await team.settle()
    (prompt,) = bridge.events("prompt", message="fix it")
    assert prompt["text"].endswith(f'"Ana" ({team.user("ana")}) writes:\nfix it')


async def test_no_edit_runs_for_a_stranger_a_bot_or_another_author_and_none_gives_a_command(chat):
    mark = word()
    messages = [await chat.say("hm", by="eve"), await chat.say_as_bot("hm"), await chat.say("hm", by="bob")]
    for message, editor in zip(messages, ("eve", "bob", "ana"), strict=True):
        if editor != "ana" or chat.platform == "matrix":  # Slack lets only the author edit.
            await chat.edit(message, f"@coder {mark}", by=editor)
    thread = await asked(chat, ["ask", "ls"])
    remark = await chat.say("hm", thread, by="boss")
    for text in ("yes", "!approve", "@coder !approve"):
        await chat.edit(remark, text, by="boss")
    await chat.settle()
    assert not chat.bridge.events("prompt", message=mark)
    await chat.ask("!deny", "answer=x-no;", thread)


async def test_an_edit_of_what_the_agent_has_seen_reaches_its_next_prompt_once(chat):
    a, b, c = word(), word(), word()
    thread = await chat.ask("@coder use port 80", "echo: use port 80")
    remark = await chat.say("on staging", thread, by="bob")
    await chat.ask(f"@coder {a}", a, thread)
    unseen = await chat.say("by Friday", thread, by="bob")
    await chat.edit(thread, "@coder use port 81")
    await chat.edit(thread, "@coder use port 8080")
    await chat.edit(remark, "on production", by="bob")
    await chat.edit(unseen, "by Monday", by="bob")
    await chat.settle()
    await chat.ask(f"@coder {b}", b, thread)
    await chat.edit(remark, "on production", by="bob")
    await chat.settle()
    await chat.ask(f"@coder {c}", c, thread)
    second, third = (chat.bridge.events("prompt", message=text)[0]["text"] for text in (b, c))
    edited, _, new = second.partition("Said in the thread")
    assert all(words in edited for words in ("have been edited", "> @coder use port 8080", "> on production"))
    assert ("port 81" in second, "Monday" in edited, "> by Monday" in new) == (False, False, True)
    assert third == f'"Ana" ({chat.user("ana")}) writes:\n{c}'


async def test_an_edit_of_a_steered_message_is_told_and_one_of_a_waiting_message_is_not(chat):
    gate, mark = word(), word()
    thread = await chat.ask(f"@capable {script(['say', 'Busy'], ['gate', gate])}", "Busy")
    steered = await chat.say("use tabs", thread)
    await chat.reply(thread, "Passed on")
    waiting = await chat.say("@capable then this", thread, by="bob")
    await chat.reply(thread, "Queued")
    await chat.edit(steered, "use spaces")
    await chat.edit(waiting, f"@capable {mark}", by="bob")
    await chat.settle()
    chat.bridge.open_gate(gate)
    prompt = (await chat.bridge.event("prompt", message=mark))["text"]
    assert ("> use spaces" in prompt, prompt.count(mark)) == (True, 1)
