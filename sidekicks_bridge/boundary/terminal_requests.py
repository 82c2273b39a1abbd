"""Carries the requests of `attach` to the running bridge, and its answers back.

Both are files in the state folder, so only who can write there can ask. A FIFO wakes the bridge.
"""

import json
import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

import anyio
import structlog

TERMINALS = "terminals"
Fields = dict[str, Any]

_FIFO = "wake"
_DRAFT, _REQUEST, _ANSWER = ".draft", ".request", ".answer"

log = structlog.get_logger()


class TakeoverRefused(Exception):
    """The thread cannot be opened. The message says why, and what to do."""


async def serve_requests(state_dir: Path, answer: Callable[[Fields], Awaitable[Fields]]) -> None:
    """Answer each request in a task of its own. `answer` may raise `TakeoverRefused`."""
    folder = state_dir / TERMINALS

    async def serve(request: Path, fields: Fields) -> None:
        try:
            result = await answer(fields)
        except TakeoverRefused as refusal:
            result = {"refusal": str(refusal)}
        with suppress(OSError):
            _write(request.with_suffix(_ANSWER), result)

    try:
        fifo = _open_afresh(folder)
    except OSError as error:
        log.warning("`attach` cannot be served", reason=str(error))
        return
    try:
        async with anyio.create_task_group() as tasks:
            while True:
                await anyio.wait_readable(fifo)
                os.read(fifo, 4096)
                for request in folder.glob(f"*{_REQUEST}"):
                    with suppress(OSError, ValueError):
                        tasks.start_soon(serve, request, _take(request))
    finally:
        os.close(fifo)


async def ask_bridge(state_dir: Path, fields: Fields) -> Fields:
    """Return the bridge's answer, or raise `TakeoverRefused`."""
    request = state_dir / TERMINALS / f"{uuid4().hex}{_REQUEST}"
    answer = request.with_suffix(_ANSWER)
    try:
        fifo = os.open(request.with_name(_FIFO), os.O_WRONLY | os.O_NONBLOCK)
    except OSError:
        raise TakeoverRefused("The bridge is not running. Start it: it holds the agent's keys and network.") from None
    try:
        _write(request, fields)
        while not answer.exists():
            with suppress(BlockingIOError):
                os.write(fifo, b"\n")
            await anyio.sleep(0.05)
        result = _take(answer)
    except BrokenPipeError:
        raise TakeoverRefused("The bridge has stopped.") from None
    finally:
        os.close(fifo)
        request.unlink(missing_ok=True)
    if "refusal" in result:
        raise TakeoverRefused(result["refusal"])
    return result


def _open_afresh(folder: Path) -> int:
    folder.mkdir(0o700, exist_ok=True)
    for path in folder.iterdir():
        if path.name == _FIFO or path.suffix in (_DRAFT, _REQUEST, _ANSWER):
            path.unlink()
    os.mkfifo(folder / _FIFO, 0o600)
    return os.open(folder / _FIFO, os.O_RDWR | os.O_NONBLOCK)  # For writing too, so that it never reads as ended.


def _write(path: Path, fields: Fields) -> None:
    draft = path.with_suffix(_DRAFT)
    draft.write_text(json.dumps(fields))
    draft.rename(path)


def _take(path: Path) -> Fields:
    data = path.read_bytes()
    path.unlink()
    return dict(json.loads(data))
