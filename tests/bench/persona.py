"""`python -m tests.bench.persona`: how long `sidekicks-agent` takes to start, and what it adds to the first token."""

import asyncio
import tempfile
import time
from pathlib import Path
from statistics import median

import aiohttp
import psutil

from tests.persona.model import scripted_model
from tests.persona.rig import AGENT, agent, program, write

STARTS = 7
TURNS = 20


async def first_token(client):
    """From sending the prompt to its first words."""
    heard = asyncio.get_running_loop().create_future()

    def observe(event):
        if not heard.done() and event.message.get("params", {}).get("update", {}).get("messageId"):
            heard.set_result(time.perf_counter())

    client.observer = observe
    began = time.perf_counter()
    await client.prompt("Hello, " * 50)
    return await heard - began


async def floor(http, request, url):
    """The same request from a bare client, to its first words."""
    began = time.perf_counter()
    async with http.post(url + request.path, json=request.body) as response:
        async for line in response.content:
            if b"Done." in line:
                waited = time.perf_counter() - began
    return waited


async def measure(provider, model, http):
    rows = {"start": [], "start, CPU": [], "first turn": [], "later turns": []}
    for _ in range(STARTS):
        with tempfile.TemporaryDirectory() as name:
            own = agent("file_*", "shell_exec", "web_fetch", "memory_*", model={"provider": provider, "model": "m"})
            files = {
                AGENT: own,
                "providers/p.toml": {
                    "provider": {"id": provider, "base_url": f"{model.url}/v1", "key_required": False}
                },
            }
            began = time.perf_counter()
            async with program(write(Path(name), files), AGENT) as client:
                await client.open()
                rows["start"].append(time.perf_counter() - began)
                rows["start, CPU"].append(sum(psutil.Process(client.process.pid).cpu_times()[:2]))
                client.connection.add_observer(lambda event, client=client: client.observer(event))
                for turn in range(TURNS):
                    added = await first_token(client) - await floor(http, model.last, model.url)
                    rows["later turns" if turn else "first turn"].append(added)
    for row, values in rows.items():
        print(f"{provider:10} {row:12} median {median(values) * 1000:7.1f} ms, worst {max(values) * 1000:7.1f} ms")


async def main():
    async with asyncio.timeout(600), scripted_model() as model, aiohttp.ClientSession() as http:
        for provider in ("compatible", "anthropic"):
            await measure(provider, model, http)


if __name__ == "__main__":
    asyncio.run(main())
