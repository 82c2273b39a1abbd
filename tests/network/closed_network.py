"""Real commands in a closed network, with the real proxy. `test_closed.py` runs this file."""

import asyncio
import os
import signal
import socket
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

import anyio
import psutil
import pytest

from sidekicks_bridge.config.hosts import HostRule
from sidekicks_bridge.confinement.backends import choose_backend
from sidekicks_bridge.confinement.policy import Policy
from sidekicks_bridge.confinement.runtime import ConfinedRuntime
from sidekicks_bridge.network import access, namespaces, proxy
from sidekicks_bridge.network.access import RoomHosts
from sidekicks_bridge.network.gate import HostRequest
from sidekicks_bridge.network.outbound import OutboundSettings
from sidekicks_bridge.network.service import NetworkService
from sidekicks_bridge.network.trial import NetworkNotClosed, prove_network_closes
from sidekicks_bridge.runtimes.local import LocalRuntime
from tests.confinement.rig import PATH, shell, write
from tests.network.rig import marker_server
from tests.support.backends import path_for
from tests.support.bridge import make_repository, script
from tests.support.waiting import until

# Prints the proxy's status line if that is a refusal, and else the body.
CLIENT = """
import os, socket, sys
for target in sys.argv[1:]:
    try:
        if target.startswith("/"):
            client = socket.socket(socket.AF_UNIX)
            client.connect(target)
        else:
            port = target if target.isdigit() else os.environ["https_proxy"].rpartition(":")[2]
            client = socket.create_connection(("127.0.0.1", int(port)))
    except OSError:
        print("unreachable")
        continue
    answer = client.makefile("rb")
    if ":" in target and not target.startswith("http"):
        client.sendall(f"CONNECT {target} HTTP/1.1\\r\\n\\r\\n".encode())
        status = answer.readline().decode().strip()
        if " 200 " not in status:
            print(status)
            continue
        answer.readline()
    first = f"GET {target if target.startswith('http') else '/'} HTTP/1.1\\r\\nHost: other.test\\r\\n\\r\\n"
    client.sendall((first + os.environ.get("THEN", "")).encode())
    print(answer.read().decode().rpartition("\\r\\n")[2].strip())
"""


@dataclass
class Gate:
    """Allows the hosts whose names begin with `yes`, and never answers for `late`."""

    asked: list = field(default_factory=list)

    async def allows(self, request):
        self.asked.append(request)
        if request.host.startswith("late"):
            await anyio.sleep_forever()
        return request.host.startswith("yes")


@dataclass
class Room:
    runtime: ConfinedRuntime
    gate: Gate
    listed: list
    work: object

    async def reach(self, *targets, cwd=None, **variables):
        command = 'python3 -IS -c "$CLIENT" "$@"'
        return await shell(
            self.runtime, command, *targets, cwd=cwd or self.work, variables=variables | {"CLIENT": CLIENT}
        )


@pytest.fixture(scope="module")
async def bubblewrap():
    return await choose_backend(LocalRuntime({"PATH": PATH}, {}))


@pytest.fixture
async def upstream():
    async with marker_server("through-upstream") as server:
        yield server


@pytest.fixture
def room(bubblewrap, tmp_path):
    @asynccontextmanager
    async def opened(*listed, variables=None, **hosts):
        write(tmp_path, {"room/thread/file": "", "workspace/file": ""})
        gate, listed = Gate(), list(listed)
        rules = {kind: [*map(HostRule.parse, patterns)] for kind, patterns in hosts.items()}
        async with anyio.create_task_group() as tasks:
            network = NetworkService(gate, tasks).closed_network(
                RoomHosts("coder", "dev", tmp_path / "room", **rules),
                lambda: [*map(HostRule.parse, listed)],
                OutboundSettings.from_variables(variables or {}),
            )
            policy = Policy(read=(tmp_path / "workspace",), write=(tmp_path / "room",))
            runtime = ConfinedRuntime(LocalRuntime({"PATH": PATH}, {}), bubblewrap, policy, {}, network)
            yield Room(runtime, gate, listed, tmp_path / "room/thread")
            tasks.cancel_scope.cancel()

    return opened


