"""Whose rights a call has, and when it has none."""

import signal
from urllib.parse import urlsplit

import aiohttp

from tests.chat_tools.rig import use
from tests.support.bridge import script
from tests.support.waiting import until


def servers_given(bridge):
    heard = (event["message"] for event in bridge.events("heard"))
    return [message["params"]["mcpServers"] for message in heard if message.get("method") == "session/new"]


async def test_a_token_works_only_while_its_turn_runs_and_its_requester_has_access(slack, new_bridge):
    bridge = await new_bridge(slack, agents={"coder": {"options": {"mcp": ["http"]}}}).start()
    (kept,), thread = await use(slack, bridge, ("remember", {"text": "One."}, True))
    assert kept == "Kept as note 1." and "answer=x-yes" in "".join(slack.texts(thread))

    [[server]] = servers_given(bridge)
    assert urlsplit(server["url"]).hostname == "127.0.0.1"
    token = {"Authorization": server["headers"][0]["value"]}
    call = {"id": 1, "method": "tools/call", "params": {"name": "read_chat"}}
    async with aiohttp.ClientSession() as http:

        async def status(headers=token, **body):
            async with http.post(server["url"], headers=headers, **body) as answer:
                return answer.status

        assert [await status(headers, json=call) for headers in ({}, {"Authorization": "Bearer x"})] == [403, 403]
        assert [await status(data=body) for body in (b"{", b"[]", b"[" * 60_000, b" " * 70_000)] == [400, 400, 400, 413]
        async with http.post(server["url"], headers=token, json=call) as answer:
            assert "only while you are answering" in (await answer.json())["result"]["content"][0]["text"]

    # A command that only has a tool's name is asked about like any other.
    thread = await slack.ask(f"@coder {script(['ask', 'sidekicks_read_chat'])}", "`!approve`")
    await slack.say("!deny", thread)

    await slack.say(f"@coder {script(['gate', 'late'], ['chat', 'read_chat'])}", by="bob")
    await bridge.event("gate", name="late")
    bridge.settings["slack"]["users"] = [slack.user("ana")]
    bridge.write()
    bridge.process.send_signal(signal.SIGHUP)
    await until(lambda: bridge.logged("the configuration is reloaded"))
    bridge.open_gate("late")
    assert "no longer has access" in (await bridge.event("chat", tool="read_chat"))["text"]


async def test_threads_that_share_a_server_are_told_apart_and_it_is_named_once(slack, new_bridge):
    agents = {"coder": {"options": {"mcp": ["http"], "name": "OpenCode"}}}
    settings = {"coder": {"mcpServers": [{"name": "db", "command": "/bin/db"}]}}
    bridge = await new_bridge(slack, agents=agents, per_agent=settings).start()
    threads = {}
    for who in ("ana", "bob"):
        steps = script(["gate", who], ["chat", "remember", {"text": f"From {who}."}], ["gate", "end"])
        threads[who] = await slack.say(f"@coder {steps}", by=who)
    for who in threads:
        await bridge.event("gate", name=who)
    for number, (who, thread) in enumerate(threads.items(), 1):
        bridge.open_gate(who)
        await slack.reply(thread, f"added note {number}: From {who}.")
    bridge.open_gate("end")
    assert [[server["name"] for server in given] for given in servers_given(bridge)] == [["db", "sidekicks"], []]
    listing = (await slack.reply(await slack.say("!notes"), "From bob.")).text.lower()
    assert "from ana. (coder for ana" in listing and "from bob. (coder for bob" in listing
