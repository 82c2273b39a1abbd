"""`python -m tests.system.postgres.latency`: from a mention to the agent on Matrix, with each database in turn."""

import asyncio
import tempfile
import time
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from statistics import median

from sidekicks_matrix.demo.synapse import Synapse
from tests.bench.matrix import SAMPLES, to_agent
from tests.bench.rig import REST, Rig, floor_sample, ms
from tests.support.matrix import MatrixTeam
from tests.support.postgres import running_postgres


async def counting_relay(port, asked):
    """Notes when each request goes to the server."""

    async def pump(reader, writer, times):
        with suppress(ConnectionError):
            while data := await reader.read(2**16):
                times.append(time.time())
                writer.write(data)
        writer.close()

    async def serve(reader, writer):
        answers, requests = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(pump(reader, requests, asked), pump(answers, writer, []))

    return await asyncio.start_server(serve, "127.0.0.1", 0)


async def measure(rig, postgres, stack):
    relay = await stack.enter_async_context(await counting_relay(postgres.port, asked := []))
    relayed = postgres.new_database().replace(f":{postgres.port}/", f":{relay.sockets[0].getsockname()[1]}/")
    served = {}
    for name, url in {"SQLite": "sqlite:///state/state.db", "PostgreSQL": postgres.new_database(), "": relayed}.items():
        team, bridge = await stack.enter_async_context(rig.served(await MatrixTeam(rig.synapse).open(), database=url))
        for _ in range(15):
            await team.settle()
        served[name] = team, bridge, await team.ask("@coder hello", "echo")
    counted, room = served.pop(""), await team.new_room(invite=False)
    samples, trips = {name: [] for name in ("A bare send", *served)}, []
    for _ in range(SAMPLES):
        samples["A bare send"].append(await floor_sample(team, room))
        for name, one in served.items():
            samples[name].append(await to_agent(*one))
        await asyncio.sleep(REST)
        asked.clear()
        await to_agent(*counted)
        trips.append(sum(at < counted[1].events("prompt")[-1]["at"] for at in asked))
    print(*(f"{name}: {ms(median(times))}" for name, times in samples.items()), sep="\n")
    print(f"Round trips to PostgreSQL: {median(trips):g}")


async def main(folder):
    synapse = Synapse(folder / "synapse")
    with synapse.running(), running_postgres(flush=True) as postgres:
        await synapse.ready()
        async with AsyncExitStack() as stack:
            await measure(Rig(synapse, folder), postgres, stack)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch)))
