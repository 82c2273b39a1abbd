"""Waits for a fact to become true. The limit only ends a test that has failed."""

import asyncio
import time

import psutil


async def until(fact, describe=None, limit=45):
    end = time.monotonic() + limit
    while not (result := fact()):
        if time.monotonic() > end:
            raise AssertionError(f"never happened: {describe() if describe else fact}")
        await asyncio.sleep(0.01)
    return result


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