async def test_only_a_listed_port_of_loopback_is_reached_and_only_while_it_is_listed(room):
    async with marker_server("open") as listed, marker_server("secret") as other:
        async with room(f"localhost:{listed.port}") as inside:
            names = ("localhost", "127.0.0.1", "[::ffff:127.0.0.1]", "a.localhost")
            direct, tunnel, missed, *refused = await inside.reach(
                listed.port, f"localhost:{listed.port}", other.port, *(f"{name}:{other.port}" for name in names)
            )
            assert (direct, tunnel, missed) == ("open", "open", "unreachable")
            assert all("403" in answer and "private network" in answer for answer in refused) and len(refused) == 4
            inside.listed.clear()
            heard = len(listed.heard)
            await inside.reach(listed.port)
            assert len(listed.heard) == heard
        assert not other.heard and not inside.gate.asked


async def test_other_hosts_are_asked_for_with_the_folder_and_go_through_the_upstream_proxy(room, upstream, monkeypatch):
    monkeypatch.setattr(access, "HOLD", 0.2)
    variables = {"ALL_PROXY": f"http://ana:pass@127.0.0.1:{upstream.port}"}
    async with room("*.docs.test", variables=variables) as inside:
        answers = await inside.reach(
            "A.Docs.test:443", "yes.test:443", "no.test:443", "late.test:443", "a.docs.test:22"
        )
        assert "pass" not in "".join(await shell(inside.runtime, "env"))
    assert answers == [
        *["through-upstream"] * 2,
        "HTTP/1.1 403 Access to no.test was not approved in the chat",
        "HTTP/1.1 403 Access to late.test still waits for approval in the chat",
        "HTTP/1.1 403 Access to a.docs.test was not approved in the chat",
    ]
    assert inside.gate.asked[0] == HostRequest("coder", "dev", "yes.test", 443, inside.work)
    assert [head.split()[1] for head in upstream.heard] == ["a.docs.test:443", "yes.test:443"]
    assert "Proxy-Authorization: Basic YW5hOnBhc3M=" in upstream.heard[0]


async def test_a_second_request_on_a_plain_connection_is_not_passed_on(room, upstream):
    async with room("docs.test", variables={"http_proxy": upstream.url}) as inside:
        second = "GET http://no.test/ HTTP/1.1\r\n\r\n"
        assert await inside.reach("http://docs.test/a?b", THEN=second) == ["through-upstream"]
    assert upstream.heard == ["GET http://docs.test/a?b HTTP/1.1\r\nHost: docs.test\r\nConnection: close\r\n\r\n"]


async def test_a_name_that_leads_to_this_machine_must_be_listed_exactly_and_is_resolved_once(room, monkeypatch):
    looked_up = []

    def resolve(host):
        looked_up.append(host)
        return ["127.0.0.1"]

    monkeypatch.setattr(proxy, "resolve", resolve)
    async with marker_server("inner") as server:
        port = server.port
        async with room(f"exact.test:{port}", f"*.wild.test:{port}") as inside:
            names = ["exact.test", "a.wild.test", "yes.test", "no.test"]
            exact, wild, approved, _ = await inside.reach(*(f"{name}:{port}" for name in names))
    assert exact == "inner" and "private network" in wild and "private network" in approved
    assert looked_up == names[:3] and len(server.heard) == 1


async def test_the_agents_own_calls_are_refused_unasked_but_a_command_may_ask(room, tmp_path):
    async with room(telemetry=["stats.test"], housekeeping=["packages.test"]) as inside:
        answers = await inside.reach("stats.test:443", "packages.test:443", cwd=tmp_path / "workspace")
        assert all("by itself" in answer for answer in answers) and not inside.gate.asked
        await inside.reach("stats.test:443", "packages.test:443")
        assert [request.host for request in inside.gate.asked] == ["packages.test"]


async def test_sockets_outside_are_closed_and_its_own_work(room, tmp_path):
    async with room() as inside, marker_server("marker") as server:
        named = await asyncio.start_unix_server(server.serve, tmp_path / "workspace/socket")
        own = await asyncio.start_unix_server(server.serve, tmp_path / "room/socket")
        async with named, own:
            assert await inside.reach(tmp_path / "workspace/socket", tmp_path / "room/socket") == [
                "unreachable",
                "marker",
            ]
        receiver = inside.runtime.network.receiver
        probe = f"import socket as s; print(s.socket(s.AF_UNIX, s.SOCK_DGRAM).connect_ex('\\0{receiver}') != 0)"
        assert await shell(inside.runtime, 'python3 -IS -c "$1"', probe) == ["True"]
        assert inside.runtime.network.ticket not in "".join(await shell(inside.runtime, "cat /proc/*/environ; echo"))


