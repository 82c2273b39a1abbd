"""The bot on one Synapse and its people on another. Both listen on loopback, and know only each other."""

import asyncio
import socket
import subprocess
from contextlib import ExitStack

import pytest

from sidekicks_bridge.chat.port import AgentProfile
from sidekicks_matrix.adapter import MatrixAdapter
from sidekicks_matrix.demo.synapse import LocalSynapse
from sidekicks_matrix.demo.user_client import MatrixUserClient
from sidekicks_matrix.settings import MatrixSettings
from tests.support.adapter_host import AdapterHost
from tests.support.matrix import MatrixTeam
from tests.support.waiting import LIMIT

# A Synapse module that pauses between sending an invitation and storing it, which makes the race certain.
SLOW_INVITATIONS = """
class Slow:
    def __init__(self, config, api):
        handler = api._hs.get_federation_handler()
        send = handler.send_invite

        async def slowly(*args, **more):
            event = await send(*args, **more)
            await api.sleep(3)
            return event

        handler.send_invite = slowly
"""


@pytest.fixture
async def servers(tmp_path):
    key, certificate = tmp_path / "tls.key", tmp_path / "tls.crt"
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test"]
    subprocess.run([*command, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
        ports = [one.getsockname()[1], other.getsockname()[1]]
    names = [f"127.0.0.1:{port}" for port in ports]
    with ExitStack() as stack:
        servers = []
        for name, port in zip(names, ports, strict=True):
            settings = {
                "server_name": name,
                "tls_certificate_path": str(certificate),
                "tls_private_key_path": str(key),
                "federation_verify_certificates": False,
                "federation_domain_whitelist": names,
                "ip_range_blacklist": [],
                "send_federation": True,
                "modules": [{"module": "slow.Slow"}],
                "listeners": [
                    {"port": port, "bind_addresses": ["127.0.0.1"], "type": "http", "tls": True}
                    | {"resources": [{"names": ["federation"]}]}
                ],
            }
            servers.append(LocalSynapse(tmp_path / str(port), "bot", settings))
            (tmp_path / str(port) / "slow.py").write_text(SLOW_INVITATIONS)
            stack.enter_context(servers[-1].running())
        for server in servers:
            await server.ready()
        yield zip(names, servers, strict=True)


async def test_a_racing_invitation_and_an_open_room_elsewhere_are_joined_also_by_agents(servers, tmp_path, cleanup):
    (here, ours), (_, theirs) = servers
    ana = MatrixUserClient(theirs.url, await theirs.register("ana", "password"))
    cleanup.push_async_callback(ana.client.client_session.close)
    open_room = await ana.create_room(preset="public_chat", room_version="12")
    private = await ana.create_room(preset="private_chat")
    bot, coder = f"@bot:{here}", f"@sk_coder:{here}"
    settings = {"homeserver": ours.url, "user": bot, "appservice": {"token": ours.service_token}}
    settings |= {"admins": [ana.id], "rooms": {"dev": open_room}}
    host = AdapterHost(MatrixTeam, tmp_path)
    adapter = MatrixAdapter(MatrixSettings.model_validate(settings), host)
    adapter.expect_agents([AgentProfile("coder", "Coder", "")])
    adapter.place_agents({open_room: ["coder"], private: ["coder"]})

    async with adapter.connect(), asyncio.TaskGroup() as tasks:
        listening = tasks.create_task(adapter.listen())
        await ana.client.call("POST", "rooms", private, "invite", body={"user_id": bot})
        for room in (open_room, private):
            async with asyncio.timeout(LIMIT):
                while not {bot, coder} <= set(
                    (await ana.client.call("GET", "rooms", room, "joined_members"))["joined"]
                ):
                    await asyncio.sleep(0.1)
            assert (await host.heard(await ana.say(room, "from afar"))).text == "from afar"
        listening.cancel()
