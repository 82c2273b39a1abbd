"""What people attach, from the event to its bytes."""

from dataclasses import replace

import pytest
from yarl import URL

from sidekicks_bridge.chat.events import Thread
from sidekicks_bridge.chat.port import Refused, TooLarge
from sidekicks_slack.attachments import attachment
from sidekicks_slack.file_transfer import may_have_token
from tests.support.slack import FakeSlack

LIMIT = 2**20
PAGE = b"<!DOCTYPE html><html>A report</html>"


def hosted(slack, data=b"bytes", mime="image/png", **changes):
    file = slack.fake.files.add("a file", data, mime)
    return file, attachment(slack.fake.files.describe(file) | changes)


async def test_files_come_with_missed_live_and_earlier_messages(slack, host):
    slack.fake.retries = False
    missed = await slack.attach("see", "a b/ü.log", b"one")
    async with host.running() as adapter:
        live = await slack.attach("", "b.png", b"", missed, mime="image/png")
        heard = [await host.heard(missed), await host.heard(live)]
        for messages in (heard, await adapter.history(Thread("slack", slack.room, missed), 5)):
            seen = [(m.text, f.name, f.mime, await adapter.download(f, LIMIT)) for m in messages for f in m.files]
            assert seen == [("see", "a b/ü.log", "text/plain", b"one"), ("", "b.png", "image/png", b"")]


async def test_a_stub_is_completed_and_a_deleted_one_is_refused_only_when_downloaded(slack, host, adapter):
    file, whole = hosted(slack)
    stub = await host.heard(await slack.say("see", files=[{"id": file.id, "file_access": "check_file_info"}]))
    assert (await adapter.complete(stub)).files == (whole,)
    assert await adapter.download(stub.files[0], LIMIT) == b"bytes"
    file.deleted = True
    for gone in (*(await adapter.complete(stub)).files, whole):
        with pytest.raises(Refused, match="deleted"):
            await adapter.download(gone, LIMIT)


async def test_external_deleted_and_hidden_files_are_refused_with_the_reason(slack, adapter):
    for file, words in (
        (hosted(slack, is_external=True)[1], "outside Slack"),
        (attachment({"id": "F1", "mode": "tombstone"}), "deleted"),
        (attachment({"id": "F1", "mode": "hidden_by_limit"}), "hidden"),
        (attachment({"id": "F1", "file_access": "access_denied"}), "does not let"),
    ):
        with pytest.raises(Refused, match=words):
            await adapter.download(file, LIMIT)


async def test_a_login_page_is_never_the_file_but_a_real_page_is(slack, adapter):
    pages = [hosted(slack, PAGE, "text/html", **change)[1] for change in ({"size": 0}, {"url_private_download": None})]
    assert [await adapter.download(page, LIMIT) for page in pages] == [PAGE, PAGE]
    slack.fake.scopes.remove("files:read")
    for file in (*pages, hosted(slack)[1]):
        with pytest.raises(Refused, match="files:read"):
            await adapter.download(file, LIMIT)


async def test_the_limit_holds_whatever_size_is_claimed(slack, adapter):
    _, file = hosted(slack, bytes(LIMIT))
    assert len(await adapter.download(file, LIMIT)) == LIMIT
    for claimed in (file, replace(file, size=1)):
        with pytest.raises(TooLarge):
            await adapter.download(claimed, LIMIT - 1)


async def test_a_download_outlasts_the_time_that_a_call_has(slack, host, monkeypatch):
    monkeypatch.setattr("sidekicks_slack.adapter._CALL_SECONDS", 0.5)
    slack.fake.files.pause = 0.4
    async with host.running() as adapter:
        assert await adapter.download(hosted(slack)[1], LIMIT) == b"bytes"


async def test_a_redirect_keeps_the_token_at_home_and_never_leaves_in_the_clear(slack, adapter, cleanup):
    other = FakeSlack()
    cleanup.push_async_callback(other.close)
    await other.start()
    file, described = hosted(slack)
    file.redirect = slack.fake.files.describe(file)["url_private"]
    assert await adapter.download(described, LIMIT) == b"bytes"
    file.redirect = f"{other.url}/api/auth.test"
    for elsewhere in (hosted(slack, url_private_download=file.redirect)[1], described):
        with pytest.raises(Refused):
            await adapter.download(elsewhere, LIMIT)
    assert other.calls == []


def test_only_slacks_file_hosts_and_the_apis_origin_may_have_the_token():
    api = URL("http://127.0.0.1:8000/api/")
    good = ["https://files.slack.com/a", "https://slack-files.com/a", "http://127.0.0.1:8000/a"]
    bad = ["http://files.slack.com/a", "https://files.slack.com:8443/a", "http://127.0.0.1:8001/a", "/a"]
    bad += ["https://files.slack.com.example.org/a", "https://files.slack.com@example.org/a"]
    assert [url for url in good + bad if may_have_token(URL(url), api)] == good
