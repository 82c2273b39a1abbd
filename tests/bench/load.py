"""The bridge under load, and after it."""

import asyncio
import time
from statistics import median

import psutil

from tests.bench.rig import Row, ms, streams
from tests.support.bridge import script
from tests.support.waiting import until

WORDS, CHUNK = 120_000, 5
CHUNKS = sum(len(f"w.{number} ") for number in range(WORDS)) / CHUNK
TURNS, AT_ONCE = 10_000, 20


async def other_threads_delay(team):
    """From a mention to the reply."""
    start = time.time()
    return (await team.reply(await team.say("@other hello"), "echo")).versions[0][0] - start


async def flood(rig):
    """On Slack, whose fake adds next to nothing, so that the delay is the bridge's."""
    async with rig.warm("slack", agents={"coder": {}, "other": {}}) as (team, bridge):
        await team.settle("other")
        quiet = median([await other_threads_delay(team) for _ in range(20)])
        rates, delays = [], []
        for round_ in range(3):
            ended, steps = (
                len(bridge.logged("turn ended")),
                script(["count", "w", WORDS, CHUNK, 0], ["sleep", round_ / 1e6]),
            )
            await team.say(f"@coder {steps}", by="bob")
            began, probes = (await bridge.event("prompt", message=steps))["at"], 0
            while not (done := bridge.events("done", message=steps)) or time.time() < done[0]["at"] + 0.5:
                delays.append(await other_threads_delay(team) - quiet)
                probes += 1
                await asyncio.sleep(0.01)
            rates.append(CHUNKS / (done[0]["at"] - began))
            await until(lambda count=ended + probes: len(bridge.logged("turn ended")) > count)
            await asyncio.sleep(3)
        result = (
            f"{median(rates):,.0f} a second; another thread waits {ms(median(delays))} more, at most {ms(max(delays))}"
        )
        met = median(rates) >= 20_000 and max(delays) <= 0.05
        yield Row("Chunks taken from one agent", result, target="20,000, and 50 ms", met=met)


async def crowd(rig):
    for platform in rig.platforms:
        async with rig.warm(platform, per_agent={"coder": {"maxConcurrentTurns": 500}}) as (team, bridge):
            whole, took, _ = await streams(team, bridge, 500)
            yield Row(f"500 streams at once, {platform}", f"{whole} whole in {took:.1f} s", "", "500", whole == 500)


async def endurance(rig):
    """Every turn is a new thread, which is what could leave the most behind."""

    async def turns(count):
        for _ in range(count // AT_ONCE):
            done = bridge.log.count("turn ended")
            for _ in range(AT_ONCE):
                await team.say(f"@coder {script(['tools', 2], ['say', 'word ', 200])}")
            await until(lambda done=done: bridge.log.count("turn ended") == done + AT_ONCE)
        await asyncio.sleep(12)  # A finished reply is kept for 10 s, in case more text comes.
        process = psutil.Process(bridge.process.pid)
        return process.memory_info().rss / 1e6, await rig.tasks_of(bridge), process.num_fds(), process.num_threads()

    async with rig.warm("slack", mentionsPerMinute=10**6, status={"listen": rig.address}) as (team, bridge):
        early, late = await turns(TURNS // 5), await turns(TURNS - TURNS // 5)
    names = ("MB", "tasks", "open files", "threads")
    result = ", ".join(f"{a:.0f} and {b:.0f} {name}" for a, b, name in zip(early, late, names, strict=True))
    met = late[0] <= early[0] * 1.05 and all(b <= a + 2 for a, b in zip(early[1:], late[1:], strict=True))
    yield Row("After 2,000 and 10,000 turns", result, target="level", met=met)


GROUPS = {group.__name__: group for group in (flood, crowd, endurance)}
