"""The fake refuses what Slack refuses, as the real SDK sees it."""

import asyncio

import aiohttp
import pytest
from slack_sdk.errors import SlackApiError
from slack_sdk.socket_mode.aiohttp import SocketModeClient
from slack_sdk.web.async_client import AsyncWebClient

from tests.support.slack import SlackTeam
from tests.support.waiting import until


@pytest.fixture
async def home(cleanup):
    team = SlackTeam()
    cleanup.push_async_callback(team.close)
    return await team.open()


def client(team, token=None):
    return AsyncWebClient(token or team.secret, base_url=team.settings()["apiUrl"], retry_handlers=[])


def post(team, *blocks, **more):
    return client(team).chat_postMessage(**{"channel": team.room, "text": "hi", "blocks": list(blocks), **more})


def markdown(text):
    return {"type": "markdown", "text": text}


def actions(*labels, **more):
    buttons = [{"type": "button", "text": {"type": "plain_text", "text": label}, **more} for label in labels]
    return {"type": "actions", "elements": buttons}


async def refused(call):
    with pytest.raises(SlackApiError) as caught:
        await call
    return caught.value.response


async def connect(team, cleanup):
    url = (await client(team).apps_connections_open(app_token=team.fake.app_token))["url"]
    session = await cleanup.enter_async_context(aiohttp.ClientSession())
    socket = await session.ws_connect(url)
    assert (await socket.receive_json())["num_connections"] == team.fake.connections
    with pytest.raises(aiohttp.WSServerHandshakeError):
        await session.ws_connect(url)
    return socket


async def test_tokens_scopes_and_membership(home):
    assert "chat:write" in (await client(home).auth_test()).headers["x-oauth-scopes"]
    assert (await refused(client(home, "xoxb-wrong").auth_test()))["error"] == "invalid_auth"
    assert (await refused(client(home).users_info(user=home.user("ghost"))))["error"] == "user_not_found"
    for private, error in ((False, "not_in_channel"), (True, "channel_not_found")):
        assert (await refused(post(home, channel=await home.new_room(False, private=private))))["error"] == error
    home.fake.scopes.remove("mpim:read")
    assert (await refused(client(home).conversations_list(types="im,mpim")))["needed"] == "mpim:read"
    home.fake.scopes.remove("chat:write.customize")
    assert (await refused(post(home, username="Coder")))["needed"] == "chat:write.customize"
    home.fake.revoke()
    assert (await refused(post(home)))["error"] == "token_revoked"
    assert len(home.fake.refusals) == 7


@pytest.mark.parametrize(
    ("blocks", "error"),
    [
        ([markdown("a" * 6001)] * 2, "msg_blocks_too_long"),
        ([markdown("# Title\ntext\n" * 26)], "invalid_blocks"),
        ([markdown("|a|\n|-|\n" + "|b|\n" * 100)], "invalid_blocks"),
        ([markdown("")], "invalid_blocks"),
        ([actions("a" * 76)], "invalid_blocks"),
        ([actions("a", value="v" * 2001)], "invalid_blocks"),
        ([actions("a", "b", action_id="same")], "invalid_blocks"),
        ([actions()], "invalid_blocks"),
    ],
)
async def test_bad_blocks(home, blocks, error):
    assert (await refused(post(home, *blocks)))["error"] == error
    assert home.replies(None) == []


async def test_blocks_at_their_limits_pass(home):
    for text in ("a" * 12_000, "# Title\ntext\n" * 25, "|a|\n|-|\n" + "||\n" * 99, "```\n" + "# no\n" * 60 + "```"):
        await post(home, markdown(text))
    await post(home, markdown("#\n\n- \n- **a** [b](c) ![](d)\n\n> ---\n\n    e"))


@pytest.mark.filterwarnings("ignore:The top-level `text`")
async def test_an_update_keeps_metadata_but_not_blocks_and_counts_bytes(home):
    tag = {"event_type": "reply", "event_payload": {"key": "1"}}
    ts = (await post(home, markdown("one"), actions("Stop"), metadata=tag, username="Coder", icon_emoji=":mag:"))["ts"]
    web, place = client(home), {"channel": home.room, "ts": ts}
    assert home.buttons(ts) == ["Stop"]
    assert (await refused(web.chat_update(**place, text="é" * 2001)))["error"] == "msg_too_long"
    assert (await refused(web.chat_update(**place, text=" ")))["error"] == "no_text"
    await web.chat_update(**place, text="two")
    (said,) = home.replies(None)
    assert (said.author, [text for _, text in said.versions], home.buttons(ts)) == ("🔍 Coder", ["one", "two"], [])
    assert "metadata" not in (await web.conversations_replies(**place))["messages"][0]
    assert (await web.conversations_replies(**place, include_all_metadata=True))["messages"][0]["metadata"] == tag
    assert "metadata" not in (await post(home, metadata=tag | {"event_type": "a.b"}))["message"]


