import asyncio

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as LocalServer

from tests.support.bridge import script
from tests.support.waiting import until

KEY = "sk-speech-0123456789"


class SpeechEndpoint:
    """Hears in a note the text that its bytes spell, up to the first NUL."""

    def __init__(self):
        self.url, self.requests, self.release = "", [], asyncio.Event()

    async def transcribe(self, request):
        form = await request.post()
        said = form["file"].file.read().partition(b"\0")[0].decode()
        self.requests.append((request.headers["Authorization"], form["model"], form["language"], form["file"].filename))
        if said == "slow":
            await self.release.wait()
        if said == "outage":
            return web.Response(status=503, text=f"no capacity for {KEY}")
        return web.Response(text="<html>") if said == "garbage" else web.json_response({"text": f" {said}"})


@pytest.fixture
async def endpoint(cleanup):
    speech, app = SpeechEndpoint(), web.Application()
    app.router.add_post("/v1/audio/transcriptions", speech.transcribe)
    speech.url = str((await cleanup.enter_async_context(LocalServer(app))).make_url("/v1"))
    return speech


async def speak(team, words, thread=None):
    await team.attach("", "Voice message", words.encode(), thread, mime="audio/ogg")


async def test_a_note_is_posted_and_is_the_message_but_never_approves_or_commands(team, new_bridge, endpoint):
    voice = {"url": endpoint.url, "apiKey": "${SPEECH_KEY}", "language": "en", "maxLength": "2s"}
    bridge = await new_bridge(team, voice=voice, env={"SPEECH_KEY": KEY}).start()
    await speak(team, "talk among people")
    await team.attach("@coder", "note", b"a stranger", by="eve", mime="audio/ogg")
    thread = await team.attach("@coder", "note", b"fix the login", mime="audio/ogg")
    await team.reply(thread, "said:\n> fix the login")
    await team.reply(thread, "echo: (Voice note, transcribed) fix the login")
    assert endpoint.requests == [(f"Bearer {KEY}", "whisper-1", "en", "note.ogg")]

    await team.ask(script(["ask", "ls"]), "`!approve`", thread)
    for words in ("yes", "!approve", "!stop", "/compact"):
        await speak(team, words, thread)
        await team.reply(thread, f"said:\n> {words}")
    assert not bridge.logged("request closed")
    await team.ask("!deny", "answer=x-no", thread)
    await team.reply(thread, "echo: (Voice note, transcribed) /compact")

    turns = len(bridge.events("prompt"))
    refusals = {"\0" * 64_001: "at most 2 s", "a " * 100: "at most 2 s", " ": "No words"}
    for count, (words, refusal) in enumerate((refusals | dict.fromkeys(("outage", "garbage"), "log says why")).items()):
        await speak(team, words, thread)
        await until(lambda count=count: len(notices(team, thread)) == count + 1, lambda: team.texts(thread))
        assert refusal in notices(team, thread)[-1]
    assert "503" in bridge.log
    assert KEY not in bridge.log
    assert len(bridge.events("prompt")) == turns

    await speak(team, "slow", thread)
    await team.settle()  # Other threads go on meanwhile.
    endpoint.release.set()
    await team.reply(thread, "echo: (Voice note, transcribed) slow")


def notices(team, thread):
    return [text for text in team.texts(thread) if text.startswith("🎙️") and "said:" not in text]


async def test_without_the_extra_the_sender_is_told_and_slacks_own_transcript_is_enough(
    slack, new_bridge, endpoint, tmp_path
):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['faster_whisper'] = None")
    env = {"PYTHONPATH": str(tmp_path), "HF_ENDPOINT": endpoint.url}
    bridge = await new_bridge(slack, voice={"model": "base"}, env=env).start()
    thread = await slack.attach("@coder", "note.ogg", b"sound", mime="audio/ogg")
    await slack.reply(thread, "install the `voice` extra")
    await bridge.event("prompt")
    assert "note.ogg: saved as" in str(bridge.events("heard"))
    assert "sidekicks-bridge[voice]" in bridge.logged("voice notes need")[0]["fix"]

    bridge.settings["voice"] = {"url": endpoint.url}
    bridge.write()
    await slack.ask("!reload", "eloaded", by="boss")
    clip = slack.fake.files.add("clip.m4a", b"sound", "audio/mp4")
    clip.more = {"subtype": "slack_audio", "transcription": {"status": "complete", "preview": {"content": "by Slack"}}}
    thread = await slack.say("@coder", subtype="file_share", files=[slack.fake.files.describe(clip)])
    await slack.reply(thread, "> by Slack")
    assert (endpoint.requests, notices(slack, thread)) == ([], [])
