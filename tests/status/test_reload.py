"""A reload, through the real program, with turns running across it."""

from datetime import UTC, datetime, timedelta

from tests.status.visitor import reload, snapshot
from tests.support.bridge import script
from tests.support.waiting import until

NOT_RUN = "no longer available"


def gated(gate, *after):
    return script(["say", "Begun;"], ["gate", gate], *after, ["say", "ended."])


async def test_agents_channels_rooms_people_and_limits_change_under_a_running_turn(team, new_bridge):
    bridge = new_bridge(team, agents={"coder": {}, "new": {}, "old": {}}, invited=["coder", "old"])
    new = bridge.sidekicks["agents"].pop(1)
    bridge.sidekicks["limits"]["maxRunningAgents"] = 1
    await bridge.start()
    running = await team.ask(f"@coder {gated('go', ['ask', 'ls'])}", "Begun")
    behind = await team.ask("@coder behind", "number 1", running, by="bob")
    removed = await team.ask("@old hello", "make room")

    bridge.settings["folowUp"] = "auto"
    bridge.settings[team.platform]["users"] = []
    assert "Did you mean followUp?" in await reload(bridge)
    del bridge.settings["folowUp"]
    bridge.settings["stateDir"] = "elsewhere"
    assert (await reload(bridge)).startswith("A change of stateDir needs a restart")
    bridge.settings["stateDir"] = "state"
    assert (await snapshot(bridge))["counts"] == {"running": 1, "waiting": 2, "approvals": 0}

    ops = await team.new_room(invite=team.platform == "slack")  # On Matrix the bot joins an open room by itself.
    bridge.settings[team.platform] |= {
        "users": [team.user(name) for name in ("ana", "bob", "eve")],
        "rooms": {"dev": team.room, "ops": ops},  # The same room as before, by its id.
    }
    bridge.sidekicks["agents"][1:] = [new]
    bridge.sidekicks["agents"][0]["env"]["EDITION"] = "second"
    bridge.sidekicks["channels"] = [{"name": "dev", "agents": ["coder"]}, {"name": "ops", "agents": ["new"]}]
    bridge.sidekicks["limits"]["maxRunningAgents"] = 2
    assert await reload(bridge) is None
    await team.reply(removed, NOT_RUN)
    await team.until_membership(ops, "join")
    await team.ask("@new hello", "echo: hello", by="eve", room=ops)

    bridge.open_gate("go")
    await team.reply(running, "!approve")
    await team.ask("!approve", "answer=x-yes;ended.", running)
    await team.reply(behind, "echo: behind")
    assert [event["env"].get("EDITION") for event in bridge.events("started", agent="coder")] == [None, "second"]


async def test_access_that_is_taken_away_ends_at_once(slack, new_bridge):
    other = await slack.new_room()
    rules = {"coder": {"autoApprove": ["make"], "maxConcurrentTurns": 20}, "helper": {}}
    bridge = new_bridge(slack, agents={"coder": {}, "helper": {}}, per_agent=rules)
    bridge.settings["slack"]["rooms"]["dev"] = [slack.room, other]
    await bridge.start()

    async def granted(by, gate):
        steps = script(["ask", "ls one"], ["gate", gate], ["ask", "ls two"], ["say", "ended."])
        thread = await slack.ask(f"@coder {steps}", "!approve", by=by)
        return await slack.ask("!approve turn", "answer=x-yes", thread, by=by)

    unchanged = await granted("ana", "first")
    bridge.settings["catchUp"] = "2h"
    await reload(bridge)
    bridge.open_gate("first")
    await slack.reply(unchanged, "answer=x-yes;answer=x-yes;ended.")

    grants = {by: await granted(by, "go") for by in ("ana", "bob")}
    listed = await slack.ask(f"@coder {gated('go', ['ask', 'make'], ['say', chr(10) + '@helper '])}", "Begun", by="bob")
    asking = await slack.ask(f"@coder {script(['ask', 'rm'])}", "!approve", by="bob")
    narrowed = await slack.ask(f"@helper {script(['ask', 'rm'])}", "!approve")
    blocker = await slack.ask(f"@coder {gated('last')}", "Begun", by="boss")
    await slack.ask("@coder from bob", "number 1", blocker, by="bob")
    await slack.ask("@coder from ana", "number 2", blocker)
    elsewhere = await slack.ask(f"@coder {gated('last')}", "Begun", by="boss", room=other)
    await slack.ask("@coder unlisted room", "number 1", elsewhere, room=other)
    soon = f"{datetime.now(UTC) + timedelta(seconds=3):%S %M %H} * * *"
    schedule = {"cron": soon, "room": "#dev", "agent": "coder", "prompt": "report", "owner": slack.user("bob")}
    bridge.settings["slack"]["rooms"]["dev"] = ["#dev", other]
    bridge.settings["schedules"] = [schedule]
    assert await reload(bridge) is None

    bridge.settings["slack"] |= {"users": [slack.user("ana")], "rooms": {"dev": "#dev"}}
    rules["helper"]["users"] = [slack.user("boss")]
    assert await reload(bridge) is None
    await slack.reply(blocker, NOT_RUN)
    await slack.reply(elsewhere, NOT_RUN, room=other)
    for thread in (asking, narrowed):
        await slack.reply(thread, "answer=cancelled")
    await slack.reply(asking, "Bob can no longer use **coder** here")
    await slack.reply(narrowed, "Ana can no longer use **helper** here")
    await slack.reply(blocker, "number 1")
    bridge.open_gate("go")
    await slack.reply(grants["bob"], "answer=cancelled;ended.")
    await slack.reply(listed, "answer=cancelled;")
    assert ["".join(slack.texts(thread)).count("no longer use") for thread in (listed, grants["ana"])] == [1, 0]
    await slack.reply(grants["ana"], "ls two")  # She is asked again, since who may approve has changed.
    await until(lambda: bridge.logged("a schedule's owner cannot reach"))

    await slack.ask("!kick coder", "no longer in", by="boss")
    await until(lambda: sum(NOT_RUN in text for text in slack.texts(blocker)) == 2)
    bridge.open_gate("last")
    await slack.reply(blocker, "Begun;ended.")
    assert [event["message"] for event in bridge.events("prompt") if not event["message"].startswith("[[")] == []
    assert (await snapshot(bridge))["counts"]["waiting"] == 0
