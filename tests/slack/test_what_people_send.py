"""Forwards, clips, external files and posts through other apps."""

from uuid import uuid4

import pytest

from sidekicks_bridge.chat.events import Thread
from sidekicks_bridge.chat.outgoing import Content
from sidekicks_bridge.chat.port import Refused
from sidekicks_slack.app_posts import MAX_EXCHANGES
from tests.support.waiting import until

VTT = b"WEBVTT\n\n1\n00:00.000 --> 00:02.000\n- make the button\n\n00:02.000 --> 00:04.000\nblue &amp; round\n"


async def prompt_for(chat, **more):
    mark = uuid4().hex
    await chat.reply(await chat.say(f"@coder {mark}", **more), mark)
    (prompt,) = (event["text"] for event in chat.bridge.events("prompt") if mark in event["text"])
    return prompt


def forwarded(slack):
    file = slack.fake.files.describe(slack.fake.files.add("trace.txt", b"boom"))
    table = {"type": "table", "rows": [[{"type": "raw_text", "text": "a cell"}]]}
    return {
        "is_share": True,
        "is_msg_unfurl": True,
        "from_url": slack.link("1700000000.000100", "C0ELSEWHERE"),
        "author_name": "Bob",
        "text": "@reviewer it broke",
        "message_blocks": [{"message": {"blocks": [table]}}],
        "files": [file],
    }


def clip(slack, status, words="", has_more=False):
    file = slack.fake.files.add("audio_message.m4a", b"sound", "audio/mp4")
    preview = {"content": words, "has_more": has_more}
    file.more = {"subtype": "slack_audio", "transcription": {"status": status, "preview": preview}}
    return file


async def test_a_forwarded_message_is_quoted_with_its_file(shared_slack):
    prompt = await prompt_for(shared_slack, attachments=[forwarded(shared_slack)])
    assert "from Bob (https://home.slack.com/archives/C0ELSEWHERE/" in prompt
    assert "> @reviewer it broke\n> | a cell |" in prompt
    assert "trace.txt: saved as" in prompt
    assert "not available" not in prompt


async def test_an_app_cannot_name_a_file_in_an_attachment_of_its_own_making(slack, host, adapter):
    heard = await host.heard(await slack.say_through_app("see", attachments=[forwarded(slack)]))
    assert (heard.files, "&gt; @reviewer it broke" in heard.text) == ((), True)


async def test_a_clip_brings_its_transcript_which_gives_no_command(shared_slack):
    chat, room = shared_slack, await shared_slack.direct_room()
    files = [chat.fake.files.describe(clip(chat, "complete", "!stop the <b> build"))]
    await chat.say("", room=room, subtype="file_share", files=files)
    await chat.reply(None, "> !stop the <b> build", room)


async def test_a_transcript_that_is_late_or_long_is_fetched(shared_slack):
    chat, mark = shared_slack, uuid4().hex
    file, before = clip(chat, "processing"), len(chat.fake.called("files.info"))
    thread = await chat.say(f"@coder {mark}", subtype="file_share", files=[chat.fake.files.describe(file)])
    await until(lambda: len(chat.fake.called("files.info")) > before)
    vtt = chat.fake.files.describe(chat.fake.files.add("clip.vtt", VTT, "text/vtt"))["url_private"]
    file.more = clip(chat, "complete", "make the", has_more=True).more | {"vtt": vtt}
    await chat.reply(thread, "> make the button blue & round")


async def test_an_external_file_is_refused_and_its_link_is_in_the_text_once(slack, host, adapter):
    link = "https://docs.example.org/d/1?a=1&b=2"
    file = {"id": "F1", "name": "Plan", "mode": "external", "is_external": True, "url_private": link}
    for text in ("read this", f"read {link}"):
        message = await adapter.complete(await host.heard(await slack.say(text, files=[file])))
        assert message.text.count(link) == 1
        with pytest.raises(Refused, match="only its link"):
            await adapter.download(message.files[0], 100)


async def test_a_member_who_posts_through_an_app_is_answered_and_a_bot_never_is(slack, new_bridge):
    slack.fake.retries = False
    bridge = new_bridge(slack)
    bridge.settings["slack"]["users"].append(slack.user("robot"))
    await bridge.start()
    by_bots = [await slack.say_as_bot("@coder hi"), await slack.say_through_app("@coder hi", subtype="bot_message")]
    await slack.reply(await slack.say_through_app("@coder live"), "echo: live")
    assert '"Ana" (' in bridge.events("prompt")[0]["text"]
    await bridge.stop()
    by_bots.append(await slack.say_as_bot("@coder hi"))
    missed = await slack.say_through_app("@coder missed")
    await bridge.start()
    await slack.reply(missed, "echo: missed")
    assert [slack.texts(thread) for thread in by_bots] == [[], [], []]


async def test_an_app_that_keeps_answering_under_a_persons_name_becomes_a_bot_until_they_write(slack, host, adapter):
    async def exchange():
        await adapter.send(Thread("slack", slack.room, None), Content("ping"), uuid4().hex)
        return (await host.heard(await slack.say_through_app("pong"))).from_bot

    assert [await exchange() for _ in range(MAX_EXCHANGES + 2)] == [False] * MAX_EXCHANGES + [True, True]
    await host.heard(await slack.say("it is me"))
    assert not await exchange()
    assert len(slack.fake.called("users.info")) == 1
