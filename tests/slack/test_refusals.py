from sidekicks_bridge.chat.events import Thread
from sidekicks_bridge.chat.outgoing import Button, Content


async def test_markdown_that_slack_refuses_is_shown_as_it_was_written(slack, adapter):
    thread, bob = Thread("slack", slack.room, await slack.say("root")), slack.user("bob")
    for method in ("chat.postMessage", "chat.update"):
        slack.fake.fail(method, "invalid_blocks")
    sent = await adapter.send(thread, Content("# <!channel>", "Well?", notify=(bob,)), "first")
    await adapter.edit(thread, sent, Content("# More", buttons=(Button("Stop", "stop:t:"),)), "second")
    first, second = (
        slack.fake.called(method)[-1].params["blocks"][0] for method in ("chat.postMessage", "chat.update")
    )
    assert ("# <!channel>" in str(first), "Well?" in str(first), "# More" in str(second)) == (True, True, True)
    assert (slack.pings(sent), slack.buttons(sent), slack.fake.refusals) == ([bob], ["Stop"], [])
    assert await adapter.find(thread, "first") == sent
