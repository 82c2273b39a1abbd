"""What is particular to Slack, through the real program, Bolt and the SDK, against the fake."""

from uuid import uuid4

from tests.support.bridge import script
from tests.support.slack import SlackTeam
from tests.support.waiting import until


async def prompt_for(chat, wire, **more):
    mark = uuid4().hex
    thread = await chat.say(f"{wire} {mark}", raw=True, **more)
    await chat.reply(more.get("thread", thread), mark)
    (message,) = (event["message"] for event in chat.bridge.events("prompt") if mark in event["message"])
    return message.replace(f" {mark}", "")


async def test_one_turn_however_often_a_mention_arrives_and_every_envelope_is_acknowledged(slack, new_bridge):
    slack.fake.deliver_twice = True
    bridge = await new_bridge(slack).start()
    threads = [await slack.mention_bot(f"number {number}") for number in range(4)]
    await slack.unfurl(threads[0], from_url="https://example.org", text="@coder from a preview")
    for payload, kind in (
        ({"type": "event_callback", "event": {"type": "pin_added"}}, "events_api"),
        ({"command": "/x"}, "slash_commands"),
    ):
        assert await slack.fake.push(payload, kind)
    for number, thread in enumerate(threads):
        await slack.reply(thread, f"echo: number {number}")
    await slack.settle()
    assert [slack.texts(thread) for thread in threads] == [[f"echo: number {number}"] for number in range(4)]
    assert len(bridge.events("prompt")) == 5
    await until(lambda: all(envelope.acked for envelope in slack.fake.envelopes))
    assert slack.fake.refusals == []


async def test_wire_text_becomes_readable(shared_slack):
    chat = shared_slack
    wire = (
        f"<!subteam^{chat.group_id}> ask <@{chat.user('bob')}> in <#{chat.room}> &amp;&amp; &amp;lt; "
        f"&lt;@{chat.bot_id}&gt; "
        "<https://x.org/?a=1&amp;b=2|docs> <http://setup.py|setup.py> ```a &lt; b```"
    )
    assert await prompt_for(chat, wire) == (
        f"ask Bob in #dev && &lt; <@{chat.bot_id}> [docs](https://x.org/?a=1&b=2) setup.py \n```\na < b\n```\n"
    )


async def test_broadcasts_and_pasted_tables_are_from_people(shared_slack):
    chat = shared_slack
    assert await prompt_for(chat, "@coder all", thread=await chat.say("root"), subtype="thread_broadcast") == "all"
    rows = [[{"type": "raw_text", "text": "@reviewer"}], [{"type": "raw_number", "value": 3}]]
    pasted = await prompt_for(chat, "@coder sum", attachments=[{"blocks": [{"type": "table", "rows": rows}]}])
    assert pasted == "sum\n\n> | @reviewer |\n> |---|\n> | 3 |"


async def test_an_alert_that_is_only_blocks_and_attachments_reaches_the_agent(shared_slack):
    chat, mark = shared_slack, uuid4().hex
    blocks = [{"type": "section", "text": {"type": "mrkdwn", "text": "CPU &gt; 90%"}}]
    attachments = [{"title": "db1", "fields": [{"title": "Zone", "value": "eu"}]}]
    thread = await chat.say_as_bot("", blocks=blocks, attachments=attachments)
    await chat.ask(f"@coder {mark}", mark, thread)
    assert "> CPU > 90%\n> db1\n> Zone\n> eu" in chat.bridge.events("prompt", message=mark)[0]["text"]


async def test_members_leaves_out_guests_outsiders_and_those_whom_slack_cannot_confirm(slack, new_bridge):
    bridge = new_bridge(slack)
    bridge.settings["slack"]["users"] = ["members"]
    await bridge.start()
    refused = [await slack.say("@coder hi", by=name) for name in ("guest", "partner", "ghost")]
    slack.fake.fail("users.info", 500, times=2)
    await slack.ask("@coder hi", "echo: hi", by="eve")
    assert [slack.texts(thread) for thread in refused] == [[], [], []]


