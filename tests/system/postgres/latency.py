"""`python -m tests.system.postgres.latency`: from a mention to the agent on Matrix, with each database in turn."""

import asyncio
import tempfile
import time
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from statistics import median
from uuid import uuid4

from sidekicks_matrix.demo.synapse import LocalSynapse
from tests.support.bridge import Bridge
from tests.support.matrix import MatrixTeam
from tests.support.postgres import running_postgres


async def counting_relay(port, answered):
    """Notes when each answer comes. Requests can go out without waiting for one."""

    async def pump(reader, writer, times):
        with suppress(ConnectionError):
            while data := await reader.read(2**16):
                times.append(time.time())
                writer.write(data)
        writer.close()

    async def carry(reader, writer):
        answers, requests = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(pump(reader, requests, []), pump(answers, writer, answered))

    return await asyncio.start_server(carry, "127.0.0.1", 0)


async def serve(synapse, folder, stack, database):
    team = await MatrixTeam(synapse).open()
    stack.push_async_callback(team.close)
    bridge = Bridge(folder / uuid4().hex, team, database=database)
    stack.push_async_callback(bridge.close)
    await bridge.start()
    for _ in range(15):
        await team.settle()
    return team, bridge, await team.ask("@coder hello", "echo")


async def follow_up(team, bridge, thread):
    """When it was sent, and when the agent had it."""
    await asyncio.sleep(0.1)
    word, start = uuid4().hex, time.time()
    await team.ask(f"@coder {word}", f"echo: {word}", thread, by="bob")
    return start, bridge.events("prompt", message=word)[0]["at"]


async def measure(synapse, folder, postgres, stack):
    relay = await stack.enter_async_context(await counting_relay(postgres.port, answered := []))
    relayed = postgres.new_database().replace(f":{postgres.port}/", f":{relay.sockets[0].getsockname()[1]}/")
    urls = {"SQLite": "sqlite:///state/state.db", "PostgreSQL": postgres.new_database(), "counted": relayed}
    served = {name: await serve(synapse, folder, stack, url) for name, url in urls.items()}
    spans = {name: [] for name in served}
    for _ in range(60):  # Interleaved, so that a slow moment weighs on all alike.
        for name, one in served.items():
            spans[name].append(await follow_up(*one))
    trips = [sum(start < at < end for at in answered) for start, end in spans.pop("counted")]
    for name, own in spans.items():
        print(f"{name}: {median(end - start for start, end in own) * 1000:.1f} ms")
    print(f"Round trips to PostgreSQL: {median(trips):g}")


async def main(folder):
    synapse = LocalSynapse(folder / "synapse")
    with synapse.running(), running_postgres(flush=True) as postgres:
        await synapse.ready()
        async with AsyncExitStack() as stack:
            await measure(synapse, folder, postgres, stack)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch)))
