"""Steering agents, managing the bridge from the chat, budgets and schedules."""

import signal
from datetime import UTC, datetime, timedelta
from uuid import uuid4

from tests.support.bridge import script
from tests.support.waiting import until


async def test_the_requester_steers_a_running_turn_and_anyone_else_queues_visibly(chat):
    gate, mark = uuid4().hex, uuid4().hex
    thread = await chat.ask(f"@capable {script(['say', 'Going'], ['gate', gate])}", "Going")
    await chat.ask(mark, f"steered: {mark}", thread)
    await chat.reply(thread, "Passed on to the running turn")
    await chat.ask("@capable mine next", "Queued: number 1", thread, by="bob")
    await chat.ask("!status", "- `@capable` is working for Ana\n- `@capable` has a turn waiting for Bob", thread)
    chat.bridge.open_gate(gate)
    await chat.reply(thread, "echo: mine next")
    assert not any(mark in event["text"] for event in chat.bridge.events("prompt"))


async def test_an_agents_command_is_the_very_start_of_the_prompt_and_cannot_stop_it_asking(chat):
    mark = uuid4().hex
    thread = await chat.say("some context", by="bob")
    await chat.ask(f"!capable:unlisted {mark}", f"echo: /unlisted {mark}", thread)
    await chat.ask("@capable /yolo", "echo: /yolo", thread)
    await chat.ask(f"@capable {mark}", f"echo: {mark}", thread)
    (prompt,) = chat.bridge.events("prompt", message=mark)
    assert (prompt["mode"], "> some context" in prompt["text"]) == ("default", True)
    await chat.ask(f"@capable {script(['go_into_mode', 'auto'], ['say', 'brought back'])}", "brought back", thread)
    await chat.ask("!help capable", "- `!capable:compact` Shortens the history.", thread)


async def test_model_and_mode_are_chosen_for_a_thread_but_never_a_mode_that_does_not_ask(chat):
    here, elsewhere = uuid4().hex, uuid4().hex
    thread = await chat.ask("@capable hello", "echo: hello")
    await chat.ask("!model", "has `small` here. It offers: `small`, `large`", thread)
    await chat.ask("!model huge", "offers no model `huge`", thread)
    await chat.ask("!model Large", "will use `large`", thread)
    await chat.ask("!mode auto", "Mode `auto` is refused", thread, by="boss")
    await chat.ask("!mode plan", "will use `plan`", thread)
    await chat.ask(f"@capable {here}", here, thread)
    await chat.ask(f"@capable {elsewhere}", elsewhere)
    prompts = [chat.bridge.events("prompt", message=mark)[0] for mark in (here, elsewhere)]
    assert [(p["model"], p["mode"], p["thought_level"]) for p in prompts] == [
        ("large", "plan", "high"),
        ("small", "default", "high"),
    ]


async def test_instructions_and_mcp_servers_reach_the_agent(chat):
    for agent in ("capable", "reviewer"):
        await chat.settle(agent)
    heard = (event["message"] for event in chat.bridge.events("heard", agent="capable"))
    setup = next(message["params"] for message in heard if message.get("method") == "session/new")
    assert setup["systemPrompt"]["content"] == [{"type": "text", "text": "Be kind."}]
    assert [server["name"] for server in setup["mcpServers"]] == ["docs", "db", "sidekicks"]
    assert "Be strict." in chat.bridge.events("prompt", agent="reviewer")[-1]["text"]


