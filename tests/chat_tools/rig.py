"""Has a scripted agent call the bridge's tools."""

from uuid import uuid4

from tests.support.bridge import script


async def use(team, bridge, *calls, agent="coder", by="ana", room=None, thread=None, direct=False):
    """Each call is a tool and its arguments. Returns the results, and the thread."""
    word, before = uuid4().hex[:8], len(bridge.events("chat"))
    steps = script(*(["chat", *call] for call in calls), ["say", f"over-{word}"])
    # Not in the message, where a search would find its own query.
    (bridge.script_folder / "next-steps").write_text(steps)
    sent = await team.say(f"@{agent} go", thread, by, room)
    thread = None if direct else thread or sent
    await team.reply(thread, f"over-{word}", room)
    return [event["text"] for event in bridge.events("chat")[before:]], thread


async def prompt_for(team, bridge, thread=None, agent="coder", room=None, direct=False):
    """Returns the whole prompt of a new turn, and its thread."""
    word = uuid4().hex
    sent = await team.say(f"@{agent} {word}", thread, room=room)
    thread = None if direct else thread or sent
    await team.reply(thread, f"echo: {word}", room)
    return bridge.events("prompt", message=word)[0]["text"], thread