async def test_connections_past_the_limit_wait_and_nothing_outlasts_the_command(room, monkeypatch):
    monkeypatch.setattr(namespaces, "MOST_CONNECTIONS", 1)
    probe = """if 1:
        import select, socket
        first, second = (socket.create_connection(("127.0.0.1", 61080)) for _ in range(2))
        second.sendall(b"x" * 40_000)
        print(select.select([second], [], [], 0.2)[0])
        first.close()
        print(second.recv(12).decode())
    """
    async with room() as inside:
        before = psutil.Process().num_fds()
        assert await shell(inside.runtime, 'python3 -IS -c "$1"', probe) == ["[]", "HTTP/1.1 431"]
        await until(lambda: psutil.Process().num_fds() <= before)


async def test_sockets_that_come_without_a_ticket_are_dropped(room):
    async with room() as inside:
        kept, sent = socket.socketpair()
        with kept, sent, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as stranger:
            stranger.connect(f"\0{inside.runtime.network.receiver}")
            socket.send_fds(stranger, [b"guess 1"], [sent.fileno()])
            sent.close()
            await anyio.wait_readable(kept)
            assert kept.recv(1) == b""


async def test_the_trial_fails_a_bubblewrap_that_leaves_the_network_open(tmp_path):
    without = 'for word; do shift; [ "$word" = --unshare-net ] || set -- "$@" "$word"; done; exec /usr/bin/bwrap "$@"'
    write(tmp_path, {"bin/bwrap": f"#!/bin/sh\n{without}"})
    base = LocalRuntime({"PATH": f"{tmp_path}/bin:{PATH}"}, {})
    with pytest.raises(NetworkNotClosed, match="bubblewrap does not close the network"):
        await prove_network_closes(base, await choose_backend(base))


async def test_the_bridge_closes_the_network_of_the_agent_and_its_setup_until_a_reload(slack, new_bridge, upstream):
    async with marker_server("secret") as other:
        client = ["python3", "-IS", "-c", CLIENT]
        setup = ["sh", "-c", '"$@" > .git-setup', "sh", *client, str(other.port), "docs.test:443"]
        settings = {"isolation": "worktree", "autonomy": "confined", "hosts": ["docs.test"], "setup": setup}
        bridge = new_bridge(slack, per_agent={"coder": settings}, env={"HTTPS_PROXY": upstream.url})
        make_repository(bridge.folder / "work")
        (bridge.script_folder / "client.py").write_text(CLIENT)
        await bridge.start()

        async def output(command):
            steps = script(["shell", f"echo seen $({command}) end"])
            said = await slack.reply(await slack.say(f"@coder {steps}"), " end")
            return said.text.partition("seen ")[2].partition(" end")[0]

        async def reload(**changes):
            reloads = len(bridge.logged("the configuration is reloaded"))
            settings.update(changes)
            bridge.write()
            os.kill(bridge.process.pid, signal.SIGHUP)
            await until(lambda: len(bridge.logged("the configuration is reloaded")) > reloads, lambda: bridge.log)

        reach = f"python3 -IS {bridge.script_folder}/client.py {other.port}"
        assert await output(f"cat .git-setup; {reach}") == "unreachable through-upstream unreachable"
        assert not other.heard
        await reload(hosts=[f"127.0.0.1:{other.port}"], setup=[])
        assert await output(reach) == "secret"
        await reload(hosts=[], autonomy="ask")
        assert await output(reach) == "secret"
        await reload(autonomy="confined")
        assert await output(reach) == "unreachable"


async def test_under_landlock_the_agent_is_refused_with_the_fix(slack, new_bridge, tmp_path):
    settings = {"coder": {"isolation": "worktree", "autonomy": "confined"}}
    bridge = new_bridge(slack, per_agent=settings, env={"PATH": path_for("Landlock", tmp_path)})
    make_repository(bridge.folder / "work")
    await bridge.start()
    refusal = await slack.reply(await slack.say("@coder hello"), "its network cannot be closed")
    assert all(words in refusal.text for words in ("Landlock cannot", "Install bubblewrap", "autonomy: ask"))
    assert not bridge.events("started")
