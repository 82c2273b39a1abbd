"""The cost of the status server. `python -m tests.bench status`."""

import asyncio
import time
from statistics import median

import aiohttp
import psutil

from tests.bench.rig import Row, ms
from tests.status.past import add_past
from tests.status.visitor import ANY_PORT, url_of
from tests.support.matrix import MatrixTeam

TURNS, DAYS, PEOPLE, IDLE = 1_000_000, 365, 500, 60
AGENTS = {name: {} for name in ("coder", "reviewer", "tester", "writer")}


async def timed(session, url):
    await asyncio.sleep(0.1)
    start = time.perf_counter()
    async with session.get(url, raise_for_status=True) as answer:
        await answer.read()
    return time.perf_counter() - start


async def busy_share(process, seconds):
    before = sum(process.cpu_times()[:2])
    await asyncio.sleep(seconds)
    return (sum(process.cpu_times()[:2]) - before) / seconds


async def status(rig):
    async with rig.served(await MatrixTeam(rig.synapse).open(), agents=AGENTS, status=ANY_PORT) as (team, bridge):
        await bridge.stop()
        await asyncio.to_thread(add_past, bridge, team, TURNS, DAYS, [f"person {n}" for n in range(PEOPLE)])
        start = time.time()
        await bridge.start()
        ready = time.time() - start
        await team.settle()
        url, process = await url_of(bridge), psutil.Process(bridge.process.pid)
        async with aiohttp.ClientSession() as session:
            for name, path, target in (("The page", "/", 0.05), ("`/metrics`", "/metrics", None)):
                times = [await timed(session, url + path) for _ in range(60)]
                result = f"{ms(median(times))}, slowest {ms(max(times))}"
                met = max(times) <= target if target else None
                yield Row(f"{name}, with a million turns stored", result, "", "50 ms" if target else "", met)
        await asyncio.sleep(3)
        share, megabytes = await busy_share(process, IDLE), process.memory_info().rss / 1e6
        result = f"{megabytes:.0f} MB, {share:.2%} of a core, ready in {ready:.2f} s"
        yield Row("Idle bridge, status server on", result, "", "135 MB, 0.2%", megabytes <= 135 and share <= 0.002)


GROUPS = {"status": status}
