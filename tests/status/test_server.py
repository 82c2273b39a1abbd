"""Health, metrics, the page and the command, through the real program."""

import signal
import socket
import stat
import subprocess
from html import escape

from tests.status.visitor import ANY_PORT, TOKEN, get, reload, scrape, snapshot, until_answers, url_of
from tests.support.bridge import PROGRAM, script
from tests.support.faults import faults_for
from tests.support.waiting import until

MARKUP = '<img src=x onerror="alert(1)">'


def run_status(bridge):
    return subprocess.run([PROGRAM, "status"], cwd=bridge.folder, env=bridge.env, capture_output=True, text=True)


async def test_it_is_ready_only_while_every_platform_is_connected(matrix, slack, new_bridge, cleanup):
    faults = {team.platform: await faults_for(team, cleanup) for team in (matrix, slack)}
    bridge = new_bridge(matrix, slack, status=ANY_PORT, drainTimeout="1m")
    faults["slack"].set_down(True)
    bridge.launch()
    assert [(await get(bridge, path))[0] for path in ("/healthz", "/readyz")] == [200, 503]
    assert (await snapshot(bridge))["state"] == "starting"
    faults["slack"].set_down(False)
    await until_answers(bridge, "/readyz", 200)

    for down, fault in faults.items():
        fault.set_down(True)
        await until_answers(bridge, "/readyz", 503)
        metric = await scrape(bridge)
        assert {name: metric("platform_connected", platform=name) for name in faults} == {n: n != down for n in faults}
        assert (metric("ready"), (await get(bridge, "/healthz"))[0]) == (0, 200)
        fault.set_down(False)
        await until_answers(bridge, "/readyz", 200)

    for fault in faults.values():
        fault.fail("send", "limited")
    steps = script(["say", "Busy"], ["gate", "go"])
    in_matrix, in_slack = [await team.ask(f"@coder {steps}", "Busy") for team in (matrix, slack)]
    metric = await scrape(bridge)
    assert [metric("rate_limited_total", platform=name) for name in faults] == [1, 1]
    assert [turn["link"] for turn in (await snapshot(bridge))["running"]] == [
        f"https://matrix.to/#/{matrix.room}/{in_matrix}?via=localhost",
        f"{slack.url}/archives/{slack.room}/p{in_slack.replace('.', '')}?thread_ts={in_slack}&cid={slack.room}",
    ]

    bridge.process.send_signal(signal.SIGTERM)
    await until_answers(bridge, "/readyz", 503)
    assert ((await get(bridge, "/healthz"))[0], (await snapshot(bridge))["state"]) == (200, "stopping")
    bridge.open_gate("go")
    assert await bridge.exited() == 0


