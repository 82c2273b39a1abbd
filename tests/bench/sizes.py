"""Each feature at a usual size and at ten times that: the time, and how the bridge's work grows."""

import asyncio
import itertools
import random
import subprocess
import time
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from statistics import median
from uuid import uuid4

import psutil

from tests.bench.rig import Row, ms, prose
from tests.support.bridge import PROGRAM, script
from tests.support.waiting import until

END = "THE END"
SEEDS = itertools.count()
"""A text that came before would be in a cache."""


@dataclass
class Cost:
    seconds: float = 0
    cpu: float = 0
    """The bridge's."""
    sent: float = 0
    """Characters, in all versions of all messages."""
    floor: float = 0
    """Seconds that the server takes to give a bare client the same."""


@contextmanager
def weighed(bridge):
    cost, start, cpu = Cost(), time.time(), cpu_of(bridge)
    yield cost
    cost.seconds, cost.cpu = cost.seconds or time.time() - start, cpu_of(bridge) - cpu


def cpu_of(bridge):
    """From the scheduler, which counts nanoseconds where psutil counts hundredths of a second."""
    tasks = psutil.Process(bridge.process.pid).threads()
    return sum(int(read(f"/proc/{bridge.process.pid}/task/{task.id}/schedstat").split()[0]) for task in tasks) / 1e9


def peak_of(bridge):
    return int(read(f"/proc/{bridge.process.pid}/status").split("VmHWM:")[1].split()[0]) * 1024


def read(path):
    with open(path) as file:  # noqa: PTH123
        return file.read()


async def replied(team, bridge, *steps):
    ended = len(bridge.logged("turn ended"))
    with weighed(bridge) as cost:
        start = time.time()
        thread = await team.say(f"@coder {script(*steps, ['say', END])}", by="bob")
        await until(lambda: len(bridge.logged("turn ended")) > ended, limit=300)
        cost.seconds = (
            next(at for at, text in (await team.reply(thread, END, limit=300)).versions if END in text) - start
        )
    cost.sent = sum(len(text) for said in team.replies(thread) for _, text in said.versions)
    return cost


def saying(write, chunk):
    async def measure(team, bridge, size):
        (path := bridge.folder / "reply.md").write_text(write(random.Random(next(SEEDS)), size)[:size] + "\n\n")
        return await replied(team, bridge, ["say_file", str(path), chunk])

    return measure


