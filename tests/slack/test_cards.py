"""Buttons that are pressed too early or too late."""

import asyncio
import signal

from tests.support.bridge import script
from tests.support.slack.api import Api
from tests.support.waiting import until


async def test_a_click_counts_before_slack_has_answered_the_post_of_its_card(shared_slack, monkeypatch, cleanup):
    chat, clicked = shared_slack, asyncio.Event()

    async def answer_late(api, _how, _request, call, token):
        answer = api._answer(call, token)
        if "Deny" in str(call.params):
            await clicked.wait()
        return answer

    monkeypatch.setattr(Api, "_inject", answer_late)
    cleanup.callback(chat.fake.faults.clear)
    cleanup.callback(clicked.set)
    chat.fake.fail("chat.postMessage", "late", 100)
    thread = await chat.say(f"@coder {script(['ask', 'ls'])}")
    card = await chat.reply(thread, "`!deny`")
    closed = len(chat.bridge.logged("request closed"))
    await chat.click(card.id, "Approve")
    await until(lambda: len(chat.bridge.logged("request closed")) > closed, limit=25)  # Sooner than the post times out.
    clicked.set()
    await chat.reply(thread, "answer=x-yes;")
    await chat.reply(thread, "Approved by Ana")
    assert chat.buttons(card.id) == []


async def test_a_card_from_before_a_restart_does_not_answer_the_request_that_took_its_place(slack, new_bridge):
    bridge = await new_bridge(slack).start()
    thread = await slack.say(f"@coder {script(['ask', 'ls'])}")
    old = await slack.reply(thread, "`ls`")
    await bridge.restart(signal.SIGKILL)
    await slack.ask(f"@coder {script(['ask', 'reboot'])}", "`reboot`", thread)
    await slack.click(old.id, "Approve")
    assert await until(lambda: slack.ephemerals("ana")) == ["This request has expired."]
    await slack.ask("!deny", "answer=x-no;", thread)
