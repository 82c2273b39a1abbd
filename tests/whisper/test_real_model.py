"""Voice notes through the real program and the real model, which `make test-voice` puts in WHISPER_FOLDER."""

import os
import re
import subprocess
import time
from io import BytesIO
from pathlib import Path

import av
import psutil
import pytest

from tests.support.waiting import until

SHORT = "Please open the report and count the errors."
LONG = (
    "Good morning. Our build failed again last night, and nobody knows why. Please read a long report. Find the first "
    "error. Then look at the changes that we made yesterday. I think that the problem is in the database, because the "
    "tests were very slow. If you find the cause, write a short summary for the team. Do not change the public "
    "interface. When you have finished, run all the tests one more time, and tell me about the result before dinner."
)
FORMATS = {"audio/ogg": ("ogg", "libopus"), "audio/webm": ("webm", "libopus"), "audio/mp4": ("ipod", "aac")}


def speech(text, mime="audio/ogg", accent="en-us"):
    """Return a note as a chat client would record it, and its length."""
    wave = subprocess.run(["espeak-ng", "-v", accent, "-s", "150", "--stdout", text], capture_output=True, check=True)
    note, (container, codec), seconds = BytesIO(), FORMATS[mime], 0
    with av.open(BytesIO(wave.stdout)) as source, av.open(note, "w", format=container) as target:
        stream = target.add_stream(codec, rate=48_000, layout="mono")
        for frame in source.decode(audio=0):
            seconds += frame.samples / frame.sample_rate
            target.mux(stream.encode(frame))
        target.mux(stream.encode(None))
    return note.getvalue(), seconds


def share_heard(text, transcript):
    said, heard = (re.findall("[a-z]+", each.lower()) for each in (text, transcript))
    return sum(word in heard for word in said) / len(said)


@pytest.fixture
async def bridge(slack, new_bridge):
    voice = {"model": str(Path(os.environ["WHISPER_FOLDER"]).resolve()), "language": "en", "maxLength": "40s"}
    return await new_bridge(slack, voice=voice, env={"HF_HUB_OFFLINE": "1"}).start()


async def notice_for(slack, audio, mime="audio/ogg"):
    thread = await slack.attach("@coder", "note", audio, mime=mime)
    return thread, (await slack.reply(thread, "🎙️")).text


async def test_speech_becomes_the_message_and_the_bridge_loads_no_model(slack, bridge):
    process = psutil.Process(bridge.process.pid)
    await slack.settle()
    for text, mime in (*((SHORT, mime) for mime in FORMATS), (LONG, "audio/ogg")):
        audio, seconds = speech(text, mime)
        began, before = time.monotonic(), process.cpu_times()
        thread, notice = await notice_for(slack, audio, mime)
        took, after = time.monotonic() - began, process.cpu_times()
        cpu = after.children_user + after.children_system - before.children_user - before.children_system
        share, size = share_heard(text, notice), process.memory_info().rss / 2**20
        print(f"{mime}, {seconds:.1f} s: {took:.1f} s, {cpu:.1f} s of CPU, {share:.0%} heard, bridge {size:.0f} MB")
        assert share >= 0.7, notice
        await slack.reply(thread, f"echo: (Voice note, transcribed) {notice.partition('> ')[2][:20]}")
    assert seconds > 30
    assert "dinner" in notice  # The end lies past the model's first window.
    assert not [area.path for area in process.memory_maps() if re.search("ctranslate2|numpy|libavcodec", area.path)]


async def test_what_is_too_long_silent_or_no_audio_starts_no_turn(slack, bridge, tmp_path):
    (tmp_path / "state/other.ogg").write_bytes(speech(SHORT)[0])
    for audio, words in (
        (speech(f"{LONG} {LONG}")[0], "at most 40 s"),
        (speech("...")[0], "No words"),
        (b"junk" * 100, "is damaged"),
        (b"ffconcat version 1.0\nfile other.ogg\n", "is damaged"),
    ):
        assert words in (await notice_for(slack, audio))[1]
    await slack.settle()
    assert len(bridge.events("prompt")) == 1


async def test_the_language_is_detected_if_none_is_given(slack, bridge):
    del bridge.settings["voice"]["language"]
    bridge.write()
    await slack.ask("!reload", "eloaded", by="boss")
    french = "Bonjour, je voudrais savoir pourquoi vous avez changé le programme. Merci beaucoup pour votre travail."
    for text, accent in ((SHORT, "en-us"), (french, "fr")):
        _, notice = await notice_for(slack, speech(text, accent=accent)[0])
        assert share_heard(text, notice) >= 0.4, notice


async def test_a_model_that_cannot_be_had_is_explained_in_the_log(slack, bridge):
    bridge.settings["voice"] = {"model": "enormous"}
    bridge.write()
    await slack.ask("!reload", "eloaded", by="boss")
    assert "log says why" in (await notice_for(slack, speech(SHORT)[0]))[1]
    assert "Invalid model size" in (await until(lambda: bridge.logged("a voice note could not")))[0]["reason"]
