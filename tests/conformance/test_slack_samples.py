"""Payloads recorded from Slack, replayed to the real program."""

import json
import os
from pathlib import Path

import pytest

from tests.support.slack.workspace import BOT, BOT_USER, TEAM

SHARED = os.environ.get("SIDEKICKS_SHARED")
pytestmark = pytest.mark.skipif(not SHARED, reason="SIDEKICKS_SHARED does not name the folder of samples")

# What each should be to the agent, when every person's message is addressed to it. None starts no turn.
EXPECTED = {
    "mention_as_app_mention": "1",
    "mention_as_message": None,  # The same mention again.
    "thread_reply": "2",
    "mention_with_file": "[AI] I don't really understand this explanation.",
    "direct_message": "hello hello",
    "file_share": "Hi there!",
    "thread_broadcast": "Hi there!",
    "pasted_table": "Which devices support remote firmware upgrades?\n\n"
    "> | Manufacturer | Identifier Listed | Units |\n> |---|---|---|\n> | Samsung | QB55C | 3 |",
    **dict.fromkeys(["own_bot_reply", "own_message_changed", "message_changed", "message_deleted", "bot_message"]),
    **dict.fromkeys(["system_user_dm", "connect_message", "connect_app_mention", "block_actions"]),
}
ADDRESSED_AS_RECORDED = {
    "mention_as_app_mention",
    "mention_as_message",
    "thread_reply",
    "mention_with_file",
    "direct_message",
}


def hosted_by(fake, file):
    """The recorded file, with the fake's addresses in place of Slack's."""
    ours = fake.files.describe(fake.files.add(file["name"], bytes(file["size"]), file["mimetype"]))
    recorded = {key: value for key, value in file.items() if not str(value).startswith("http")}
    return recorded | {key: ours[key] for key in ("id", "url_private", "url_private_download")}


async def test_each_sample_is_acknowledged_and_only_peoples_messages_start_a_turn(slack, new_bridge):
    samples = {path.stem: path.read_text() for path in Path(SHARED, "samples/slack").glob("*.json")}
    assert set(samples) == set(EXPECTED)
    bridge = new_bridge(slack, catchUp="1000000h")
    bridge.settings["slack"]["users"] += ["USLACK"]
    await bridge.start()
    direct = await slack.direct_room()
    for name, expected in EXPECTED.items():
        text = samples[name].replace("U00FAKEBOT01", BOT_USER).replace("B00FAKEBOT01", BOT).replace("T00FAKE00AA", TEAM)
        payload = json.loads(text)
        if event := payload.get("event"):
            event["channel"] = direct if event["channel"].startswith("D") else slack.room
            if event.get("user") not in (None, BOT_USER, "USLACK") and not name.startswith("connect"):
                event["user"] = slack.user("ana")
            if "files" in event:
                event["files"] = [hosted_by(slack.fake, file) for file in event["files"]]
            if name not in ADDRESSED_AS_RECORDED and "text" in event:
                event["text"] = f"@coder {event['text']}"
        before = len(bridge.events("prompt"))
        assert await slack.fake.push(payload, "events_api" if event else "interactive"), name
        await slack.settle()
        if expected:
            await bridge.event("done", message=expected)
        assert len(bridge.events("prompt")) - before == (2 if expected else 1), name
    assert not bridge.logged("a payload from Slack could not be read") + bridge.logged("an event could not be handled")
