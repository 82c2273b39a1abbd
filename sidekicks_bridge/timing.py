"""Clocks and time limits that hold when the wall clock is set or the machine sleeps."""

import sys
import time

import anyio

_LONGEST_STEP = 5.0
# Both go on while the machine sleeps, as the chat server's clock does. `time.monotonic` stops.
if sys.platform == "linux":
    _CLOCK = time.CLOCK_BOOTTIME
else:
    _CLOCK = time.CLOCK_MONOTONIC


def steady_time() -> float:
    """Return the seconds on a clock that is never set. It has no meaning in another run of the bridge."""
    return time.clock_gettime(_CLOCK)


def step_for(limit: float) -> float:
    """Return how long to wait at a time. A sleeping machine or a paused bridge then uses up only one such step."""
    return min(limit / 10, _LONGEST_STEP)


async def wait_while_awake(event: anyio.Event, limit: float) -> None:
    """Wait for the event, for at most `limit` seconds in which the bridge runs."""
    step = step_for(limit)
    for _ in range(round(limit / step)):
        with anyio.move_on_after(step):
            await event.wait()
            return
