"""The ACP client, with the test at the agent's end of the pipes."""

import asyncio
import json
from pathlib import Path

import pytest

from sidekicks_bridge.agents.client import AgentClient, SessionSetup
from sidekicks_bridge.agents.errors import AgentError, PromptTooLong, SessionNotFound, SignInRequired
from sidekicks_bridge.agents.quirks.base import AgentQuirks
from sidekicks_bridge.agents.rpc import AgentRpc
from sidekicks_bridge.language import Phrase, UserFacingError
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.runtimes.local import LocalRuntime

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
async def linked(configure):
    config = configure(a=(["mine"], {}, {}))
    agent = Agent()
    client = AgentClient(agent.stdout, agent, Masker(), AgentQuirks(config.agents["a"], LocalRuntime({}, {})))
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


def answer(result=None, **error):
    return json.dumps({"jsonrpc": "2.0", "id": "ID", **({"error": error} if error else {"result": result})}).replace(
        '"ID"', "ID"
    )


@pytest.mark.parametrize(
    ("code", "message", "expected"),
    [
        (-32002, "Resource not found: 7f3a", SessionNotFound),
        (-32603, "Internal error: Session not found", SessionNotFound),
        (-32603, "Internal error: Prompt is too long", PromptTooLong),
        (-32603, "This model's maximum context length is 8192 tokens.", PromptTooLong),
        (400, "The input token count (9) exceeds the maximum number of tokens allowed (8).", PromptTooLong),
        (-32603, "Model not found", AgentError),
    ],
)
async def test_errors_that_the_bridge_can_recover_from_have_classes_of_their_own(linked, code, message, expected):
    agent, client = linked
    agent.lines = [answer({"sessionId": "s"}), answer(code=code, message=message)]
    session = await client.new_session(SETUP)
    with pytest.raises(UserFacingError) as raised:
        await session.prompt([])
    assert raised.type is expected


@pytest.mark.parametrize(
    ("methods", "has_key", "tried"),
    [
        ([{"id": "oauth"}, {"id": "my-api-key"}], True, "my-api-key"),
        ([{"id": "own"}, {"id": "login", "type": "terminal"}], True, "own"),
        ([{"id": "oauth"}, {"id": "device-code"}], True, None),
        ([{"id": "api-key"}], False, None),
    ],
)
async def test_an_agent_that_wants_to_be_authenticated_is_if_that_needs_no_person(linked, methods, has_key, tried):
    agent, client = linked
    client.has_key = has_key
    refusal = answer(code=-32000, message="Authentication required")
    agent.lines = [
        answer({"protocolVersion": 1, "authMethods": methods}),
        refusal,
        answer({}),
        answer({"sessionId": "s"}),
    ]
    await client.initialize()
    if tried:
        assert (await client.new_session(SETUP)).id == "s"
        assert agent.heard[2]["params"] == {"methodId": tried}
    else:
        with pytest.raises(SignInRequired):
            await client.new_session(SETUP)
        assert len(agent.heard) == 2


async def test_only_an_agent_that_once_answered_a_ping_counts_as_hung(linked, monkeypatch):
    agent, client = linked
    agent.lines = [answer(code=-32601, message="Method not found")] * 2
    await client.try_ping()
    assert not await client.is_hung()
    monkeypatch.setattr("sidekicks_bridge.agents.client._PING_TIMEOUT", 0.01)
    assert await client.is_hung()
    await client.try_ping()
    assert not await client.is_hung()