def table(rng, size):
    rows = (f"| {n} | `{rng.randbytes(6).hex()}` | **{rng.random():.4f}** | ok |\n" for n in range(size // 30))
    return "| Row | Id | Score | State |\n|---|---|---|---|\n" + "".join(rows)


def chinese(rng, size):
    return "".join("".join(chr(rng.randint(0x4E00, 0x9FA5)) for _ in range(30)) + "。" for _ in range(size // 30))


async def long_stream(team, bridge, words):
    cost = await replied(team, bridge, ["stream", words, 50])
    cost.sent /= sum(len(f"w{number} ") for number in range(words)) / words  # Later words are longer.
    return cost


async def tool_calls(team, bridge, count):
    return await replied(team, bridge, ["tools", count])


async def file_in(team, bridge, size):
    thread, data = await team.ask("@coder hello", "echo"), random.Random(size).randbytes(size)
    with weighed(bridge) as cost:
        await team.attach("@coder see", "data.bin", data, thread)
        await team.reply(thread, "echo: see")
    return cost


async def file_out(team, bridge, size):
    thread = await team.ask("@coder hello", "echo")
    with weighed(bridge) as cost:
        await team.say(f"@coder {script(['shell', f'head -c {size} /dev/urandom > $OUTBOX/data.bin'])}", thread)
        while not await team.uploads(thread):
            await asyncio.sleep(0.005)
    return cost


async def chatter(team, count, thread=None):
    for start in range(0, count, 10):
        await asyncio.gather(*(team.say(f"remark {n}", thread, by="bob") for n in range(start, start + 10)))


async def deep_thread(team, bridge, count):
    thread, word = await team.say("root", by="bob"), uuid4().hex
    await chatter(team, count, thread)
    await team.settle()
    await asyncio.sleep(0.5)
    with weighed(bridge) as cost:
        start = time.time()
        await team.ask(f"@coder {word}", word, thread)
        cost.seconds = team.replies(thread)[0].versions[0][0] - start
    return cost


async def catching_up(team, bridge, count):
    await bridge.stop()
    if team.platform == "slack":
        team.fake.retries = False  # Slack gives up after five minutes.
    await chatter(team, count)
    thread = await team.say("@coder last", by="bob")
    await until(lambda: team.platform == "slack" or thread in team.ana.shown)
    start = time.time()
    await bridge.start()
    said = await team.reply(thread, "echo: last", limit=300)
    cost = Cost(said.versions[0][0] - start, cpu_of(bridge))
    if team.platform == "matrix":
        start, page = time.time(), {}
        for _ in range(count // 500):
            query = {"dir": "b", "limit": 500, "from": page.get("end")}
            page = await team.ana.client.call("GET", "rooms", team.room, "messages", query=query)
        cost.floor = time.time() - start
    return cost


async def configured(team, bridge, agents):
    """With two and a half times as many rooms. Gives the start, and leaves the bridge running on it."""
    await bridge.stop()
    rooms = [await team.new_room() for _ in range(agents * 5 // 2)]
    first = bridge.sidekicks["agents"][0]
    bridge.sidekicks["agents"] = [first, *(first | {"name": f"agent{n}"} for n in range(1, agents))]
    channels = [{"name": f"c{n}", "agents": ["coder", f"agent{n % (agents - 1) + 1}"]} for n in range(len(rooms))]
    bridge.sidekicks["channels"][1:] = channels
    bridge.settings[team.platform]["rooms"] |= {f"c{n}": room for n, room in enumerate(rooms)}
    for _ in range(2):  # The first start joins the rooms.
        await bridge.stop()
        start = time.time()
        bridge.launch()
        await until(lambda: bridge.logged("ready"), limit=300)
        cost = Cost(time.time() - start, cpu_of(bridge))
        await team.ask("@coder hello", "echo", room=rooms[-1])
    return cost


async def among_many(team, bridge):
    """What else could suffer from a large configuration."""
    start = time.time()
    subprocess.run([PROGRAM, "check"], cwd=bridge.folder, env=bridge.env, check=True, capture_output=True)
    yield "`check`", time.time() - start
    for name, text, words in (("a mention to its reply", "@coder hi", "echo"), ("`!reload`", "!reload", "reloaded")):
        await asyncio.sleep(1)
        start = time.time()
        yield name, (await team.reply(await team.say(text, by="boss"), words)).versions[0][0] - start
    room = await team.direct_room()
    await team.until_membership(room, "join")
    for name in ("a first direct message", "the next"):
        word, start = uuid4().hex, time.time()
        await team.say(word, room=room)
        yield name, (await team.reply(None, word, room, limit=300)).versions[0][0] - start


CASES = {
    "A reply in single-word chunks, 100 KB and 1 MB": (saying(lambda rng, size: prose(size, rng.random()), 6), 100_000),
    "A table, 100 KB and 1 MB": (saying(table, 1000), 100_000),
    "Chinese text, 30,000 and 300,000 characters": (saying(chinese, 100), 30_000),
    "A stream of 10 s and 100 s": (long_stream, 500),
    "500 and 5,000 tool calls": (tool_calls, 500),
    "A file in, 2.5 and 25 MB": (file_in, 2_500_000),
    "A file out, 2.5 and 25 MB": (file_out, 2_500_000),
    "A mention in a thread of 100 and 1,000": (deep_thread, 100),
}


SLOW = (long_stream, deep_thread, catching_up, configured)


async def compared(rig, platform, name, measure, size):
    async with rig.warm(platform) as (team, bridge):
        costs, peaks = [], []
        for each in (size, 10 * size):
            runs = [await measure(team, bridge, each) for _ in range(1 if measure in SLOW else 3)]
            costs.append(Cost(*map(median, zip(*map(astuple, runs), strict=True))))
            peaks.append(peak_of(bridge))
        small, large = costs
        growth = {"time": large.seconds / small.seconds, "CPU": large.cpu / small.cpu}
        growth |= {"sent": large.sent / small.sent} if small.sent else {}
        result = f"{ms(small.seconds)} and {ms(large.seconds)}; "
        result += f"the server alone {ms(small.floor)} and {ms(large.floor)}; " if small.floor else ""
        result += ", ".join(f"{what} × {factor:.1f}" for what, factor in growth.items())
        result += f"; peak {peaks[0] / 1e6:.0f} and {peaks[1] / 1e6:.0f} MB"
        yield Row(f"{name}, {platform}", result, target="× 10", met=max(growth.values()) <= 10.5)
        if measure is configured:
            result = ", ".join([f"{what} {ms(took)}" async for what, took in among_many(team, bridge)])
            yield Row(f"With 200 agents and 500 rooms, {platform}", result)


def group(cases):
    async def rows(rig):
        for name, (measure, size) in cases.items():
            for platform in rig.platforms:
                async for row in compared(rig, platform, name, measure, size):
                    yield row

    return rows


GROUPS = {
    "sizes": group(CASES),
    "backlog": group({"Start to reply, after 1,000 and 10,000 missed messages": (catching_up, 1000)}),
    "rooms": group({"Start, with 20 agents in 50 rooms and 200 in 500": (configured, 20)}),
}
