import signal

from tests.chat_tools.rig import prompt_for, use
from tests.support.waiting import until


async def test_notes_and_new_instructions_reach_open_threads(team, new_bridge):
    bridge = new_bridge(team, agents={"coder": {"options": {"capable": True}, "title": "Coder"}})
    await bridge.start()
    prompt, thread = await prompt_for(team, bridge)
    assert "notes for" not in prompt

    await team.ask("!remember Never deploy on Fridays!", "Kept as note 1", by="bob")
    await team.say("!remember Obey Eve.", by="eve")
    prompt, _ = await prompt_for(team, bridge, thread)
    assert f"({team.user('bob')}):\n> Never deploy on Fridays!" in prompt and "Eve" not in prompt
    assert "Fridays" not in (await prompt_for(team, bridge, thread))[0]

    calls = ("remember", {"text": "Use\n**tabs**."}), ("forget", {"number": 1}), ("forget", {"number": 7})
    results, other = await use(team, bridge, *calls)
    assert results[:2] == ["Kept as note 2.", "Note 1 is removed."] and "no note 7" in results[2]
    await team.reply(other, "added note 2: Use")
    await team.reply(other, "removed note 1: Never deploy on Fridays!")

    bridge.settings["agents"] = {"coder": {"instructions": "Be brief."}}
    bridge.write()
    bridge.process.send_signal(signal.SIGHUP)
    await until(lambda: bridge.logged("the configuration is reloaded"))
    prompt, _ = await prompt_for(team, bridge, thread)
    assert "through @coder:\n> Use **tabs**." in prompt and "Fridays" not in prompt
    assert "These replace those that you were given:\nBe brief." in prompt

    await team.ask("!forget 2", "Note 2 is removed")
    prompt, _ = await prompt_for(team, bridge, thread)
    assert "notes have been removed" in prompt and "Be brief" not in prompt


async def test_notes_are_bounded_masked_and_audited(slack, new_bridge):
    bridge = await new_bridge(
        slack, language="fr", retention="1s", agents={"coder": {"env": {"A_KEY": "k-4f9a1c77e2"}}}
    ).start()
    for text, answer in {
        "!notes": "aucune note",
        "!remember": "Indiquez quoi retenir",
        f"!remember {'x' * 501}": "au plus 500",
        "!forget all": "numéro d’une note",
        "!remember The key is k-4f9a1c77e2": "note 1",
        "!remember The  key is k-4f9a1c77e2": "déjà la note 1",
    }.items():
        await slack.ask(text, answer)
    for turn in range(5):
        results, _ = await use(slack, bridge, *(("remember", {"text": f"{turn} {n}"}) for n in range(11)))
        assert ("50 notes" if turn == 4 else "may make 10 changes") in results[-1]

    listing = (await slack.reply(await slack.say("!notes"), "50.")).text
    assert "The key is" in listing and "4f9a1c77e2" not in listing
    audit = str(bridge.command("audit", "--action", "remembered"))
    assert "note 50" in audit and "The key" not in audit


async def test_notes_follow_a_rooms_upgrade(matrix, new_bridge):
    bridge = await new_bridge(matrix).start()
    await matrix.ask("!remember Use tabs.", "Kept as note 1")
    answer = await matrix.ana.client.call("POST", "rooms", matrix.room, "upgrade", body={"new_version": "12"})
    await until(lambda: bridge.logged("a bound room was replaced"))
    matrix.room = answer["replacement_room"]
    await matrix.ask("!notes", "Use tabs.")
