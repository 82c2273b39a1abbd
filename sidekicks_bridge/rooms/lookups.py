"""Asks the platform something that a message or a turn cannot go on without."""

from collections.abc import Awaitable, Callable
from math import inf
from typing import TypeVar

import anyio

from sidekicks_bridge.chat.port import ChatAdapter, Unavailable
from sidekicks_bridge.chat.retry import with_retries
from sidekicks_bridge.language import Phrase, UserFacingError

T = TypeVar("T")

_GIVE_UP_AFTER = 15.0


class LookupFailed(UserFacingError):
    """One call keeps failing although the platform is connected."""

    def __init__(self) -> None:
        super().__init__(Phrase.LOOKUP_FAILED)


async def look_up(adapter: ChatAdapter, call: Callable[[], Awaitable[T]]) -> T:
    """Repeat the call through an outage or a rate limit. Raise `LookupFailed` if it alone keeps failing."""
    failing_since = inf

    async def attempt() -> T:
        nonlocal failing_since
        began = anyio.current_time()
        try:
            return await call()
        except Unavailable as error:
            failing_since = min(failing_since, began) if adapter.connected else inf
            if anyio.current_time() - failing_since >= _GIVE_UP_AFTER:
                raise LookupFailed from error
            raise

    return await with_retries(attempt)
