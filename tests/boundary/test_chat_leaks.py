"""The rows of the leak table for the chat tools, notes and routines. One person is in every room."""

import re

from tests.chat_tools.rig import prompt_for, use


def markers_in(*texts):
    return set(re.findall(r"MARK(\w+?)X(\w+)", " ".join(texts)))


async def test_no_tool_note_or_routine_carries_a_word_to_another_room(team, new_bridge):
    rooms = {"public": team.room, "private": await team.private_room(), "direct": await team.direct_room()}
    # With no walls, one process serves every room: only the bridge's own checks keep them apart.
    bridge = new_bridge(team, per_agent={"coder": {"confine": False}})
    bridge.settings[team.platform]["rooms"] = {"dev": [rooms["public"], rooms["private"]]}
    await bridge.start()

    links = []
    for place, room in rooms.items():
        where = {"room": room, "direct": place == "direct"}
        await team.until_membership(room, "join")
        links.append(team.link(await team.say(f"secret MARK{place}Xmessage", room=room), room))
        if where["direct"]:
            await team.reply(None, "echo: secret", room)
        note = "remember", {"text": f"MARK{place}Xnote"}
        routine = "schedule", {"when": "in 2 hours", "prompt": f"MARK{place}Xroutine"}
        _, thread = await use(team, bridge, note, routine, **where)
        await team.reply(thread, "Set this reminder?", room)
        await team.say("!approve", thread, room=room)
        await team.reply(thread, " is set", room)

    for place, room in rooms.items():
        where = {"room": room, "direct": place == "direct"}
        calls = [
            ("search_chat", {"query": "secret"}),
            ("read_chat", {}),
            *(("read_chat", {"link": to}) for to in links),
        ]
        (found, latest, *linked), _ = await use(team, bridge, *calls, **where)
        assert markers_in(found) == markers_in(latest) == markers_in(*linked) == {(place, "message")}
        threads = []
        for command, kind in (("!notes", "note"), ("!schedules", "routine")):
            sent = await team.say(command, room=room)
            threads.append(None if where["direct"] else sent)
            await team.reply(threads[-1], f"MARK{place}X{kind}", room)
        prompt, _ = await prompt_for(team, bridge, **where)
        shown = [text for thread in threads for text in team.texts(thread, room)]
        assert {origin for origin, _ in markers_in(prompt, *shown)} == {place}

    for session in {event["session"] for event in bridge.events("prompt")}:
        given = markers_in(*(event["text"] for event in bridge.events("prompt", session=session)))
        assert len({place for place, _ in given}) <= 1
    noted = markers_in(*(event["text"] for event in bridge.events("prompt")))
    assert {(place, "note") for place in rooms} <= noted
