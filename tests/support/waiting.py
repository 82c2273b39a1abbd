"""Waits for a fact to become true. The limit only ends a test that has failed."""

import asyncio
import os
import re
import time
from contextlib import suppress
from pathlib import Path

import psutil

LIMIT = float(os.environ.get("TEST_WAIT_LIMIT", "45"))


async def until(fact, describe=None, limit=LIMIT):
    start = time.monotonic()
    while not (result := fact()):
        if (waited := time.monotonic() - start) > limit:
            raise AssertionError(f"never happened: {describe() if describe else fact}")
        await asyncio.sleep(min(0.1, 0.01 + waited / 10))
    return result


def host_pid(name):
    """Finds a process by `NAMESPACE NUMBER [START]`, as the scripted agent logs it. None if it is gone."""
    if isinstance(name, int):
        return name
    namespace, number, *began = name.split()
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if str((folder / "ns/pid").readlink()) == namespace:
                innermost = re.search(r"NSpid:.*?(\d+)$", (folder / "status").read_text(), re.MULTILINE)[1]
                start = (folder / "stat").read_text().rpartition(") ")[2].split()[19]
                if innermost == number and began in ([], [start]):
                    return int(folder.name)
    return None


def alive(name):
    try:
        return (pid := host_pid(name)) is not None and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


async def until_async(fact, limit=LIMIT):
    """Like `until`, for a fact that takes a request to find out."""
    async with asyncio.timeout(limit):
        while not (result := await fact()):
            await asyncio.sleep(0.1)
    return result
