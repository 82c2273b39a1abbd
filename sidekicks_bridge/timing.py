"""Time limits that do not count the time in which the bridge could not run."""

import anyio

_LONGEST_STEP = 5.0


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
