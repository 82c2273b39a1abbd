"""Reads the errors of concurrent tasks."""

from collections.abc import Coroutine
from typing import Any, TypeVar

import anyio

A = TypeVar("A")
B = TypeVar("B")


def first_error(error: BaseException) -> BaseException:
    """What went wrong, out of the groups that tasks wrap it in."""
    return first_error(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


async def both(first: Coroutine[Any, Any, A], second: Coroutine[Any, Any, B]) -> tuple[A, B]:
    """Side by side, but failing as one after the other would."""
    try:
        async with anyio.create_task_group() as group:
            beside = group.create_task(first)
            own = await second
    except BaseExceptionGroup as errors:
        raise first_error(errors) from None
    return beside.return_value, own
