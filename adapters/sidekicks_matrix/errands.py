"""Work that must get done, but must not hold up the sync loop when it fails."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

import anyio

from sidekicks_bridge.chat.port import RateLimited, Unavailable
from sidekicks_bridge.chat.retry import backoff, with_retries

Errand = Callable[[], Awaitable[None]]


def pause(failures: int) -> float:
    """Up to minutes, since what fails may be another server that is gone for good."""
    return backoff(failures, longest=300.0)


async def patiently(errand: Errand) -> None:
    await with_retries(errand, pause=pause, unlogged=5)


class Errands:
    def __init__(self) -> None:
        self._new: list[Errand] = []
        self._unfinished: list[Errand] = []
        self._added = anyio.Event()

    def add(self, errand: Errand) -> None:
        self._new.append(errand)
        self._added.set()

    async def try_once(self) -> bool:
        """Try those that are new, in order, and leave failures to `run`. False if none is new."""
        errands = self._take()
        for errand in errands:
            with suppress(Unavailable, RateLimited):
                await errand()
                self._unfinished.remove(errand)
        return bool(errands)

    async def run(self) -> None:
        """Those that a cancellation cuts short are taken up by the next run."""
        async with anyio.create_task_group() as tasks:
            errands = [*self._unfinished, *self._take()]
            while True:
                for errand in errands:
                    tasks.start_soon(self._finish, errand)
                await self._added.wait()
                errands = self._take()

    def _take(self) -> list[Errand]:
        errands, self._new, self._added = self._new, [], anyio.Event()
        self._unfinished += errands
        return errands

    async def _finish(self, errand: Errand) -> None:
        await patiently(errand)
        self._unfinished.remove(errand)
