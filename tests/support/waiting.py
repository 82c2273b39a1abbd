"""Waits for a fact to become true. The limit only ends a test that has failed."""

import asyncio
import time

import psutil


async def until(fact, describe=None, limit=45):
    start = time.monotonic()
    while not (result := fact()):
        if (waited := time.monotonic() - start) > limit:
            raise AssertionError(f"never happened: {describe() if describe else fact}")
        await asyncio.sleep(min(0.1, 0.01 + waited / 10))
    return result


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
