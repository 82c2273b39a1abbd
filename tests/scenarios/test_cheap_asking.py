"""A request costs one message, and an answer goes further than that request."""

import signal

from tests.support.bridge import make_repository, script
from tests.support.waiting import until


def asks(line):
    return ["command", line, 0, "", True]


def ran(bridge):
    return [event["line"] for event in bridge.events("command", ran=True)]


async def card(team, thread, words):
    def found():
        return next((said for said in team.replies(thread) if words in said.text and "`!deny" in said.text), None)

    return await until(found, lambda: team.texts(thread))


async def test_a_run_of_requests_pings_once_takes_the_narration_along_and_shrinks(chat):
    steps = [
        asks("one"),
        ["say", "Now the second."],
        asks("two"),
        ["say", "And a third."],
        asks("three"),
        ["say", "Done."],
    ]
    thread = await chat.say(f"@coder {script(*steps)}")
    pinged = []
    for name, narration in (("one", ""), ("two", "> Now the second."), ("three", "> And a third.")):
        shown = await card(chat, thread, f"`{name}`")
        assert shown.text.startswith(narration) and "👍" in shown.text
        pinged += shown.notified
        await chat.say("!approve", thread)
    settled = [f"`{name}` · ✅ Approved by Ana." for name in ("one", "two", "three")]
    reply = "Now the second.\n\nAnd a third.\n\nDone.\n\n🔧 3 commands"
    await until(lambda: chat.texts(thread) == [*settled, reply], lambda: chat.texts(thread))
    assert pinged == [chat.user("ana")]
    assert [len(said.versions) for said in chat.replies(thread)[:3]] == [2, 2, 2]


async def test_approve_thread_covers_that_command_there_across_a_restart_until_new(slack, new_bridge):
    bridge = await new_bridge(slack).start()
    thread = await slack.ask(f"@coder {script(asks('make test'), asks('make test'), asks('make clean'))}", "!approve")
    await slack.say("!approve thread", thread)
    await card(slack, thread, "make clean")
    await slack.ask("!deny", "2 commands", thread)
    await bridge.restart()
    await slack.ask(script(asks("make test"), ["say", "again"]), "again", thread)
    assert ran(bridge) == ["make test"] * 3
    assert not any("failed" in text for text in slack.texts(thread))
    await card(slack, await slack.say(f"@coder {script(asks('make test'))}"), "make test")
    await slack.ask("!new", "new session", thread)
    await slack.say(f"@coder {script(asks('make test'))}", thread)
    await card(slack, thread, "make test")


async def test_with_four_eyes_nobody_profits_from_their_own_grant(slack, new_bridge):
    bridge = await new_bridge(slack, per_agent={"coder": {"fourEyes": True}}).start()
    thread = await slack.ask(f"@coder {script(asks('deploy'))}", "!approve")
    await slack.ask("!approve thread", "1 command", thread, by="boss")
    await slack.say(f"@coder {script(asks('deploy'))}", thread, by="boss")
    await card(slack, thread, "deploy")
    assert ran(bridge) == ["deploy"]


async def test_the_reason_for_a_denial_reaches_the_agent_before_it_goes_on(chat):
    thread = await chat.ask(f"@coder {script(asks('rm -r tests'), ['gate', 'never'])}", "!approve")
    await chat.ask("!deny 3 of the tests must stay", "> 3 of the tests must stay", thread)
    await chat.ask("more", "echo: more", thread)
    told = chat.texts(thread)[1]
    assert "> rm -r tests" in told and "failed" not in told and "cancelled" not in told


async def test_a_late_approval_continues_the_session_with_that_one_request_allowed(team, new_bridge):
    bridge = await new_bridge(team, approvalTimeout="1s", limits={"stopIdleAgentsAfter": "0.1s"}).start()
    thread = await team.ask(f"@coder {script(asks('make deploy'), ['gate', 'never'])}", "Paused: nobody answered")
    await until(lambda: bridge.events("ended"))
    assert "make deploy" in (await team.reply(thread, "still allows it")).text
    (bridge.script_folder / "next-steps").write_text(
        script(asks("make deploy"), asks("make deploy"), ["gate", "never"])
    )
    await bridge.restart(signal.SIGKILL)
    await team.ask("!approve", "Only Ana or an admin", thread, by="bob")
    await team.ask("!approve", "Approved by Ana", thread)
    await until(lambda: sum("Paused" in text for text in team.texts(thread)) == 2, lambda: team.texts(thread))
    first, second = bridge.events("prompt")
    assert first["session"] == second["session"] and '"Ana" has now approved it' in second["text"]
    assert ran(bridge) == ["make deploy"]
    await team.ask("something else", "echo: something else", thread)
    await team.ask("!approve", "No such request", thread)


async def test_a_plan_is_markdown_and_its_approval_ends_plan_mode(slack, new_bridge):
    bridge = await new_bridge(slack).start()
    thread = await slack.ask("@coder hello", "echo: hello")
    await slack.ask("!mode plan", "will use `plan`", thread)
    plan = {"title": "Approve Plan", "kind": "switch_mode", "rawInput": {"plan": "1. Read **all**\n2. Fix"}}
    await slack.say(script(["ask", plan], ["leave_plan_mode"]), thread)
    shown = (await card(slack, thread, "proposes a plan")).text
    assert "> 1. Read **all**\n> 2. Fix" in shown and "!approve turn" not in shown
    await slack.ask("!approve", "answer=x-yes", thread)
    await slack.ask("go", "echo: go", thread)
    assert [event["mode"] for event in bridge.events("prompt")] == ["auto", "plan", "auto"]


async def test_a_request_names_folder_and_branch_for_git_and_once_for_a_shared_checkout(slack, new_bridge):
    bridge = new_bridge(slack)
    make_repository(bridge.folder / "work")
    await bridge.start()
    thread = await slack.say(f"@coder {script(asks('make a'), asks('make b'), asks('git push'))}")
    named = []
    for command in ("make a", "make b", "git push"):
        named.append("In `work`, on branch `main`." in (await card(slack, thread, command)).text)
        await slack.say("!approve", thread)
    assert named == [True, False, True]


async def test_a_late_answer_never_approves_another_agents_open_request(slack, new_bridge):
    bridge = await new_bridge(slack, agents={"coder": {}, "reviewer": {}}, approvalTimeout="1s").start()
    thread = await slack.ask(f"@coder {script(asks('make one'), ['gate', 'never'])}", "Paused")
    bridge.settings["approvalTimeout"] = "10m"
    bridge.write()
    await slack.ask("!reload", "is reloaded", by="boss")
    await slack.say(f"@reviewer {script(asks('make two'))}", thread)
    await slack.reply(thread, "`make two`")
    await slack.ask("!approve", "Several requests can be answered", thread)
    await slack.ask("@coder !approve", "has now approved it", thread)
    assert ran(bridge) == []
