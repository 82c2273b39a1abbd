"""A child process in a session of its own, whose stderr is always drained."""

import asyncio
import signal
from asyncio.subprocess import PIPE, SubprocessStreamProtocol
from contextlib import suppress

import anyio

from sidekicks_bridge.masking import Masker
from sidekicks_bridge.runtimes.process_tree import ProcessTree
from sidekicks_bridge.runtimes.runtime import MARKS, ProcessSpec, Runtime, RuntimeUnreachable, closed

_BUFFER = 256 * 1024
_STDERR_KEPT = 32_000


class _Pipes(SubprocessStreamProtocol):
    """Reports the exit at once. asyncio's own `wait` also waits for the pipes, which a grandchild may hold open."""

    def __init__(self, keep_stdout: bool) -> None:
        super().__init__(_BUFFER, asyncio.get_running_loop())
        self.exited = anyio.Event()
        self.drained = anyio.Event()
        self.tail = b""
        self._keep_stdout = keep_stdout

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        if fd == 1 and self._keep_stdout:
            super().pipe_data_received(fd, data)
        elif isinstance(data, bytes):
            self.tail = (self.tail + data)[-_STDERR_KEPT:]

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        super().pipe_connection_lost(fd, exc)
        if fd == 1:
            self.drained.set()

    def process_exited(self) -> None:
        super().process_exited()
        self.exited.set()


class ChildProcess:
    def __init__(
        self, transport: asyncio.SubprocessTransport, pipes: _Pipes, tree: ProcessTree, spec: ProcessSpec
    ) -> None:
        assert pipes.stdin and pipes.stdout
        self.stdin = pipes.stdin
        self.stdout = pipes.stdout
        self.exited = pipes.exited
        self.pid = transport.get_pid()
        self.tree = tree
        self.left_behind = False
        """Its place could not be reached when it was to be ended, so it may live on there."""
        self._transport = transport
        self._pipes = pipes
        self._spec = spec

    @classmethod
    async def spawn(
        cls, runtime: Runtime, command: ProcessSpec, marker: str, *, keep_stdout: bool = True
    ) -> "ChildProcess":
        """Without `keep_stdout`, stdout is treated as stderr is."""
        transport, pipes = await asyncio.get_running_loop().subprocess_exec(
            lambda: _Pipes(keep_stdout),
            *command.argv,
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
            cwd=command.cwd,
            env=command.env,
            start_new_session=True,
        )
        child = cls(transport, pipes, runtime.tree(marker, transport.get_pid()), command)
        child.stdin.write(command.preamble)
        return child

    @property
    def status(self) -> int | None:
        """The exit status, or minus the number of the signal that ended it. None while it runs."""
        status = self._transport.get_returncode()
        if status and self._spec.reports_signal_as_status and 128 < status < 128 + signal.NSIG:
            return 128 - status
        return status

    def last_words(self, mask: Masker) -> str:
        """The end of stderr. Masked before it is cut, so that the cut cannot leave half a secret."""
        said = MARKS.sub(b"", self._pipes.tail).decode(errors="replace")
        return "\n".join(mask(said).strip().splitlines()[-15:])[-1200:]

    async def closed(self) -> bool:
        """Whether the end of a hook inside was seen. Its last output may come after its exit is known."""
        with anyio.move_on_after(1):
            await self._pipes.drained.wait()
        return closed(self._pipes.tail) is not None

    async def wait(self, timeout: float) -> bool:
        with anyio.move_on_after(timeout):
            await self.exited.wait()
        return self.exited.is_set()

    async def end(self, grace: float) -> None:
        """Close stdin, which lets an agent save its sessions; then end whatever is left of its tree."""
        with suppress(RuntimeUnreachable):
            await self.tree.look()
        self.stdin.close()
        await self.wait(grace)
        try:
            await self.tree.end()
        except RuntimeUnreachable:
            self.left_behind = True
        await self.wait(1)
        self.close()

    def close(self) -> None:
        self._transport.close()