async def test_the_page_the_metrics_and_the_command_tell_the_same_and_no_message_text(slack, new_bridge):
    slack.workspace.users[slack.user("bob")]["profile"]["display_name"] = f"{MARKUP}\x1b[2J"
    agents = {"coder": {"title": MARKUP}, "reviewer": {}}
    bridge = await new_bridge(slack, agents=agents, limits={"maxRunningAgents": 1}, status=ANY_PORT).start()
    await slack.ask(f"@coder {script(['cost', 0.25], ['say', 'PRIVATE reply'])}", "PRIVATE reply", by="bob")
    await slack.ask(f"@coder {script(['fail', -1, 'PRIVATE error'])}", "PRIVATE error")
    await slack.say("@coder PRIVATE and direct", room=await slack.direct_room())
    await until(lambda: len(bridge.logged("turn ended")) == 3)
    denied = await slack.ask(f"@coder {script(['ask', 'ls'], ['ask', 'rm PRIVATE'])}", "!approve")
    await slack.ask("!deny", "rm PRIVATE", denied)
    await slack.ask("@coder PRIVATE next", "number 1", denied, by="bob")
    await slack.ask("@reviewer PRIVATE too", "make room")

    now = bridge.command("status")
    assert [(a["state"], a["turns"], a["sessions"]) for a in now["agents"]] == [("busy", 1, 3), ("stopped", 0, 0)]
    assert now["agents"][0]["memory"] > 1e6
    assert [(turn["agent"], turn["state"]) for turn in now["waiting"]] == [("coder", "thread"), ("reviewer", "slot")]
    assert [(request["turn"]["person"], request["kind"]) for request in now["approvals"]] == [("Ana", "permission")]
    recent = [(turn["state"], turn["channel"], turn["direct"]) for turn in now["recent"]]
    assert recent == [("done", None, True), ("failed", "dev", False), ("done", "dev", False)]
    assert sum(day["turns"].get("coder", 0) for day in now["usage"]) == 4

    metric = await scrape(bridge)
    assert [metric("turns_total", outcome=outcome) for outcome in ("done", "failed", "cancelled")] == [2, 1, 0]
    assert [metric("queue_depth", agent=agent) for agent in agents] == [1, 1]
    assert [metric("agent_running", agent=agent) for agent in agents] == [1, 0]
    assert [metric(f"{name}_seconds_count") for name in ("queue_wait", "first_words", "turn_duration")] == [4, 2, 3]
    assert (metric("approvals_open"), metric("approvals_total", outcome="denied")) == (1, 1)
    assert (metric("cost_total", currency="USD"), metric("agent_sessions")) == (0.25, 3)
    assert metric("agent_memory_bytes", agent="coder") > 1e6 and metric("tasks") > 3

    page, table, metrics = (await get(bridge, "/"))[1], run_status(bridge).stdout, (await get(bridge, "/metrics"))[1]
    for words in ("no free slot", "permission", "0.25 USD", "failed"):
        assert words in page and words in table
    assert escape(now["recent"][1]["link"]) in page and now["recent"][1]["link"] in table
    assert "<img" not in page and "&lt;img" in page
    assert "\x1b" not in table and MARKUP in table
    assert "PRIVATE" not in page + table + metrics + str(now)
    assert "Ana" not in metrics and slack.user("ana") not in metrics


async def test_the_page_and_the_metrics_are_guarded_and_the_probes_are_not(slack, new_bridge):
    bridge = await new_bridge(slack, status=dict(ANY_PORT)).start()
    await until_answers(bridge, "/readyz", 200)

    async def answers(**headers):
        return [(await get(bridge, path, **headers))[0] for path in ("/", "/metrics", "/healthz", "/readyz")]

    assert await answers(Host="localhost:8710") == [200, 200, 200, 200]
    assert await answers(Host="10.1.2.3:8710") == [403, 403, 200, 200]
    bridge.settings["status"]["token"] = TOKEN
    assert await reload(bridge) is None
    assert await answers() == [401, 401, 200, 200]
    assert await answers(Authorization=f"Bearer {TOKEN}", Host="status.example.org") == [200, 200, 200, 200]
    bridge.settings["status"] = {"listen": "127.0.0.1:1"}
    assert "status.listen needs a restart" in await reload(bridge)
    del bridge.settings["status"]
    assert "status.listen needs a restart" in await reload(bridge)
    assert await answers() == [401, 401, 200, 200]

    with socket.create_connection(("127.0.0.1", int((await url_of(bridge)).rpartition(":")[2]))) as client:
        client.sendall(b"GET / HTTP/1.1\r\nno header\r\n\r\n")
        assert b" 400 " in client.recv(100)
    assert not bridge.logged("a library")


async def test_the_command_needs_no_port_and_a_port_that_is_taken_is_named(slack, new_bridge):
    bridge = await new_bridge(slack, stateDir="deep/" * 30).start()
    assert stat.S_IMODE((bridge.folder / bridge.settings["stateDir"] / "status.sock").stat().st_mode) == 0o600
    assert (await snapshot(bridge))["agents"][0]["name"] == "coder"
    await bridge.stop(signal.SIGKILL)
    done = run_status(bridge)
    assert (done.returncode, done.stderr[:20]) == (1, "No bridge is running")

    with socket.create_server(("127.0.0.1", 0)) as other:
        bridge.settings["status"] = {"listen": f"localhost:{other.getsockname()[1]}"}
        bridge.launch()
        assert await bridge.exited() == 1
    assert bridge.log.startswith("status.listen: cannot listen on localhost")
    assert "Address already in use" in bridge.log