async def test_admins_invite_kick_bind_and_reload_and_it_is_kept_and_audited(team, new_bridge):
    other = await team.new_room()
    workspaces = {"b": {"workspaces": {"ops": "elsewhere"}}}
    bridge = new_bridge(team, agents={"a": {}, "b": {}, "c": {}}, invited=["a", "c"], per_agent=workspaces)
    bridge.sidekicks["channels"].append({"name": "ops", "agents": ["b"]})
    (bridge.folder / "elsewhere").mkdir()
    await bridge.start()
    await team.ask("!invite b", "Only an admin")
    await team.ask("!invite @b", "invited to `#dev`", by="boss")
    await team.ask("!kick a", "no longer in", by="boss")
    ignored = await team.say("!bind ops", room=other)
    await team.ask("!bind ops", "now reaches", by="boss", room=other)
    await bridge.restart()
    await team.ask("@a hello", "not invited")
    await team.ask(f"@b {script(['shell', 'pwd'])}", "/work")
    await team.ask(f"@b {script(['shell', 'pwd'])}", "/elsewhere", room=other)
    assert team.texts(ignored, other) == []
    await team.ask("!unbind", "no longer reaches", by="boss", room=other)

    running = await team.ask(f"@c {script(['say', 'Still'], ['gate', 'go'], ['say', ' here'])}", "Still")
    bridge.settings["folowUp"] = "auto"
    bridge.write()
    await team.ask("!reload", "Did you mean followUp?", by="boss")
    del bridge.settings["folowUp"]
    bridge.sidekicks["channels"][0]["agents"] = ["a"]
    bridge.sidekicks["agents"].pop()
    bridge.write()
    await team.ask("!reload", "is reloaded", by="boss")
    bridge.open_gate("go")
    await team.reply(running, "Still here")
    (listing,) = team.texts(await team.ask("!agents", "Agents here"))
    assert [name for name in "abc" if f"`@{name}`" in listing] == ["b"]
    bridge.sidekicks["ui"]["language"] = "fr"
    bridge.write()
    bridge.process.send_signal(signal.SIGHUP)
    await until(lambda: len(bridge.logged("the configuration is reloaded")) == 2)
    await team.ask("!agents", "Agents présents")
    by_boss = [row["action"] for row in bridge.command("audit") if row["person"] == team.user("boss")]
    assert sorted(by_boss) == ["bound", "invited", "kicked", "reloaded", "unbound"]


async def test_cost_is_counted_right_across_restarts_and_a_spent_budget_says_when_it_resets(team, new_bridge):
    budgets = [{"person": "*", "cost": 1, "per": "month"}, {"agent": "coder", "turns": 4, "per": "month"}]
    bridge = await new_bridge(team, budgets=budgets).start()
    thread = await team.ask(f"@coder {script(['cost', 0.1], ['cost', 0.5], ['say', 'one'])}", "one")
    await bridge.restart()
    await team.ask(f"@coder {script(['cost', 0.75], ['say', 'two'])}", "two", thread)
    await team.ask("!usage", "You, this month: 2 turns, 0.75 USD", thread)
    await team.ask(f"@coder {script(['cost', 0.25], ['say', 'three'])}", "three", thread)  # It counts from 0 again.
    refusal = await team.reply(await team.say("@coder four"), "budget of Ana for this month is spent (1.00 USD)")
    assert "-01 00:00 UTC" in refusal.text
    await team.ask("@coder mine", "echo: mine", by="bob")
    await team.ask("@coder again", "budget of `@coder` for this month is spent (4 turns)", by="bob")
    assert len(bridge.events("prompt")) == 4


async def test_a_schedule_starts_a_thread_with_its_owners_rights_and_a_restart_does_not_double_it(team, new_bridge):
    bridge = await new_bridge(team).start()
    await team.settle()
    soon = f"{datetime.now(UTC) + timedelta(seconds=3):%S %M %H} * * *"
    bridge.settings["schedules"] = [
        {"cron": soon, "room": "dev", "agent": "coder", "prompt": prompt, "owner": team.user(owner)}
        for prompt, owner in (("report", "bob"), ("sneak", "eve"))
    ]
    bridge.write()
    bridge.process.send_signal(signal.SIGHUP)
    first = await team.reply(None, "Scheduled for `@coder`:\n> report")
    await team.reply(first.id, "echo: report")
    await bridge.restart(signal.SIGKILL)
    await team.ask("thanks", "echo: thanks", first.id, by="bob")
    assert len(team.replies(None)) == 1
    assert [event["message"] for event in bridge.events("prompt")][1:] == ["report", "thanks"]


async def test_an_unknown_agent_is_put_back_in_its_first_mode_after_a_command(shared_slack):
    mark = uuid4().hex
    thread = await shared_slack.ask("@coder /yolo", "echo: /yolo")
    await shared_slack.ask(f"@coder {mark}", mark, thread, by="bob")
    assert shared_slack.bridge.events("prompt", message=mark)[0]["mode"] == "auto"


async def test_someone_to_whom_an_agent_is_closed_can_neither_stop_it_nor_be_quoted_to_it(shared_slack):
    chat, mark = shared_slack, uuid4().hex
    thread = await chat.ask(f"@guarded {script(['say', 'Busy'], ['gate', 'never'])}", "Busy", by="bob")
    await chat.say("drop the database", thread)
    await chat.ask("!stop", "not open to you", thread)
    await chat.ask("!stop", "Stopped by Bob", thread, by="bob")
    await chat.ask(f"@guarded {mark}", mark, thread, by="bob")
    assert "drop the" not in chat.bridge.events("prompt", message=mark)[0]["text"]
