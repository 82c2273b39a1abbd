from uuid import uuid4

from tests.support.bridge import script


async def test_help_and_agents_describe_this_room(chat):
    await chat.ask("!help", "`@coder hello`")
    await chat.settle()
    (listing,) = chat.texts(await chat.ask("!Agents", "Agents here"))
    assert "- `@coder` 🤖 Coder: Writes code. (" in listing
    assert "`@reviewer`" in listing
    assert "outsider" not in listing


async def test_stop_keeps_the_text_and_drops_the_turns_that_wait(chat):
    waiting = uuid4().hex
    thread = await chat.ask(f"@coder {script(['say', 'So far'], ['gate', 'never'])}", "So far")
    await chat.say(f"@coder {waiting}", thread)
    await chat.ask("!stop", "So far\n\n⏹️ Stopped by Bob.", thread, by="bob")
    await chat.ask("!stop", "Nothing is running", thread)
    assert not chat.bridge.events("prompt", message=waiting)
    await chat.ask("!retry", f"echo: {waiting}", thread)


async def test_new_closes_the_session_and_forgets_all_but_the_first_message(chat):
    before, after = uuid4().hex, uuid4().hex
    thread = await chat.ask("@coder the topic", "echo: the topic")
    await chat.ask(before, f"echo: {before}", thread)
    await chat.settle()
    await chat.ask("!new", "new session", thread)
    await chat.ask(after, f"echo: {after}", thread)
    (old,), (new,) = (chat.bridge.events("prompt", message=text) for text in (before, after))
    assert old["session"] != new["session"]
    assert "> @coder the topic" in new["text"]
    assert before not in new["text"]
    closed = [
        event["message"] for event in chat.bridge.events("heard") if event["message"].get("method") == "session/close"
    ]
    assert {"sessionId": old["session"]} in [message["params"] for message in closed]
    assert chat.texts(thread)[-1] == f"echo: {after}"


async def test_the_bridge_speaks_french(team, new_bridge):
    await new_bridge(team, language="fr").start()
    await team.ask("!help", "Mentionnez un agent")
    thread = await team.ask(f"@coder {script(['ask', 'ls'], ['exit', 3])}", "demande une autorisation")
    await team.ask("!deny", "s’est terminé avec le code 3", thread)
    await team.reply(thread, "Refusé par Ana")
