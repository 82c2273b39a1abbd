"""What agents send is shared once."""

import json
from pathlib import Path

import pytest

from sidekicks_bridge.chat.events import Thread
from sidekicks_bridge.chat.outgoing import Author, Content, Upload
from sidekicks_bridge.chat.port import RateLimited, Refused, Unavailable

COMPLETE = "files.completeUploadExternal"


@pytest.fixture
async def thread(slack):
    return Thread("slack", slack.room, await slack.say("root"))


@pytest.fixture
def content(tmp_path):
    def make(name="a.txt", data=b"bytes"):
        (tmp_path / name).write_bytes(data)
        return Content(author=Author("Coder", ":mag:"), file=Upload(name, "text/plain", str(tmp_path / name)))

    return make


async def test_files_are_shared_in_the_thread_under_the_agents_name(slack, adapter, thread, content):
    files = [("a ü&.txt", b"a"), ("b.bin", bytes(3 * 2**20))]
    assert len({await adapter.send(thread, content(name, data), name) for name, data in files}) == 2
    assert (await slack.uploads(thread.root), slack.replies(thread.root), slack.fake.refusals) == (files, [], [])
    share = slack.channel().timeline()[-1].body
    assert (share["username"], share["icons"]) == ("Coder", {"emoji": ":mag:"})
    assert [message.id for message in await adapter.history(thread, 5)] == [thread.root]


@pytest.mark.parametrize(
    ("method", "fault", "delay"),
    [
        (COMPLETE, "apply_then_drop", 0),
        (COMPLETE, "apply_then_drop", 0.5),
        (COMPLETE, 502, 0),
        (COMPLETE, ("ratelimited", 1), 0),
        ("files.getUploadURLExternal", "apply_then_drop", 0),
    ],
)
async def test_a_failed_upload_is_shared_once_after_a_restart(slack, host, thread, content, method, fault, delay):
    slack.fake.fail(method, fault)
    slack.fake.files.share_delay = delay
    async with host.running() as adapter:
        with pytest.raises((Unavailable, RateLimited)):
            await adapter.send(thread, content(), "key")
    async with host.running() as adapter:
        sent = await adapter.find(thread, "key") or await adapter.send(thread, content(), "key")
        assert await adapter.find(thread, "key") == await adapter.send(thread, content(), "key") == sent
    assert await slack.uploads(thread.root) == [("a.txt", b"bytes")]


async def test_settled_uploads_are_forgotten(host, adapter, thread, content):
    await adapter.send(thread, content("open"), "open")
    for key in "abc":
        settled = content(key)
        await adapter.send(thread, settled, key)
        Path(settled.file.path).unlink()
    assert list(json.loads(host.facts["uploads"])) == ["open", "c"]


async def test_an_empty_file_becomes_a_line_that_can_be_found(slack, adapter, thread, content):
    sent = await adapter.send(thread, content("none.txt", b""), "key")
    assert await adapter.find(thread, "key") == sent
    assert slack.texts(thread.root) == ["`none.txt` is empty, and Slack takes no empty files."]


async def test_a_lost_copy_or_a_missing_scope_is_a_refusal(slack, adapter, thread, content, tmp_path):
    with pytest.raises(Refused, match="cannot be read"):
        await adapter.send(thread, Content(file=Upload("a", "text/plain", str(tmp_path / "lost"))), "one")
    slack.fake.scopes.remove("files:write")
    with pytest.raises(Refused, match="files:write"):
        await adapter.send(thread, content(), "two")
