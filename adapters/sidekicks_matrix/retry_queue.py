"""Retries background work until it is done, without holding up the sync loop."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

import anyio

from sidekicks_bridge.chat.port import RateLimited, Unavailable
from sidekicks_bridge.chat.retry import backoff, with_retries

RetriedJob = Callable[[], Awaitable[None]]


def slow_backoff(failures: int) -> float:
    """Return a wait of up to minutes, since what fails may be another server that is gone for good."""
    return backoff(failures, longest=300.0)


async def retry_slowly(job: RetriedJob) -> None:
    await with_retries(job, pause=slow_backoff, unlogged=5)


class RetryQueue:
    """Jobs that are each retried until they succeed."""

    def __init__(self) -> None:
        self._new: list[RetriedJob] = []
        self._unfinished: list[RetriedJob] = []
        self._added = anyio.Event()

    def add(self, job: RetriedJob) -> None:
        self._new.append(job)
        self._added.set()

    async def try_once(self) -> bool:
        """Try each new job once, in order, and leave failures to `run`. Return whether any was new."""
        jobs = self._take()
        for job in jobs:
            with suppress(Unavailable, RateLimited):
                await job()
                self._unfinished.remove(job)
        return bool(jobs)

    async def run(self) -> None:
        """Run jobs as they are added. Those that a cancellation cuts short are taken up by the next run."""
        async with anyio.create_task_group() as tasks:
            jobs = [*self._unfinished, *self._take()]
            while True:
                for job in jobs:
                    tasks.start_soon(self._finish, job)
                await self._added.wait()
                jobs = self._take()

    def _take(self) -> list[RetriedJob]:
        jobs, self._new = self._new, []
        self._added = anyio.Event()
        self._unfinished += jobs
        return jobs

    async def _finish(self, job: RetriedJob) -> None:
        await retry_slowly(job)
        self._unfinished.remove(job)