async def test_nothing_pings_or_unfurls_and_code_reads_as_written(shared_slack):
    chat = shared_slack
    text = (
        f"<!channel> <@{chat.user('bob')}> <!subteam^S1> @here ![x](https://x.org/a.png) https://x.org\n"
        "```\nif a < b && c: '<!here>' <!DOCTYPE html>\n```\nEND"
    )
    (chat.bridge.folder / "work/text.md").write_text(text)
    thread = await chat.ask(f"@coder {script(['say_file', str(chat.bridge.folder / 'work/text.md'), 5, 0.02])}", "END")
    (reply,) = chat.replies(thread)
    assert (chat.pings(reply.id), chat.unfurls(reply.id)) == ([], False)
    assert reply.text.replace("\u2060", "").split() == text.split()
    assert "```\nif a < b && c: '<!here>' <!DOCTYPE html>\n```" in reply.text
    assert "![" not in reply.text


async def test_many_headings_tables_and_fences_stay_within_slacks_limits(shared_slack):
    chat, before = shared_slack, len(shared_slack.fake.refusals)
    rows = "".join(f"| r{number} | x |\n" for number in range(250))
    (chat.bridge.folder / "work/doc.md").write_text(
        "# H\ntext\n\n---\n```\ncode\n```\n" * 60 + f"\n| a | b |\n|---|---|\n{rows}\nEND"
    )
    thread = await chat.ask(f"@coder {script(['say_file', str(chat.bridge.folder / 'work/doc.md'), 500])}", "END")
    whole = "".join(chat.texts(thread))
    assert (whole.count("# H"), whole.count("code"), whole.count("| x |")) == (60, 60, 250)
    assert chat.fake.refusals[before:] == []


async def test_every_click_is_authorised_and_a_refusal_is_shown_only_to_the_one_who_clicked(slack, new_bridge):
    await new_bridge(slack).start()
    thread = await slack.ask(
        f"@coder {script(['ask', 'a & b > c ' * 300], ['ask', 'pwd'], ['gate', 'never'])}", "`!deny`"
    )
    (card,) = slack.replies(thread)
    assert slack.buttons(card.id) == ["Approve", "Approve for this thread", "Approve for this turn", "Deny"]
    for name, words in (("eve", "not among those"), ("bob", "Only Ana or an admin")):
        await slack.click(card.id, "Approve", by=name)
        assert words in (await until(lambda name=name: slack.ephemerals(name)))[0]
    assert len(slack.replies(thread)) == 1
    await slack.click(card.id, "Approve")
    await slack.reply(thread, "answer=x-yes;")
    second = await slack.reply(thread, "`pwd`")
    await until(lambda: slack.buttons(card.id) == [])
    await slack.click(card.id, "Approve")
    assert await until(lambda: slack.ephemerals("ana")) == ["This request has expired."]
    await slack.click(second.id, "Deny", by="boss")
    reply = await slack.reply(thread, "answer=x-no;")
    await slack.click(reply.id, "Stop", by="eve")
    await slack.click(reply.id, "Stop", by="bob")
    await slack.reply(thread, "Stopped by Bob")
    assert (slack.buttons(reply.id), len(slack.ephemerals("eve")), slack.fake.refusals) == ([], 2, [])


async def test_without_a_status_line_a_silent_turn_says_that_it_works_and_can_be_stopped(shared_slack, no_status):
    thread = await shared_slack.ask(f"@coder {script(['gate', 'never'])}", "Working…")
    await shared_slack.click(shared_slack.replies(thread)[0].id, "Stop")
    await shared_slack.reply(thread, "Stopped by Ana")
    assert len(shared_slack.replies(thread)) == 1