async def test_pings_and_unfurls_are_recorded(home):
    loud = (await post(home, markdown(f"`<!channel>` @here <@{home.user('bob')}> https://example.org")))["ts"]
    assert (set(home.pings(loud)), home.unfurls(loud)) == ({"!channel", "!here", home.user("bob")}, True)
    quiet = await post(home, markdown("&lt;!channel> https://example.org"), unfurl_links=False, unfurl_media=False)
    assert (home.pings(quiet["ts"]), home.unfurls(quiet["ts"])) == ([], False)


async def test_history_and_replies_come_in_pages(home):
    async def pages(call):
        return [[message["text"] for message in page["messages"]] async for page in await call]

    web, home.fake.page_size = client(home), 2
    roots = [await home.say(text) for text in "abcd"]
    for text in "xyz":
        await home.say(text, roots[0])
    assert await pages(web.conversations_history(channel=home.room)) == [["d", "c"], ["b", "a"]]
    assert await pages(web.conversations_history(channel=home.room, oldest=roots[0])) == [["c", "b"], ["d"]]
    assert await pages(web.conversations_replies(channel=home.room, ts=roots[0])) == [["a", "x", "y"], ["a", "z"]]
    (root,) = (await web.conversations_history(channel=home.room, latest=roots[0], inclusive=True))["messages"]
    assert root["reply_count"] == 3


async def test_rate_limits(cleanup):
    team = await SlackTeam().open(limited=True)
    cleanup.push_async_callback(team.close)
    for _ in range(20):
        await client(team).usergroups_list()
    response = await refused(client(team).usergroups_list())
    assert (response.status_code, "Retry-After" in response.headers) == (429, True)
    await asyncio.gather(*(post(team) for _ in range(30)), return_exceptions=True)
    assert {call.outcome for call in team.fake.called("chat.postMessage")} == {"ok", "ratelimited"}


async def test_injected_faults(home):
    for how, status in ((503, 503), ("fatal_error", 200), (("ratelimited", 2), 429)):
        home.fake.fail("chat.postMessage", how)
        response = await refused(post(home))
        assert (getattr(response, "status_code", None) or response.status) == status
    home.fake.fail("chat.postMessage", "apply_then_drop")
    for home.fake.down in (True, False):
        with pytest.raises(aiohttp.ClientError):
            await post(home)
    home.fake.fail("chat.postMessage", "hang")
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(post(home), 0.1)
    assert (home.texts(None), home.fake.refusals) == (["hi"], [])


async def test_an_envelope_without_an_ack_is_retried_three_times(home, cleanup):
    socket = await connect(home, cleanup)
    home.fake.ack_timeout, home.fake.retry_delays = 0.01, (0, 0.01, 0.01)
    assert not await home.fake.push({"type": "event_callback"})
    assert [(await socket.receive_json())["retry_attempt"] for _ in range(4)] == [0, 1, 2, 3]
    assert len(home.fake.envelopes) == 4


async def test_an_event_made_while_no_socket_is_open_comes_as_a_retry_or_never(home, cleanup):
    home.fake.retry_delays = (0.05,) * 900
    for home.fake.retries, text in ((False, "lost"), (True, "a < b, me@example.org")):
        await home.say(text)
    envelope = await (await connect(home, cleanup)).receive_json()
    assert envelope["retry_attempt"] > 0
    assert envelope["payload"]["event"]["text"] == "a &lt; b, <mailto:me@example.org|me@example.org>"


async def test_the_sdk_hears_doubles_and_clicks_and_comes_back_after_a_disconnect(home, cleanup):
    heard = []

    async def listen(socket, request):
        heard.append(request.payload.get("event", request.payload)["type"])
        await socket.send_socket_mode_response({"envelope_id": request.envelope_id})

    ts = (await post(home, actions("Stop", action_id="stop")))["ts"]
    socket = SocketModeClient(home.fake.app_token, web_client=client(home))
    cleanup.push_async_callback(socket.close)
    socket.socket_mode_request_listeners.append(listen)
    await socket.connect()
    await until(lambda: home.fake.connections)
    assert await home.click(ts, "Stop")
    home.fake.deliver_twice = True
    await home.mention_bot("hello")
    await until(lambda: heard.count("app_mention") >= 2)
    home.fake.disconnect("refresh_requested")
    await until(lambda: len(home.fake.called("apps.connections.open")) > 1 and home.fake.connections)
