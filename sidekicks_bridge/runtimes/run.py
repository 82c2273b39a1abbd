"""Runs a program to its end, within limits of time and size."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from uuid import uuid4

import anyio

from sidekicks_bridge.config.location import AgentLocation
from sidekicks_bridge.runtimes.child import ChildProcess, TreeFactory
from sidekicks_bridge.runtimes.output import OutputBuffer
from sidekicks_bridge.runtimes.process_tree import MARKER
from sidekicks_bridge.runtimes.runtime import ProcessSpec, Runtime, RuntimeUnreachable, split_at_closing

_STDERR_KEPT = 8_000
_ROOM_FOR_CLOSING = 32


@dataclass(frozen=True, slots=True)
class CommandOutput:
    """What a finished command wrote, and how it ended."""

    data: bytes
    cut: bool
    """Whether it wrote more than the limit. Its status is then 0."""
    status: int
    complaint: str
    """The end of stderr."""


@dataclass(frozen=True, slots=True)
class CommandLimits:
    """How much a command may write, and how long it may take."""

    size: int
    """In bytes. The program is ended as soon as it has written more."""
    time: float
    """In seconds. After that the program is ended, and `TimeoutError` is raised."""


async def run(
    runtime: Runtime,
    argv: Sequence[str],
    cwd: Path,
    variables: Mapping[str, str],
    limits: CommandLimits,
    inherited: Sequence[int] = (),
    stdin: bytes = b"",
) -> CommandOutput:
    """Run a program in a runtime, and return its output. `inherited` descriptors stay open while it runs."""
    marker = uuid4().hex
    spec = runtime.command(argv, cwd, {**variables, MARKER: marker})
    tree_of = partial(runtime.tree, marker)
    return await run_for_output(runtime.place, spec, tree_of, limits, stdin=stdin, inherited=inherited)


async def run_for_output(
    place: AgentLocation,
    spec: ProcessSpec,
    tree_of: TreeFactory,
    limits: CommandLimits,
    *,
    stdin: bytes = b"",
    inherited: Sequence[int] = (),
) -> CommandOutput:
    """Return a process's output. Raises `RuntimeUnreachable` if the connection to its place is cut."""
    stdout = OutputBuffer(head=limits.size + _ROOM_FOR_CLOSING, from_opening=bool(spec.preamble))
    stderr = OutputBuffer(tail=_STDERR_KEPT)
    status = await run_to_end(spec, tree_of, limits.time, stdout, stderr, stdin=stdin, inherited=inherited)
    data = stdout.data
    if stdout.is_full:
        status = 0
    elif status is None:
        raise TimeoutError
    elif spec.preamble:
        ending = split_at_closing(data)
        if not ending:
            raise RuntimeUnreachable.from_stderr(place, stderr.data)
        data, status = ending
    is_cut = len(data) > limits.size
    return CommandOutput(data[: limits.size], is_cut, 0 if is_cut else status, stderr.text)


async def run_to_end(
    spec: ProcessSpec,
    tree_of: TreeFactory,
    timeout: float,
    stdout: OutputBuffer,
    stderr: OutputBuffer,
    *,
    stdin: bytes = b"",
    inherited: Sequence[int] = (),
    end_leftovers: bool = False,
) -> int | None:
    """Run a process, and return its status. Return None if it was ended because time ran out or a buffer was full.

    Its whole tree is then ended, as it is when the caller is cancelled. What a process that exits by itself leaves
    running is ended only with `end_leftovers`. A process that cannot be started raises `OSError`.
    """
    child = await ChildProcess.start(spec, tree_of, stdout, stderr, inherited)
    try:
        child.stdin.write(stdin)
        child.stdin.close()
        with anyio.move_on_after(timeout):
            await child.exited_or_full.wait()
        return child.status
    finally:
        with anyio.CancelScope(shield=True):
            if end_leftovers or stdout.is_full or not child.exited.is_set():
                await child.end_tree()
            await child.drain()
            child.close()
