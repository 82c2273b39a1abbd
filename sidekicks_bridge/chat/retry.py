"""Retries calls that are safe to repeat until an outage is over."""

from collections.abc import Awaitable, Callable
from itertools import count
from typing import TypeVar

import anyio
import structlog

from sidekicks_bridge.chat.port import ChatError, RateLimited, Unavailable

T = TypeVar("T")

log = structlog.get_logger()


def backoff(failures: int, *, first: float = 0.25, longest: float = 10.0) -> float:
    """Return the seconds to wait after this many earlier failures in a row."""
    return min(longest, first * 2.0 ** min(failures, 20))


async def with_retries(
    call: Callable[[], Awaitable[T]],
    *,
    despite: type[ChatError] = Unavailable,
    pause: Callable[[int], float] = backoff,
    unlogged: int = 0,
) -> T:
    """Repeat the call until the platform answers, for as long as it takes.

    A refusal is raised, unless `despite` names its class. The first `unlogged` failures are not logged.
    """
    for failures in count():
        try:
            return await call()
        except RateLimited as error:
            await anyio.sleep(max(error.wait, pause(failures)))
        except (Unavailable, despite) as error:
            if failures % 30 == unlogged:
                log.warning("the chat server does not answer; trying again", reason=str(error))
            await anyio.sleep(pause(failures))
    raise AssertionError("unreachable")
