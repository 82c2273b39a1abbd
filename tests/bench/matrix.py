"""The design's speed table, on Matrix."""

import asyncio
import time
from statistics import median
from unittest.mock import patch
from uuid import uuid4

import psutil

from tests.bench.asking import asked
from tests.bench.rig import REST, Rig, Row, floor, floor_sample, ms, prose, streams
from tests.support.bridge import script
from tests.support.matrix import MatrixTeam, synapse_with_service
from tests.support.waiting import until

SAMPLES = 40


def in_floors(measure, samples, f, baseline, target):
    value = median(samples)
    return Row(measure, f"{ms(value)} = {value / f:.2f} F", baseline, f"{target} F", value <= target * f)


async def to_agent(team, bridge, thread):
    word = uuid4().hex
    await asyncio.sleep(REST)
    start = time.time()
    await team.ask(f"@coder {word}", f"echo: {word}", thread, by="bob")
    return bridge.events("prompt", message=word)[0]["at"] - start


async def to_reader(team, bridge):
    """For a reply of two words with a pause before each: how long each took to be seen."""
    thread = await team.ask(f"@coder {script(['sleep', REST], ['stream', 2, 8])}", "w1", by="bob")
    (first, _), *_, (last, _) = team.replies(thread)[0].versions * 2
    left = bridge.events("streamed")[-1]["times"]
    return first - left[0], last - left[1]


async def latency(rig):
    async with rig.matrix() as (team, bridge):
        thread = await team.ask("@coder hello", "echo")
        room = await team.new_room(invite=False)
        floors, follow_ups, new_threads, words = [], [], [], []
        for _ in range(SAMPLES):  # Interleaved, so that a slow moment weighs on all alike.
            await asyncio.sleep(REST)
            floors.append(await floor_sample(team, room))
            follow_ups.append(await to_agent(team, bridge, thread))
            new_threads.append(await to_agent(team, bridge, None))
            words.append(await to_reader(team, bridge))
        f = median(floors)
        yield Row("F: a bare send to another client's sync", ms(f))
        yield in_floors("Mention to agent, follow-up", follow_ups, f, "28 ms", 1.5)
        yield in_floors("Mention to agent, new thread, agent running", new_threads, f, "78 ms", 1.5)
        yield in_floors("First chunk to first words visible", [first for first, _ in words], f, "944 ms", 1.5)
        yield in_floors("Last chunk to final text visible", [last for _, last in words], f, "785 ms", 2)


async def streaming(rig):
    async with rig.matrix() as (team, bridge):
        _, _, stale = await streams(team, bridge, 1)
        yield Row("Staleness of the stream", ms(stale), "386 ms", "190 ms", stale <= 0.19)
        whole, took, stale = await streams(team, bridge, 50)
        result = f"{whole} whole in {took:.1f} s, staleness {stale:.2f} s"
        met = whole == 50 and took <= 11 and stale <= 2
        yield Row("50 streams at once", result, "12.0 s, staleness 5 s", "11 s, staleness 2 s", met)


async def limited(rig):
    async with rig.matrix(limited=True) as (team, bridge):
        thread = await team.ask(f"@coder {script(['stream', 500, 50])}", "w499")
        versions, left = team.replies(thread)[0].versions, (await bridge.event("streamed"))["times"]
        last = next(at for at, text in versions if "w499" in text)
        result = f"first words {ms(versions[0][0] - left[0])}, final text {ms(last - left[-1])}"
        yield Row("One stream under Synapse's default limits", result)
    async with rig.matrix(limited=True) as (team, bridge):
        whole, took, _ = await streams(team, bridge, 20)
        result, met = f"{whole} whole in {took:.1f} s", whole == 20 and took <= 80
        yield Row("20 streams under Synapse's default limits", result, "10 lost", "20 whole in 80 s", met)


async def service(rig):
    """The rows for the application service, on a Synapse that has it and keeps its default limits."""
    synapse = synapse_with_service(rig.folder / "synapse with service")
    with synapse.running(), patch.object(MatrixTeam, "appservice", True):
        await synapse.ready()
        rig = Rig(synapse, rig.folder, rig.platforms, rig.encrypted)
        async with rig.matrix(limited=True) as (team, bridge):
            await team.settle()
            whole, took, stale = await streams(team, bridge, 20)
            result = f"{whole} whole in {took:.1f} s, staleness {stale:.2f} s"
            met = whole == 20 and took <= 11 and stale <= 0.4
            yield Row("20 streams, default limits, with the service", result, "70.6 s", "11 s, staleness 0.4 s", met)
        async for row in asked(rig):
            met = float(row.result.split()[0]) <= 2
            yield Row(f"{row.measure}, with the service", row.result, row.baseline, "2 s", met)


async def large(rig):
    async with rig.matrix() as (team, _):
        f, samples = await floor(team), []
        for seed in range(7):
            (path := rig.folder / "large.md").write_text(prose(100_000, seed))
            await asyncio.sleep(3 * REST)
            start = time.time()
            thread = await team.ask(f"@coder {script(['say_file', str(path), 1000])}", "THE END", by="bob")
            samples.append(team.replies(thread)[-1].versions[-1][0] - start)
        row = in_floors("100 KB reply, mention to whole", samples, f, "0.66 s, 27 messages", 16)
        row.result += f", {len(team.replies(thread))} messages"
        yield row


async def downtime(rig):
    async with rig.matrix() as (team, bridge):
        await bridge.stop()
        threads = [await team.say(f"@coder number {number}.", by="bob") for number in range(25)]
        await bridge.start()
        await until(lambda: len(bridge.logged("turn ended")) == 25)
        await team.settle()
        answered = sum(team.texts(thread) == [f"echo: number {n}."] for n, thread in enumerate(threads))
        yield Row("25 mentions sent during downtime", f"{answered} answered", "11 answered", "25", answered == 25)


async def idle(rig):
    async with rig.matrix() as (_, bridge):
        starts = []
        for _ in range(5):
            await bridge.stop()
            start = time.time()
            await bridge.start()
            starts.append(time.time() - start)
        await asyncio.sleep(2)
        process = psutil.Process(bridge.process.pid)
        before = process.num_ctx_switches().voluntary
        await asyncio.sleep(10)
        wakes, megabytes = process.num_ctx_switches().voluntary - before, process.memory_info().rss / 1e6
        result = f"{megabytes:.0f} MB, ready in {median(starts):.2f} s, {wakes} wake-ups in 10 s"
        met = megabytes <= 125 and median(starts) <= 1.5 and wakes <= 5
        yield Row("Idle bridge, Matrix only", result, "19 MB (Go), 64 MB, 570 MB", "125 MB, 1.5 s, no polling", met)


GROUPS = {group.__name__: group for group in (latency, streaming, limited, service, large, downtime, idle)}