async def test_a_bad_token_or_a_missing_scope_fails_at_start_with_its_name(slack, new_bridge):
    bridge = new_bridge(slack)
    good = bridge.settings["slack"]
    for wrong, words in (
        ({"botToken": "xoxb-wrong"}, "slack.botToken"),
        ({"appToken": "xapp-wrong"}, "slack.appToken"),
        ({}, "users:read"),
    ):
        slack.fake.scopes -= set() if wrong else {"users:read"}
        bridge.settings["slack"] = good | wrong
        bridge.launch()
        assert await bridge.exited() == 1
        assert words in bridge.log


async def test_it_reconnects_reports_a_second_connection_and_keeps_to_slacks_clock(
    slack, new_bridge, tmp_path, cleanup
):
    slack.fake.clock_offset, slack.fake.retries = -7200, False
    bridge = await new_bridge(slack).start()
    for cut in (slack.fake.disconnect, slack.fake.drop_sockets):
        cut()
        await slack.settle()
    assert not bridge.logged("the Slack app has another")
    second = type(bridge)(tmp_path / "second", slack)
    cleanup.push_async_callback(second.close)
    await second.start()
    assert second.logged("the Slack app has another")[0]["connections"] == 2


async def test_streams_share_the_workspaces_budget_and_obey_retry_after(new_bridge, cleanup):
    slack = SlackTeam()
    cleanup.push_async_callback(slack.close)
    await new_bridge(await slack.open(limited=True)).start()
    slack.fake.fail("chat.update", ("ratelimited", 2))
    threads = [await slack.say(f"@coder {script(['stream', 100, 50])}") for _ in range(6)]
    for thread in threads:
        assert (await slack.reply(thread, "w99")).text.split() == [f"w{number}" for number in range(100)]
    assert slack.fake.refusals == []
    limited, *later = slack.fake.called("chat.update")
    assert not [call for call in later if limited.time + 0.5 < call.time < limited.time + 2]


async def test_no_message_refusal_or_broken_room_stops_the_rest(slack, new_bridge):
    slack.fake.retries = False
    bridge = await new_bridge(slack).start()
    await slack.say(" ".join(f"<@U{number:08}>" for number in range(120)), by="eve", raw=True)
    await slack.say("half a character \ud83d", by="eve")
    odd = [{"optionId": "x", "name": "half \ud83d", "kind": "allow_always"}]
    await slack.ask(f"@coder {script(['ask', 'ls', odd])}", "(half \ufffd)")
    assert len(slack.fake.called("users.info")) < 20
    slack.fake.fail("apps.connections.open", "org_login_required")
    slack.fake.fail("conversations.history", "internal_error", 2)
    slack.fake.drop_sockets()
    await until(lambda: slack.fake.connections and slack.fake.called("apps.connections.open")[-1].outcome == "ok")
    await slack.settle()
    assert bridge.process.poll() is None


async def test_a_line_that_only_showed_progress_is_removed_when_a_request_follows(shared_slack, no_status):
    chat, gate = shared_slack, uuid4().hex
    thread = await chat.ask(f"@coder {script(['gate', gate], ['ask', 'ls'])}", "Working…")
    chat.bridge.open_gate(gate)
    await chat.reply(thread, "`!deny`")
    await chat.ask("!deny", "answer=x-no;", thread)
    await until(lambda: len(chat.replies(thread)) == 2)


async def test_a_live_message_waits_for_the_one_that_was_missed_while_catching_up_is_limited(slack, new_bridge):
    slack.fake.retries = False
    bridge = await new_bridge(slack).start()
    thread = await slack.ask("@coder first", "echo: first")
    slack.fake.fail("conversations.replies", ("ratelimited", 3))
    slack.fake.down = True
    await slack.say("@coder missed", thread)
    slack.fake.down = False
    await until(lambda: slack.fake.called("conversations.replies"))
    await slack.ask("@coder live", "echo: live", thread)
    assert [event["message"] for event in bridge.events("prompt")] == ["first", "missed", "live"]
