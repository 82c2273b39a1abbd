"""The ACP client, with the test at the agent's end of the pipes."""

import asyncio
import json
from pathlib import Path

import pytest

from sidekicks_bridge.agents.client import AgentClient, SessionSetup
from sidekicks_bridge.agents.errors import AgentError
from sidekicks_bridge.agents.rpc import AgentRpc
from sidekicks_bridge.language import Phrase, UserFacingError
from sidekicks_bridge.masking import Masker

SETUP = SessionSetup(Path("/workspace"), (), "")


class Agent:
    """Answers each request with the next of `lines`, in which ID stands for its id."""

    def __init__(self):
        self.stdout, self.lines, self.heard = asyncio.StreamReader(), [], []

    def write(self, data):
        self.heard.append(message := json.loads(data))
        if "id" in message and self.lines:
            self.stdout.feed_data(self.lines.pop(0).replace("ID", str(message["id"])).encode() + b"\n")

    async def drain(self):
        pass

    def close(self):
        self.stdout.feed_eof()


@pytest.fixture
async def linked():
    agent = Agent()
    client = AgentClient(agent.stdout, agent, Masker())
    client.ways_to_reopen = ["session/load"]
    yield agent, client
    await client.connection.close()


async def test_a_load_that_times_out_is_no_lost_session_and_is_tried_again_in_the_same_folder(linked, monkeypatch):
    agent, client = linked
    with monkeypatch.context() as patch, pytest.raises(UserFacingError) as raised:
        patch.setattr(AgentRpc.call, "__defaults__", (0.01,))
        await client.reopen("old", SETUP)
    assert raised.value.phrase is Phrase.NO_ANSWER
    agent.lines = ['{"jsonrpc":"2.0","id":ID,"result":null}']
    assert (await client.reopen("old", SETUP)).id == "old"
    loads = [message["params"] for message in agent.heard if message["method"] == "session/load"]
    assert loads == [{"cwd": "/workspace", "mcpServers": [], "sessionId": "old"}] * 2


@pytest.mark.parametrize(
    "line",
    [
        '{"jsonrpc":"2.0","id":ID,"result":null,"error":{"code":1,"message":"No"}}',
        'log {"id":7}{"id":ID,"error":{"code":1,"message":"No"},"jsonrpc":"2.0"}',
        '{"jsonrpc":"2.0","meth{"jsonrpc":"2.0","id":ID,"error":{"code":1,"message":"No"}}',
    ],
)
async def test_an_error_is_heard_beside_a_null_result_and_after_noise_that_looks_like_a_message(linked, line):
    agent, client = linked
    agent.lines = [line]
    with pytest.raises(AgentError):
        await asyncio.wait_for(client.new_session(SETUP), 20)
