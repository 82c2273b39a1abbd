"""Runs a command, a skill or a hook within limits, and leaves nothing of it running."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from shutil import which
from subprocess import PIPE, STDOUT
from uuid import uuid4

import anyio
from anyio.abc import ByteReceiveStream, ByteSendStream

from sidekicks_bridge.runtimes.process_tree import LocalProcessTree

FAMILY = "SIDEKICKS_COMMAND"
_KEPT = 500_000


@dataclass(frozen=True, slots=True)
class Outcome:
    status: int | None
    """None when its time ran out."""
    output: str
    errors: str

    @property
    def failure(self) -> str:
        ending = "ran out of time, and was ended" if self.status is None else f"exited with status {self.status}"
        return "" if self.status == 0 else f"It {ending}. {self.errors[-2000:]}".strip()


async def run(
    argv: Sequence[str], cwd: Path, env: Mapping[str, str], timeout: float, given: str = "", *, merged: bool = False
) -> Outcome:
    """`merged` puts stderr into the output. A program that cannot be started is an `OSError`."""
    marker, output, errors, status = uuid4().hex, bytearray(), bytearray(), None
    with anyio.CancelScope(shield=True):  # A cancelled start would end the program alone and leave its children.
        process = await anyio.open_process(
            argv, cwd=cwd, env={**env, FAMILY: marker}, stderr=STDOUT if merged else PIPE, start_new_session=True
        )
    async with process, anyio.create_task_group() as pipes:
        try:
            pipes.start_soon(_feed, process.stdin, given.encode())
            pipes.start_soon(_collect, process.stdout, output)
            pipes.start_soon(_collect, process.stderr, errors)
            with anyio.move_on_after(timeout):
                status = await process.wait()
        finally:
            await end_family(marker, process.pid)
            pipes.cancel_scope.deadline = anyio.current_time() + 1
    return Outcome(status, output.decode(errors="replace"), errors.decode(errors="replace"))


async def end_family(marker: str, root: int | None = None) -> None:
    """All that was started with this value of `FAMILY`, also when the caller is cancelled."""
    with anyio.CancelScope(shield=True):
        await LocalProcessTree(marker, root, variable=FAMILY).end()


def interpreter(runtime: str, env: Mapping[str, str]) -> str:
    """The user's Python has the packages that a script needs; ours serves where there is no other."""
    program, otherwise = {"python": ("python3", sys.executable), "node": ("node", "node")}.get(runtime, ("bash", "sh"))
    return which(program, path=env.get("PATH")) or otherwise


async def _feed(stream: ByteSendStream | None, data: bytes) -> None:
    with suppress(anyio.BrokenResourceError, OSError):
        if stream:
            await stream.send(data)
            await stream.aclose()


async def _collect(stream: ByteReceiveStream | None, kept: bytearray) -> None:
    """Of a flood, the start and the end."""
    if stream:
        async for chunk in stream:
            kept += chunk
            del kept[_KEPT : max(_KEPT, len(kept) - _KEPT)]
