"""Runs a program for its output, within limits of time and size."""

import os
import signal
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, PIPE
from uuid import uuid4

import anyio
from anyio.abc import ByteReceiveStream, Process

from sidekicks_bridge.runtimes.process_tree import MARKER
from sidekicks_bridge.runtimes.runtime import OPENING, ProcessSpec, Runtime, RuntimeUnreachable, closed
from sidekicks_bridge.runtimes.shell import refusal

_STDERR_KEPT = 8_000
_ROOM_TO_CLOSE = 32


@dataclass(frozen=True, slots=True)
class CommandOutput:
    data: bytes
    cut: bool
    status: int
    complaint: str
    """The end of stderr."""


@dataclass(frozen=True, slots=True)
class CommandLimits:
    size: int
    """The program is ended as soon as it has written more."""
    time: float
    """Past it, `TimeoutError`."""


async def run(
    runtime: Runtime,
    argv: Sequence[str],
    cwd: Path,
    variables: Mapping[str, str],
    limits: CommandLimits,
    inherited: Sequence[int] = (),
) -> CommandOutput:
    marker = uuid4().hex
    command = runtime.command(argv, cwd, {**variables, MARKER: marker})
    return await run_spec(runtime, command, marker, limits, inherited)


async def run_spec(
    runtime: Runtime, command: ProcessSpec, marker: str, limits: CommandLimits, inherited: Sequence[int] = ()
) -> CommandOutput:
    await anyio.lowlevel.checkpoint()
    with anyio.CancelScope(shield=True):  # A cancelled start would end the program alone and leave its children.
        process = await anyio.open_process(
            command.argv,
            stdin=PIPE if command.preamble else DEVNULL,
            cwd=command.cwd,
            env=command.env,
            start_new_session=True,
            pass_fds=inherited,
        )
    output = None
    try:
        with anyio.fail_after(limits.time):
            if process.stdin:
                with suppress(anyio.BrokenResourceError, OSError):
                    await process.stdin.send(command.preamble)
                    await process.stdin.aclose()
            return (output := await _outcome(runtime, process, limits.size))
    finally:
        with anyio.CancelScope(shield=True):
            if output is None or output.cut:
                with suppress(RuntimeUnreachable):
                    await runtime.tree(marker, process.pid).end()
            await _end(process)


async def _outcome(runtime: Runtime, process: Process, limit: int) -> CommandOutput:
    assert process.stdout and process.stderr
    data, complaint, started = bytearray(), bytearray(), process.stdin is None
    async with anyio.create_task_group() as group:
        group.start_soon(_keep_tail, process.stderr, complaint)
        async for chunk in process.stdout:
            data += chunk
            if not started and (started := OPENING in data):
                data = data.partition(OPENING)[2]
            if started and len(data) > limit + _ROOM_TO_CLOSE:
                group.cancel_scope.cancel()
                break
    if group.cancel_scope.cancel_called:
        ending = bytes(data), 0
    elif process.stdin is None:
        ending = bytes(data), await process.wait()
    elif not (seen := closed(bytes(data))):
        raise refusal(runtime.place, bytes(complaint))
    else:
        ending = seen
    cut = len(ending[0]) > limit
    return CommandOutput(ending[0][:limit], cut, 0 if cut else ending[1], complaint.decode(errors="replace"))


async def _keep_tail(stream: ByteReceiveStream, tail: bytearray) -> None:
    async for chunk in stream:
        tail[:] = (tail + chunk)[-_STDERR_KEPT:]


async def _end(process: Process) -> None:
    """SIGTERM comes first, since git then removes its lock files."""
    for ending in (signal.SIGTERM, signal.SIGKILL):
        if process.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, ending)
            with anyio.move_on_after(1):
                await process.wait()
    with anyio.move_on_after(1):
        await process.aclose()
