"""Helpers for concurrent tasks and the errors that they raise."""

from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import anyio

A = TypeVar("A")
B = TypeVar("B")


def first_error(error: BaseException) -> BaseException:
    """Return the first error inside any exception groups."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


@contextmanager
def ungrouped(*kinds: type[BaseException]) -> Iterator[None]:
    """Replace a group that holds only errors of these kinds by its first error.

    Use this in place of `except*`: before Python 3.11.4, whatever that raises comes out wrapped in a new group.
    """
    try:
        yield
    except BaseExceptionGroup as group:
        _, others = group.split(kinds)
        if others:
            raise
        raise first_error(group) from None


async def both(first: Coroutine[Any, Any, A], second: Coroutine[Any, Any, B]) -> tuple[A, B]:
    """Run two coroutines concurrently. The first error is raised as it is, not in a group."""
    with ungrouped(BaseException):
        async with anyio.create_task_group() as group:
            task = group.create_task(first)
            second_result = await second
    return task.return_value, second_result


async def first_of(*jobs: Callable[[], Awaitable[None]]) -> None:
    """Run the jobs concurrently until one of them has ended."""
    async with anyio.create_task_group() as group:

        async def run(job: Callable[[], Awaitable[None]]) -> None:
            await job()
            group.cancel_scope.cancel()

        for job in jobs:
            group.start_soon(run, job)
