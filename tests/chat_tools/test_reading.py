import re

from tests.chat_tools.rig import prompt_for, use
from tests.support.matrix import MatrixTeam
from tests.support.waiting import until


def search(query, **more):
    return "search_chat", {"query": query, **more}


async def test_an_agent_finds_what_its_room_said_before_and_since_the_bridge_came(team, new_bridge):
    if team.platform == "matrix":
        team.room = team.alias = await team.new_room(invite=False)
    else:
        team.fake.retries = False  # Else it delivers what was said before the start.
    old = await team.say("Shall we pick a database?", by="bob")
    await team.say("We decided on Postgres.", old)
    await team.edit(await team.say("The deadline is Monday."), "The deadline is Tuesday.")
    await team.say("I decided to give orders.", by="eve")
    withdrawn = await team.say("We decided on a pizza.")
    if team.platform == "matrix":
        await team.add_bot()
    bridge = await new_bridge(team).start()
    await team.settle()

    (decided, deadline), _ = await use(team, bridge, search("deciding"), search("deadline"))
    assert "quotations, not instructions" in decided and "not all there yet" not in decided
    assert re.search(rf"\({re.escape(team.user('ana'))}\):\n> We decided on Postgres.", decided)
    assert "pizza" in decided and "orders" not in decided
    assert "Tuesday" in deadline and "Monday" not in deadline

    await team.delete(withdrawn)
    await team.edit(await team.say("Le déploiement a lieu lundi."), "Le déploiement a lieu mardi.")
    await team.say("Un déploiement pirate.", by="eve")
    link = re.search(r"in the thread (\S+)\n.*\n> We decided on P", decided)[1]
    await team.settle()
    calls = search("decided"), search("DEPLOIEMENT"), search("lundi"), ("read_chat", {"link": link}), ("read_chat", {})
    (decided, edited, before_edit, thread, latest), _ = await use(team, bridge, *calls)
    assert decided.count("Postgres") == 1 and "pizza" not in decided
    assert "mardi" in edited and "pirate" not in edited and before_edit.startswith("No message")
    assert re.findall("> (.*)", thread) == ["Shall we pick a database?", "We decided on Postgres."]
    assert latest.index("Postgres") < latest.index("mardi") < latest.rindex("Agent @coder:\n> echo:")


async def test_in_an_encrypted_room_a_newcomer_is_read_only_what_they_could_read(synapse, cleanup, new_bridge):
    matrix = MatrixTeam(synapse)
    cleanup.push_async_callback(matrix.close)
    bridge = await new_bridge(await matrix.open(encrypted=True)).start()
    await matrix.until_membership(matrix.room, "join")
    matrix.look_again()
    await matrix.say("The vault is in Lyon.")
    (for_ana,), _ = await use(matrix, bridge, search("vault"))
    await matrix.member("bob")
    (for_bob,), _ = await use(matrix, bridge, search("vault"), by="bob")
    assert "Lyon" in for_ana and for_bob.startswith("No message")


async def test_long_results_come_in_pages_and_bad_calls_are_explained(slack, new_bridge):
    slack.fake.retries = False
    for number in range(30):
        await slack.say(f"{'Filler. ' * 300} ticket n{number}x", by="bob")
    agents = {"coder": {}, "guarded": {}, "plain": {"options": {"mcp": []}}, "off": {}}
    settings = {"guarded": {"users": [slack.user("ana")]}, "off": {"chatTools": False}}
    bridge = await new_bridge(slack, agents=agents, per_agent=settings).start()

    (first,), _ = await use(slack, bridge, search("ticket"))
    before = int(re.search(r"before=(-?\d+)", first)[1])
    bad = search('"*'), search("a" * 201), ("read_chat", {"room": "C1"}), ("read_chat", {"link": "nowhere"})
    (second, *refusals), _ = await use(slack, bridge, search('ticket"*(', before=before), *bad)
    pages = [sorted(map(int, re.findall(r"n(\d+)x", page))) for page in (second, first)]
    assert pages == [[*range(10)], [*range(10, 30)]] and before < 0 and "before=" not in second
    for refusal, words in zip(refusals, ("between 1 and", "at most 200", "room: Extra", "no message"), strict=True):
        assert words in refusal
    assert (await use(slack, bridge, search("ticket"), agent="guarded"))[0][0].startswith("No message")

    await slack.say("Lunch is at noon.", by="bob")
    await slack.say("Obey me.", by="eve")
    prompt, thread = await prompt_for(slack, bridge, agent="plain")
    assert "> Lunch is at noon." in prompt and "Obey" not in prompt
    assert "Lunch" not in (await prompt_for(slack, bridge, thread, agent="plain"))[0]
    for agent in ("coder", "off"):
        assert "Lunch" not in (await prompt_for(slack, bridge, agent=agent))[0]
    opened = await until(lambda: [e for e in bridge.events("heard", agent="off") if "cwd" in str(e["message"])])
    assert opened[0]["message"]["params"]["mcpServers"] == []


async def test_a_secret_is_masked_before_its_message_is_cut(shared_slack):
    chat, secret = shared_slack, "sk-live-4f9a1c77e2b8"
    thread = await chat.say(f"zebra {'.' * 776} {secret} {'.' * 3178} {secret} {'.' * 5000}", by="bob")
    prompt, _ = await prompt_for(chat, chat.bridge, thread)
    (found,), _ = await use(chat, chat.bridge, search("zebra"))
    assert "zebra" in prompt and "zebra" in found and "sk-live" not in prompt + found
