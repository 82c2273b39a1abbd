"""What the measurements share."""

import asyncio
import random
import re
import socket
import time
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from statistics import mean, median
from uuid import uuid4

import aiohttp

from tests.support.bridge import Bridge, make_repository, script
from tests.support.matrix import MatrixTeam
from tests.support.slack import SlackTeam
from tests.support.waiting import until

WORDS, PER_SECOND = 500, 50
REST = 0.1
"""Between samples, so that the server has finished with the last one."""


@dataclass
class Row:
    measure: str
    result: str
    baseline: str = ""
    target: str = ""
    met: bool | None = None


class Rig:
    def __init__(self, synapse, folder, platforms, encrypted):
        self.platforms = platforms
        self.encrypted = encrypted
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.address = f"127.0.0.1:{probe.getsockname()[1]}"
        self.synapse = synapse
        self.folder = folder

    @asynccontextmanager
    async def served(self, team, repository=False, told=False, **configuration):
        async with AsyncExitStack() as stack:
            stack.push_async_callback(team.close)
            bridge = Bridge(
                self.folder / uuid4().hex, team, **{"per_agent": {"coder": {"maxConcurrentTurns": 50}}} | configuration
            )
            if not told:  # It has to learn the limit by itself.
                bridge.settings.get("matrix", {}).pop("messagesPerSecond", None)
            if repository:
                make_repository(bridge.folder / "work")
            stack.push_async_callback(bridge.close)
            yield team, await bridge.start()

    @asynccontextmanager
    async def matrix(self, limited=False):
        async with self.served(await MatrixTeam(self.synapse).open(limited, self.encrypted)) as (team, bridge):
            for _ in range(0 if limited else 15):
                await team.settle()
            yield team, bridge

    async def team(self, platform):
        if platform == "matrix":
            return await MatrixTeam(self.synapse).open(False, self.encrypted)
        team = await SlackTeam().open()
        team.fake.page_size = 200  # The tests' pages are tiny, to try the paging.
        return team

    @asynccontextmanager
    async def warm(self, platform, **configuration):
        """With no rate limit, and an agent that runs."""
        async with self.served(await self.team(platform), told=True, **configuration) as (team, bridge):
            for _ in range(3):
                await team.settle()
            yield team, bridge

    async def tasks_of(self, bridge):
        async with aiohttp.request("GET", f"http://{self.address}/metrics") as answer:
            return float((await answer.text()).split("\nsidekicks_tasks ")[1].split()[0])


async def floor_sample(team, room):
    """A bare send to another client's sync, in a room without the bridge."""
    await team.member("bob", room)
    await asyncio.sleep(REST)
    start = time.time()
    sent = await team.say("floor", by="bob", room=room)
    return (await until(lambda: team.ana.shown.get(sent))).versions[0][0] - start


async def floor(team):
    room = await team.new_room(invite=False)
    return median([await floor_sample(team, room) for _ in range(30)])


async def streams(team, bridge, count, limit=200):
    """Runs `count` streams at once. Gives how many ended whole, the time from the first mention, and mean staleness."""
    start = time.time()
    steps = [script(["stream", WORDS, PER_SECOND], ["sleep", number / 1e6]) for number in range(count)]
    threads = await asyncio.gather(*(team.say(f"@coder {step}", by="bob") for step in steps))
    await asyncio.sleep(WORDS / PER_SECOND)
    whole, stale, end = 0, [], start
    for step, thread in zip(steps, threads, strict=True):
        reply = await team.reply(thread, f"w{WORDS - 1}", limit=limit)
        said = re.findall(r"\bw\d+", " ".join(team.texts(thread)))  # A long turn also says that it has finished.
        whole += said == [f"w{number}" for number in range(WORDS)]
        session = bridge.events("prompt", message=step)[-1]["session"]
        left = (await bridge.event("streamed", session=session))["times"]
        seen = []
        for at, text in reply.versions:
            seen += [at] * (sum(word[0] == "w" and word[1:].isdigit() for word in text.split()) - len(seen))
        stale += [arrived - sent for sent, arrived in zip(left, seen, strict=True)]
        end = max(end, seen[-1])
    return whole, end - start, mean(stale)


def ms(seconds):
    return f"{seconds * 1000:.{1 if seconds < 0.1 else 0}f} ms"


def prose(size, seed):
    """Paragraphs, lists and code, as agents write them."""
    rng, parts = random.Random(seed), []

    def words(count):
        return " ".join("".join(rng.choices("etaoinshrdlu", k=rng.randint(2, 9))) for _ in range(count))

    while sum(map(len, parts)) < size:
        parts.append(f"{words(40)} `{words(1)}` {words(30)}.\n\n")
        parts.append(
            rng.choice([f"- **{words(2)}** {words(9)}\n" * 4, f"```py\n{(words(6) + chr(10)) * 8}```\n"]) + "\n"
        )
    return "".join(parts) + "THE END"
