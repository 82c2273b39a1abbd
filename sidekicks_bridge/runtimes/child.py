"""Starts and ends a child process, which runs in a session of its own."""

import asyncio
import signal
from asyncio.subprocess import PIPE, STDOUT, SubprocessStreamProtocol
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Self

import anyio

from sidekicks_bridge.masking import Masker
from sidekicks_bridge.runtimes.output import OutputBuffer
from sidekicks_bridge.runtimes.process_tree import ProcessTree
from sidekicks_bridge.runtimes.runtime import ProcessSpec, Runtime, RuntimeUnreachable

TreeFactory = Callable[[int], ProcessTree]
"""Returns the process tree of a child, given its process id."""

_STREAM_BUFFER = 256 * 1024
_STDERR_KEPT = 32_000


class _ChildProtocol(SubprocessStreamProtocol):
    """Reports the exit at once. asyncio's own `wait` also waits for the pipes, which a grandchild may hold open."""

    def __init__(self, buffers: dict[int, OutputBuffer]) -> None:
        super().__init__(_STREAM_BUFFER, asyncio.get_running_loop())
        self.exited = anyio.Event()
        self.exited_or_full = anyio.Event()
        self.drained = anyio.Event()
        self.buffers = buffers
        self._open_pipes = set(buffers)

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        if fd not in self.buffers:
            super().pipe_data_received(fd, data)
        elif isinstance(data, bytes):
            self.buffers[fd].add(data)
            if self.buffers[fd].is_full:
                self.exited_or_full.set()

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        super().pipe_connection_lost(fd, exc)
        self._open_pipes.discard(fd)
        if not self._open_pipes:
            self.drained.set()

    def process_exited(self) -> None:
        super().process_exited()
        self.exited.set()
        self.exited_or_full.set()


class ChildProcess:
    """A running command. Its stderr is always drained, so that it never blocks on a full pipe."""

    def __init__(
        self, spec: ProcessSpec, transport: asyncio.SubprocessTransport, protocol: _ChildProtocol, tree: ProcessTree
    ) -> None:
        assert protocol.stdin and protocol.stdout
        self.stdin = protocol.stdin
        self.stdout = protocol.stdout
        self.exited = protocol.exited
        self.exited_or_full = protocol.exited_or_full
        self.pid = transport.get_pid()
        self.tree = tree
        self.left_behind = False
        """Whether its place could not be reached when it was to be ended, so that it may live on there."""
        self._spec = spec
        self._transport = transport
        self._protocol = protocol

    @classmethod
    async def spawn(cls, runtime: Runtime, spec: ProcessSpec, marker: str) -> Self:
        """Start a program to talk to over `stdin` and `stdout`."""
        return await cls.start(spec, partial(runtime.tree, marker), None, OutputBuffer(tail=_STDERR_KEPT))

    @classmethod
    async def start(
        cls,
        spec: ProcessSpec,
        tree_of: TreeFactory,
        stdout: OutputBuffer | None,
        stderr: OutputBuffer,
        inherited: Sequence[int] = (),
    ) -> Self:
        """Start a program whose output goes to these buffers. If they are the same, it gets one pipe for both."""
        is_merged = stdout is stderr
        buffers = {} if is_merged else {2: stderr}
        if stdout:
            buffers[1] = stdout
        await anyio.lowlevel.checkpoint()
        with anyio.CancelScope(shield=True):  # A cancelled start would end the program alone and leave its children.
            transport, protocol = await asyncio.get_running_loop().subprocess_exec(
                lambda: _ChildProtocol(buffers),
                *spec.argv,
                stdin=PIPE,
                stdout=PIPE,
                stderr=STDOUT if is_merged else PIPE,
                cwd=spec.cwd,
                env=spec.env,
                start_new_session=True,
                pass_fds=inherited,
            )
        child = cls(spec, transport, protocol, tree_of(transport.get_pid()))
        child.stdin.write(spec.preamble)
        return child

    @property
    def status(self) -> int | None:
        """The exit status, or minus the number of the signal that ended it. None while it runs."""
        status = self._transport.get_returncode()
        if status and self._spec.reports_signal_as_status and 128 < status < 128 + signal.NSIG:
            return 128 - status
        return status

    def last_words(self, mask: Masker) -> str:
        """Return the last lines of stderr, masked."""
        return self._protocol.buffers[2].last_lines(mask)

    async def wait(self, timeout: float) -> None:
        with anyio.move_on_after(timeout):
            await self.exited.wait()

    async def drain(self) -> None:
        """Wait briefly for the last output, which may arrive after the exit is known."""
        with anyio.move_on_after(1):
            await self._protocol.drained.wait()

    async def end(self, grace: float) -> None:
        """Close stdin, which lets an agent save its sessions. After `grace`, end whatever is left of its tree."""
        with suppress(RuntimeUnreachable):
            await self.tree.look()
        self.stdin.close()
        await self.wait(grace)
        await self.end_tree()
        self.close()

    async def end_tree(self) -> None:
        try:
            await self.tree.end()
        except RuntimeUnreachable:
            self.left_behind = True
        await self.wait(1)

    def close(self) -> None:
        self._transport.close()
