"""Writing to an agent that has died."""

import asyncio
from subprocess import PIPE

import pytest

from sidekicks_bridge.agents.transport import PipeTransport


async def test_an_answer_to_a_dead_agent_is_dropped_and_a_request_fails():
    process = await asyncio.create_subprocess_exec("true", stdin=PIPE, stdout=PIPE)
    await process.wait()
    transport = PipeTransport(process.stdout, process.stdin, print)
    with pytest.raises(ConnectionError):
        await transport.send({"id": 1, "method": "session/prompt"})
    await transport.send({"id": 2, "result": {}})
