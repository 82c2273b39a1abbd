"""Files and images that come with a message, or just before it."""

import base64
import re
from io import BytesIO
from pathlib import Path
from uuid import uuid4

from PIL import Image


def png(width, height):
    data = BytesIO()
    Image.new("RGB", (width, height), "red").save(data, "PNG")
    return data.getvalue()


async def prompt_for(chat, mark):
    return await chat.bridge.event("prompt", message=mark)


def images_in(prompt):
    return [base64.b64decode(block["data"]) for block in prompt["blocks"] if block["type"] == "image"]


async def test_what_the_same_person_posted_just_before_comes_along_once(chat):
    first, second = uuid4().hex, uuid4().hex
    await chat.ask("@coder hello", "echo: hello")
    await chat.say("good morning")
    await chat.attach("", "mine.png", png(3, 3), mime="image/png")
    await chat.attach("", "bobs.png", png(4, 4), by="bob", mime="image/png")
    await chat.say("it says E42")
    await chat.ask(f"@capable {first}", first)
    prompt = await prompt_for(chat, first)
    assert images_in(prompt) == [png(3, 3)]
    assert f'"Ana" ({chat.user("ana")}):\n> it says E42' in prompt["text"]
    assert not any(words in prompt["text"] for words in ("bobs.png", "good morning", "hello"))

    await chat.ask(f"@capable {second}", second)
    prompt = await prompt_for(chat, second)
    assert (images_in(prompt), "E42" in prompt["text"]) == ([], False)


async def test_a_file_that_cannot_be_fetched_does_not_stop_the_turn(chat):
    mark = uuid4().hex
    if chat.platform == "slack":
        link = "https://docs.example.org/document/d/1"
        file = {"id": "F0DRIVE", "name": "Plan", "mode": "external", "is_external": True, "url_private": link}
        thread = await chat.say(f"@coder {mark}", subtype="file_share", files=[file])
    else:
        thread = await chat.say(f"@coder {mark}", msgtype="m.file", filename="Plan", url="mxc://localhost/gone")
    assert "`Plan` could not be passed on" in (await chat.reply(thread, "could not be passed on")).text
    await chat.reply(thread, f"echo: {mark}")
    assert re.search("- Plan: could not be fetched: .", chat.bridge.events("prompt")[-1]["text"])


async def test_a_tall_image_is_scaled_down_and_also_saved_whole(chat):
    mark, tall = uuid4().hex, png(1200, 9000)
    await chat.attach(f"@capable {mark}", "page.png", tall, mime="image/png")
    prompt = await prompt_for(chat, mark)
    assert [Image.open(BytesIO(data)).size for data in images_in(prompt)] == [(267, 2000)]
    assert Path(re.search("saved as (.*)", prompt["text"])[1]).read_bytes() == tall
