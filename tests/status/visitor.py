"""Visits a bridge's status server."""

import asyncio
import json
import signal
import time

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from sidekicks_bridge.status.unix_socket import ask
from tests.support.waiting import until

ANY_PORT = {"listen": "127.0.0.1:0"}
TOKEN = "5b1e0c7d9a3f48e2b6c4"


async def url_of(bridge):
    return (await until(lambda: bridge.logged("serving the status page"), lambda: bridge.log))[0]["url"]


async def get(bridge, path, **headers):
    """The status, the text and the headers."""
    async with aiohttp.ClientSession() as session, session.get(await url_of(bridge) + path, headers=headers) as answer:
        return answer.status, await answer.text(), answer.headers


async def until_answers(bridge, path, status, **headers):
    deadline = time.monotonic() + 45
    while (answer := await get(bridge, path, **headers))[0] != status:
        assert time.monotonic() < deadline, f"{path} keeps answering {answer[0]}\n{bridge.log}"
        await asyncio.sleep(0.02)


async def scrape(bridge):
    """Gives a function that adds up a metric's samples with these labels, of which there must be some."""
    families = text_string_to_metric_families((await get(bridge, "/metrics"))[1])
    samples = [sample for family in families for sample in family.samples]
    assert all(sample.name.startswith("sidekicks_") for sample in samples)

    def total(name, **labels):
        values = [s.value for s in samples if s.name == f"sidekicks_{name}" and labels.items() <= s.labels.items()]
        assert values, f"no {name} with {labels}"
        return sum(values)

    return total


async def snapshot(bridge):
    """What `status --json` prints, without the cost of starting it."""
    return json.loads(await asyncio.to_thread(ask, bridge.folder / bridge.settings["stateDir"], 30))


async def reload(bridge):
    """By SIGHUP. Gives the reason, if it is refused."""
    before = len(bridge.logged("the configuration is"))
    bridge.write()
    bridge.process.send_signal(signal.SIGHUP)
    (line,) = await until(lambda: bridge.logged("the configuration is")[before:], lambda: bridge.log)
    return line.get("reason")
